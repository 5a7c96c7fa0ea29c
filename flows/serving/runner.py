"""Runs the deployments' due flow runs, each in a process forked from a warm one.

Prefect's own runner spends seconds on imports for every run, and runs every overdue one.
"""

import logging
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from multiprocessing import forkserver
from multiprocessing.process import BaseProcess
from typing import Any, cast
from uuid import UUID

import httpx
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import SetStateStatus
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Crashed, Pending, State

from stratcore.errors import InputError
from stratcore.flows.jobs import JOBS, MAIN_INPUTS, Job
from stratcore.flows.parameters import source_jobs
from stratcore.flows.serving.deployments import duplicates
from stratcore.flows.serving.embedded import home
from stratcore.flows.serving.internals import RECORDING_SECONDS, run_here, send_records
from stratcore.flows.serving.ownership import end_run, end_tasks, owner_mark
from stratcore.flows.serving.paging import PAGE, every
from stratcore.flows.serving.pausing import clear_paused
from stratcore.processes import exit_after

POLL_SECONDS = 0.3  # a click on Run then feels immediate
_COPIES_SECONDS = 3  # between looks for deployments that were duplicated in the UI
_log = logging.getLogger("prefect.runner")


def _execute(run_id: UUID, jobs: list[Job]) -> None:
    os.setsid()  # Ctrl-C is for the runner, which then records how this run ended
    parent = multiprocessing.parent_process()
    assert parent is not None
    exit_after(parent.join)
    with get_client(sync_client=True) as client:
        run = client.read_flow_run(run_id)
        flow = JOBS[client.read_flow(run.flow_id).name].prefect_flow()
    source_jobs.set(jobs)
    run_here(flow, run)
    send_records()


def warm_up() -> None:
    """Start the warm process. It takes Prefect's settings from the environment as it is now."""
    os.environ["PYTHONSAFEPATH"] = "1"  # or it would import whatever lies in the current folder
    forkserver.set_forkserver_preload(["stratcore.flows.serving.warm"])
    forkserver.ensure_running()


@dataclass(frozen=True)
class _Active:
    process: BaseProcess
    name: str


def _kill(*runs: _Active) -> None:
    """A draft is safe to abandon at any moment. Returns once the server has written what the runs last told it."""
    for run in runs:
        run.process.kill()
        run.process.join()
    if runs:
        time.sleep(2 * RECORDING_SECONDS)  # or a task just begun would be missed, and seem to run for ever


class Runner:
    def __init__(self, client: SyncPrefectClient, deployments: dict[UUID, Job], limit: int) -> None:
        self.client, self.deployments, self.limit = client, deployments, limit
        self.active: dict[UUID, _Active] = {}
        self.forks = multiprocessing.get_context("forkserver")
        self.stopping = False
        self.copies: list[UUID] = []
        self.copies_sought = 0.0

    def wait_until_warm(self) -> None:
        process = self.forks.Process()
        process.start()
        process.join()

    def run(self, server_is_up: Callable[[], bool]) -> None:
        """Until interrupted or terminated."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(self, "stopping", True))
        while not self.stopping:
            if not server_is_up():
                raise InputError(f"The embedded Prefect server has stopped. See {home() / 'server.log'}.")
            try:
                self._tend_active()
                self._start_due()
            except (httpx.HTTPError, ObjectNotFound) as error:
                _log.warning("A request to Prefect failed and will be tried again: %r", error)
            time.sleep(POLL_SECONDS)
        _kill(*self.active.values())
        for run_id in self.active:
            if not self.client.read_flow_run(run_id).state.is_final():  # type: ignore[union-attr]
                end_run(self.client, run_id, Crashed(message="stratcore serve was stopped during this run."))

    def _tend_active(self) -> None:
        if not self.active:
            return
        ended = {run_id for run_id, active in self.active.items() if not active.process.is_alive()}
        asked = FlowRunFilter.model_validate({"id": {"any_": list(self.active)}})
        states = {run.id: run.state for run in every(self.client.read_flow_runs, flow_run_filter=asked)}
        for run_id, active in list(self.active.items()):
            state = states.get(run_id)
            if state is None or state.type.value in ("CANCELLING", "CANCELLED", "PAUSED", "SCHEDULED"):
                _kill(active)
                if state and (state.is_paused() or state.is_scheduled()):  # resuming starts it again
                    end_tasks(self.client, run_id, Cancelled())
                elif state:
                    end_run(self.client, run_id, Cancelled())
            elif run_id not in ended:
                continue
            elif not state.is_final():
                _kill(active)
                code = active.process.exitcode
                message = f"The run's process ended with code {code}. -9 often means that memory ran out."
                end_run(self.client, run_id, Crashed(message=message))
            self.active.pop(run_id).process.close()

    def _due(self) -> Sequence[FlowRun]:
        """Polling also marks the deployments as ready, but gives only one page."""
        if time.monotonic() - self.copies_sought > _COPIES_SECONDS:
            self.copies, self.copies_sought = duplicates(self.client, self.deployments), time.monotonic()
        now, ours = datetime.now(UTC), [*self.deployments, *self.copies]
        due: Sequence[Any] = self.client.get_scheduled_flow_runs_for_deployments(ours, scheduled_before=now)
        if len(due) >= PAGE:
            asked = {"deployment_id": {"any_": ours}, "next_scheduled_start_time": {"before_": now}}
            scheduled = FlowRunFilter.model_validate(asked | {"state": {"type": {"any_": ["SCHEDULED"]}}})
            due = every(self.client.read_flow_runs, flow_run_filter=scheduled)
        return sorted(due, key=lambda run: run.next_scheduled_start_time or now)

    def _start_due(self) -> None:
        if len(self.active) >= self.limit:
            return
        due = self._due()
        cleared = clear_paused(self.client, due)
        due = [run for run in due if run.id not in cleared]
        newest = {(run.deployment_id, str(run.parameters)): run.id for run in due if run.auto_scheduled}
        for run in due:
            if run.auto_scheduled and newest[run.deployment_id, str(run.parameters)] != run.id:
                skipped: State[None] = Cancelled(name="Skipped", message="A later scheduled run replaces it.")
                self.client.set_flow_run_state(run.id, skipped)
            elif len(self.active) < self.limit:
                self._start(run)

    def _start(self, run: FlowRun) -> None:
        given = run.parameters.get
        name = str([given("store"), given("name") or [run.deployment_id, *map(given, MAIN_INPUTS)]])
        if run.id in self.active or any(active.name == name for active in self.active.values()):
            return  # it would only wait for the name's lock, and take a place meanwhile
        self.client.update_flow_run(run.id, infrastructure_pid=owner_mark())
        if self.client.set_flow_run_state(run.id, Pending()).status == SetStateStatus.ACCEPT:
            own = self.deployments.get(cast(UUID, run.deployment_id))
            jobs = [own] if own else list(self.deployments.values())  # a duplicate may be of any
            process = self.forks.Process(target=_execute, args=(run.id, jobs))
            process.start()
            self.active[run.id] = _Active(process, name)
