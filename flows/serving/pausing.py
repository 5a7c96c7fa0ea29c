"""Prefect deletes a schedule's runs when it is paused, but its scheduler may be adding more just then."""

from collections.abc import Sequence
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun

from stratcore.flows.serving.paging import every


def _schedule_of(run: FlowRun) -> UUID | None:
    """None unless it only waits for its time. A run that was suspended and resumed is also Scheduled."""
    return run.created_by.id if run.auto_scheduled and run.created_by and not run.start_time else None


def clear_paused(client: SyncPrefectClient, due: Sequence[FlowRun]) -> set[UUID]:
    """Where a paused schedule has a run that is due, delete all its runs. Skipped ones would not return on resuming."""
    cleared = set()
    for deployment_id in {run.deployment_id for run in due if run.deployment_id and _schedule_of(run)}:
        deployment = client.read_deployment(deployment_id)
        paused = {each.id for each in deployment.schedules if deployment.paused or not each.active}
        if paused & set(map(_schedule_of, due)):
            asked = {"deployment_id": {"any_": [deployment_id]}, "state": {"type": {"any_": ["SCHEDULED"]}}}
            for run in every(client.read_flow_runs, flow_run_filter=FlowRunFilter.model_validate(asked)):
                if _schedule_of(run) in paused:
                    client.delete_flow_run(run.id)
                    cleared.add(run.id)
    return cleared
