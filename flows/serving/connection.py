"""Runs jobs once, on the configured Prefect server or on the embedded one."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from stratcore.errors import InputError
from stratcore.flows.jobs import Job, Outcome
from stratcore.flows.serving import embedded
from stratcore.flows.serving.internals import send_records
from stratcore.tables.sources import without_secrets

_PAGE = 200  # the most rows that the API returns at once


@contextmanager
def connected(port: int = 0, with_ui: bool = False) -> Iterator[embedded.Server | None]:
    """Point Prefect at a server. Yields the embedded one, or None if the user has their own."""
    with ExitStack() as stack:
        # Started before Prefect loads, which is the only way to learn of a server set in a profile.
        early, server = stack.enter_context(ExitStack()), None
        if not (os.environ.get("PREFECT_API_URL") or with_ui or "prefect" in sys.modules):
            server = early.enter_context(embedded.started())
        from prefect import get_client, settings
        from prefect.context import FlowRunContext

        from stratcore.flows.serving import ownership
        from stratcore.tasks import stages, validate  # noqa: F401  (loaded while the server starts)

        if configured := settings.get_current_settings().api.url:
            early.close()
            server = None
            if (problem := get_client(sync_client=True).api_healthcheck()) is not None:
                raise InputError(
                    f"The Prefect server at {without_secrets(configured)} does not answer ({type(problem).__name__}). "
                    "Start it, or unset PREFECT_API_URL to use an embedded one."
                )
        elif not FlowRunContext.get():  # inside the user's own flow, ours belongs to its server
            server = server or stack.enter_context(embedded.started(port, with_ui))
            updates = {getattr(settings, key): value for key, value in server.client_settings.items()}
            stack.enter_context(settings.temporary_settings(updates, restore_defaults={settings.PREFECT_API_KEY}))
            server.wait_until_ready()
            stack.callback(send_records)
        if server or with_ui:
            with get_client(sync_client=True) as client:
                ownership.end_abandoned_runs(client)
        yield server


def _wait_until_recorded(task_runs: set[Any]) -> None:
    """The server writes task runs some time after it hears of them, so it must not be stopped yet."""
    from prefect import get_client
    from prefect.client.schemas.filters import TaskRunFilter

    deadline = time.monotonic() + 30
    with get_client(sync_client=True) as client:
        while task_runs and time.monotonic() < deadline:
            asked = TaskRunFilter.model_validate({"id": {"any_": list(task_runs)[:_PAGE]}})
            runs = client.read_task_runs(task_run_filter=asked)
            task_runs -= {str(run.id) for run in runs if run.state and run.state.is_final()}
            time.sleep(0.02 * bool(task_runs))


def run_jobs(jobs: list[Job], show: Callable[[str], None] = lambda _: None) -> Iterator[Outcome | InputError]:
    """A refused job does not stop the others."""
    with connected() as server:
        from stratcore.tasks.steps import Watcher, watcher

        listener = Watcher(show)
        token = watcher.set(listener)
        try:
            for job in jobs:
                try:
                    yield job.prefect_flow().with_options(flow_run_name=job.published_as)(job)
                except InputError as error:
                    yield error
        finally:
            watcher.reset(token)
            if server and server.process:
                send_records()
                _wait_until_recorded(listener.task_runs)
