"""Records which process runs a flow, so that a run whose process died can be marked as crashed."""

import socket

import psutil
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.context import FlowRunContext
from prefect.states import Cancelled, Crashed, State

from stratcore.flows.serving.paging import every
from stratcore.processes import identity, is_alive

_UNFINISHED = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}


def _prefix() -> str:
    return f"stratcore:{socket.gethostname()}:"


def owner_mark() -> str:
    return _prefix() + identity(psutil.Process())


def claim_current_run() -> None:
    """A worker or our runner has already said where a deployment's run is."""
    if (context := FlowRunContext.get()) and (run := context.flow_run) and not run.deployment_id:
        get_client(sync_client=True).update_flow_run(run.id, infrastructure_pid=owner_mark())


def end_tasks(client: SyncPrefectClient, run_id: object, state: State[None]) -> None:
    of_run = FlowRunFilter.model_validate({"id": {"any_": [run_id]}})
    for task_run in every(
        client.read_task_runs,
        flow_run_filter=of_run,
        task_run_filter=TaskRunFilter.model_validate({"state": _UNFINISHED}),
    ):
        client.set_task_run_state(task_run.id, state.fresh_copy(), force=True)


def end_run(client: SyncPrefectClient, run_id: object, state: State[None]) -> None:
    """Give a run whose process is gone, and its unfinished tasks, a final state."""
    end_tasks(client, run_id, state)
    client.set_flow_run_state(str(run_id), state, force=True)


def end_abandoned_runs(client: SyncPrefectClient) -> None:
    for run in every(client.read_flow_runs, flow_run_filter=FlowRunFilter.model_validate({"state": _UNFINISHED})):
        mark = run.infrastructure_pid or ""
        if mark.startswith(_prefix()) and not is_alive(mark.removeprefix(_prefix())):
            cancelling = run.state and run.state.is_cancelling()
            crashed: State[None] = Crashed(message="The process that ran it was killed.")
            end_run(client, run.id, Cancelled() if cancelling else crashed)
