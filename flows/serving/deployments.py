"""Registers jobs as Prefect deployments, keeping what was edited in the UI."""

from collections.abc import Container
from datetime import timedelta
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, DeploymentUpdate
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.exceptions import ObjectNotFound

from stratcore.errors import InputError
from stratcore.flows.jobs import JOBS, Job
from stratcore.flows.names import FORM, deployments_of_our_flows, our_deployments
from stratcore.flows.parameters import digest, form_schema, parameters_of
from stratcore.flows.serving import links
from stratcore.flows.serving.job_files import Entry, Timing
from stratcore.flows.serving.migration import flatten
from stratcore.flows.serving.records import registered, remember

_FROM_FILE = "job-file"


def _schedule(timing: Timing) -> CronSchedule | IntervalSchedule | None:
    if timing.cron:
        return CronSchedule(cron=timing.cron, timezone=timing.timezone)
    interval = timedelta(seconds=timing.interval)
    return IntervalSchedule(interval=interval, timezone=timing.timezone) if interval else None


def _edits(stored: dict[str, Any], job: Job, digests: dict[str, str], before: dict[str, Any]) -> dict[str, Any]:
    """What was set in the UI, less each key that the file has set, changed or dropped since."""
    earlier, in_file = before.get("job", {}), job.model_fields_set | set(before.get("given", []))
    edited = {key: value for key, value in stored.items() if key in digests and digest(value) != earlier.get(key)}
    return {key: value for key, value in edited.items() if key not in in_file or digests[key] == earlier.get(key)}


def _description(job: Job) -> str:
    front = links.front_page()
    return str(job.__doc__) + (f"\n\n[Upload a file, or see the results]({front}/)" if front else "")


def _register(client: SyncPrefectClient, name: str, entry: Entry, origin: str, work_pool: str | None) -> UUID:
    """A job's `name` stays empty, so that a duplicate of its deployment cannot publish in its place."""
    flow, parameters = entry.job.flow, parameters_of(entry.job) | {"name": ""}
    digests = {key: digest(value) for key, value in parameters.items()}
    try:
        existing = client.read_deployment_by_name(f"{flow}/{name}")
    except ObjectNotFound:
        existing = None
    before = registered(existing.id) if existing else {}
    stored: dict[str, Any] = {}
    if existing and isinstance(existing.parameters.get("job"), dict):
        stored, before = flatten(client, existing, entry.job, before)
    elif existing and before:  # the form drops a field that was emptied
        emptied = {
            key: value for key, value in parameters_of(type(entry.job)()).items() if key in before.get("job", {})
        }
        stored = emptied | existing.parameters

    settings: dict[str, Any] = {
        "parameters": parameters | _edits(stored, entry.job, digests, before),
        "description": _description(entry.job),
        "entrypoint": entry.job.entrypoint,
        "parameter_openapi_schema": form_schema(type(entry.job)),
        "work_pool_name": work_pool,
    }
    if work_pool and (front := links.front_page()):
        variables = existing.job_variables or {} if existing else {}
        settings["job_variables"] = variables | {"env": variables.get("env", {}) | {links.SETTING: front}}
    identifier = (
        existing.id if existing else client.create_deployment(client.create_flow_from_name(flow), name, **settings)
    )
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
    given = sorted(entry.job.model_fields_set)
    remember(identifier, {"job": digests, "given": given, "timing": entry.timing, "origin": digest(origin)})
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
    for other in deployments_of_our_flows(client):
        dropped = other.id not in jobs and not other.paused
        if dropped and (before := registered(other.id)).get("origin") == digest(origin):
            client.pause_deployment(other.id)
            remember(other.id, before | {"retired": True})
    return jobs


def duplicates(client: SyncPrefectClient, served: Container[UUID]) -> list[UUID]:
    """The deployments that were made in the UI, as copies of ours."""
    others = [each.id for each in our_deployments(client) if each.id not in served and not each.work_pool_name]
    return [identifier for identifier in others if not registered(identifier)]
