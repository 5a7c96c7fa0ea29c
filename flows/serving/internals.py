"""Every use of what Prefect does not publish as its API. tests/test_prefect_internals.py fails if any changes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

RECORDING_SECONDS = 0.25
"""For which the embedded server may hold a task's events before it writes them."""


def create_database() -> None:
    from prefect.server.database import provide_database_interface

    asyncio.run(provide_database_interface().create_db())


def queueing_database(url: str) -> Any:
    """SQLite, with transactions that wait for each other.

    Prefect begins them as readers. SQLite refuses at once to turn a reader into a writer if another has
    written meanwhile, whatever the timeout, and the API answers 503. Prefect has no setting for this.
    """
    from prefect.server.database.configurations import AioSqliteConfiguration

    class Queueing(AioSqliteConfiguration):
        @asynccontextmanager
        async def begin_transaction(self, session: Any, with_for_update: bool = False) -> AsyncIterator[Any]:
            async with super().begin_transaction(session, with_for_update=True) as transaction:
                yield transaction

    return Queueing(connection_url=url)


def _record_tasks_in_batches() -> None:
    """Prefect writes each event by itself, which is half the server's work. Its own setting waits whole seconds."""
    from prefect.server.services import task_run_recorder

    recorder: Any = task_run_recorder
    consumer = recorder.consumer
    recorder.consumer = lambda **own: consumer(**own | {"write_batch_size": 200, "flush_every": RECORDING_SECONDS})


def server_application(database_url: str, with_ui: bool) -> Any:
    from prefect.server.api.server import create_app
    from prefect.server.database.dependencies import set_database_config
    from prefect.server.services.db_vacuum import schedule_vacuum_tasks
    from prefect.server.services.perpetual_services import get_perpetual_services

    for service in get_perpetual_services():  # a command's own server clears old runs too
        service.run_in_ephemeral |= service.function is schedule_vacuum_tasks
    _record_tasks_in_batches()
    set_database_config(queueing_database(database_url))
    return create_app(ephemeral=not with_ui)


def read_settings_again() -> None:
    """From the environment and the folder as they are now."""
    from prefect.context import refresh_global_settings_context

    refresh_global_settings_context()


def run_here(flow: Any, flow_run: Any) -> None:
    """Carry out a run that the server already holds."""
    from prefect.flow_engine import run_flow

    run_flow(flow, flow_run, return_type="state")


def send_records(seconds: float = 30) -> None:
    """Logs and events leave from background threads."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (APILogWorker, EventsWorker):
        worker.drain_all(timeout=seconds)
