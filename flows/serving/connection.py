"""Runs jobs once, on the configured Prefect server or on the embedded one."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import partial
from typing import Any, cast

from stratcore.addresses import without_secrets
from stratcore.errors import InputError
from stratcore.flows.jobs import Job, Outcome
from stratcore.flows.parameters import parameters_of, source_jobs
from stratcore.flows.serving import embedded
from stratcore.flows.serving.internals import send_records
from stratcore.flows.serving.paging import PAGE

_GONE = "stratcore serve was stopped during this run, and took its Prefect server along. The store is whole. Run again."


@contextmanager
def connected(
    port: int = 0, stores: Sequence[str] = (), meanwhile: Callable[[], None] = lambda: None
) -> Iterator[embedded.Server | None]:
    """Point Prefect at a server. Yields the embedded one, or None if the user has their own.

    With `stores`, the embedded one has its UI, and the pages that show them. `meanwhile` runs as it starts.
    """
    embedded.make_proxies_harmless()
    with_ui = bool(stores)
    with ExitStack() as stack:
        # Started before Prefect loads, which is the only way to learn of a server set in a profile.
        early, server = stack.enter_context(ExitStack()), None
        if not (os.environ.get("PREFECT_API_URL") or with_ui or "prefect" in sys.modules):
            server = early.enter_context(embedded.started())
        meanwhile()
        from prefect import get_client, settings
        from prefect.context import FlowRunContext

        from stratcore.flows.serving import ownership

        if configured := settings.get_current_settings().api.url:
            early.close()
            server = None
            if (problem := get_client(sync_client=True).api_healthcheck()) is not None:
                raise InputError(
                    f"The Prefect server at {without_secrets(configured)} does not answer ({type(problem).__name__}). "
                    "Start it, or unset PREFECT_API_URL to use an embedded one."
                )
        elif not FlowRunContext.get():  # inside the user's own flow, ours belongs to its server
            server = server or stack.enter_context(embedded.started(port, stores))
            stack.enter_context(server.as_prefects())
            server.wait_until_ready()
            stack.callback(lambda: send_records(0 if server and server.has_gone() else 30))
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
            asked = TaskRunFilter.model_validate({"id": {"any_": list(task_runs)[:PAGE]}})
            runs = client.read_task_runs(task_run_filter=asked)
            task_runs -= {str(run.id) for run in runs if run.state and run.state.is_final()}
            time.sleep(0.02 * bool(task_runs))


def _check_there(server: embedded.Server | None) -> None:
    if server and server.has_gone():
        raise InputError(_GONE) from None


@contextmanager
def _watching(server: embedded.Server | None, give_up: Callable[[str], None] | None) -> Iterator[None]:
    """Notices that a joined server has gone: at once if the caller can `give_up`, or else after a batch."""
    done = threading.Event()

    def watch(server: embedded.Server, give_up: Callable[[str], None]) -> None:
        while not done.wait(0.2):
            if server.has_gone():
                return give_up(_GONE)

    if server and server.joined and give_up:
        threading.Thread(target=watch, args=(server, give_up), daemon=True).start()
    try:
        yield
    except Exception:
        _check_there(server)
        raise
    finally:
        done.set()


def _run(job: Job) -> Outcome | InputError:
    source_jobs.set([job])
    state = job.prefect_flow()(**parameters_of(job), return_state=True)
    try:
        return cast(Outcome, state.result())
    except InputError as error:
        return error


def run_jobs(
    jobs: list[Job],
    show: Callable[[str], None] = lambda _: None,
    give_up: Callable[[str], None] | None = None,
    meanwhile: Callable[[], None] = lambda: None,
    tell: Callable[[str], None] = lambda _: None,
) -> Iterator[Outcome | InputError]:
    """A refused job does not stop the others. `tell` gets how each input was read, as soon as that is known."""
    with (
        connected(meanwhile=meanwhile) as server,
        _watching(server, give_up),
    ):
        from stratcore.tasks.steps import Watcher, watcher

        listener = Watcher(show, partial(_check_there, server), tell)
        token = watcher.set(listener)
        try:
            for job in jobs:
                yield copy_context().run(_run, job)
        finally:
            watcher.reset(token)
            if server and server.process:
                send_records()
                _wait_until_recorded(listener.task_runs)
