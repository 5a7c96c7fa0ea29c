"""Registers jobs as Prefect deployments, keeping what was edited in the UI."""

import hashlib
import json
from datetime import timedelta
from typing import Any, cast
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, DeploymentUpdate
from prefect.client.schemas.filters import FlowFilter
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.exceptions import ObjectNotFound
from prefect.variables import Variable

from stratcore.errors import InputError
from stratcore.flows.jobs import JOBS, Job
from stratcore.flows.serving.internals import parameter_schema
from stratcore.flows.serving.job_files import Entry, Timing
from stratcore.flows.serving.paging import every

FORM = "(new run)"
"""The name of each flow's own deployment. No job can have it."""
_FROM_FILE = "job-file"


def form_schema(job: type[Job]) -> dict[str, Any]:
    """The job's fields in the order that people need them."""
    schema = parameter_schema(job.prefect_flow())
    fields = schema["definitions"][job.__name__]["properties"]
    for position, key in enumerate(job.in_form_order()):
        fields[key] = fields.pop(key) | {"position": position, "description": job.help_for(key)}
        for choice in fields[key].get("anyOf", []):
            choice["title"] = choice.get("const", "a number")
        if isinstance(values := fields[key].get("additionalProperties"), dict):
            example = '["a", "b"]' if values.get("type") == "array" else "0.5"
            fields[key]["description"] += f' Write it like {{"column": {example}}}.'
    schema["definitions"][job.__name__]["required"] = [key for key in ("file", "model") if key in fields]
    return schema


def _schedule(timing: Timing) -> CronSchedule | IntervalSchedule | None:
    if timing.cron:
        return CronSchedule(cron=timing.cron, timezone=timing.timezone)
    interval = timedelta(seconds=timing.interval)
    return IntervalSchedule(interval=interval, timezone=timing.timezone) if interval else None


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def _registered(identifier: UUID) -> dict[str, Any]:
    """What the job file said last time. It is kept on the server, in a variable, as short digests."""
    return cast(dict[str, Any], Variable.get(f"stratcore-{identifier}", default={}))


def _remember(identifier: UUID, registered: dict[str, Any]) -> None:
    Variable.set(f"stratcore-{identifier}", registered, tags=["stratcore"], overwrite=True)


def _register(client: SyncPrefectClient, name: str, entry: Entry, origin: str, work_pool: str | None) -> UUID:
    """A key that changed in the file since it was last registered wins. Any other keeps its edits."""
    flow, parameters = entry.job.prefect_flow(), entry.job.model_dump(mode="json")
    try:
        existing = client.read_deployment_by_name(f"{flow.name}/{name}")
    except ObjectNotFound:
        existing = None
    before = _registered(existing.id) if existing else {}
    digests = {key: _digest(value) for key, value in parameters.items()}
    edited = existing.parameters.get("job", {}) if existing else {}
    same_in_file = [key for key in digests if before.get("job", {}).get(key) == digests[key]]
    parameters |= {key: edited[key] for key in same_in_file if key in edited}

    settings: dict[str, Any] = {
        "parameters": {"job": parameters},
        "description": flow.description,
        "entrypoint": entry.job.entrypoint,
        "parameter_openapi_schema": form_schema(type(entry.job)),
        "work_pool_name": work_pool,
    }
    identifier = existing.id if existing else client.create_deployment(client.create_flow(flow), name, **settings)
    if existing:
        client.update_deployment(identifier, DeploymentUpdate(**settings))
    if before.get("retired"):
        client.resume_deployment(identifier)
    if before.get("timing") != entry.timing:
        for old in existing.schedules if existing else []:
            if old.slug == _FROM_FILE:
                client.delete_deployment_schedule(identifier, old.id)
        if schedule := _schedule(Timing(**entry.timing)):
            new = DeploymentScheduleCreate(schedule=schedule, slug=_FROM_FILE)
            client.create_deployment_schedules(identifier, [new])
    _remember(identifier, {"job": digests, "timing": entry.timing, "origin": _digest(origin)})
    return identifier


def register_all(
    client: SyncPrefectClient, entries: list[Entry], origin: str, store: str, work_pool: str | None
) -> dict[UUID, Job]:
    """A deployment for each job and for each flow. Jobs that have left the file `origin` are paused."""
    if work_pool:
        if hidden := [f"job {entry.job.name!r}: {key}" for entry in entries for key in entry.job.unmasked()]:
            raise InputError(
                f"{hidden[0]}: Prefect would have to store this address's login or query for the "
                "workers. Put the address, or each value in it, into a ${VARIABLE} or a ${secret:block-name}."
            )
        try:
            client.read_work_pool(work_pool)
        except ObjectNotFound:
            raise InputError(
                f"There is no work pool {work_pool!r}. Run: prefect work-pool create {work_pool} --type process"
            ) from None
    jobs = {_register(client, entry.job.name, entry, origin, work_pool): entry.job for entry in entries}
    for form in (job(store=store) for job in JOBS.values()):
        jobs[_register(client, FORM, Entry(form, {}), "", work_pool)] = form
    ours = FlowFilter.model_validate({"name": {"any_": list(JOBS)}})
    for other in every(client.read_deployments, flow_filter=ours):
        dropped = other.id not in jobs and not other.paused
        if dropped and (before := _registered(other.id)).get("origin") == _digest(origin):
            client.pause_deployment(other.id)
            _remember(other.id, before | {"retired": True})
    return jobs
