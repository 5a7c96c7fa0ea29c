"""Fails when a release of Prefect changes what flows/serving/internals.py leans on."""

import asyncio
import inspect
import sqlite3

import pytest
from prefect.context import refresh_global_settings_context
from prefect.events.worker import EventsWorker
from prefect.flow_engine import run_flow
from prefect.logging.handlers import APILogWorker
from prefect.server.api.server import create_app
from prefect.server.database import PrefectDBInterface
from prefect.server.database.configurations import AioSqliteConfiguration
from prefect.server.database.dependencies import set_database_config
from prefect.server.services import task_run_recorder
from sqlalchemy import text

from stratcore.flows.serving import internals


@pytest.mark.parametrize(
    ("function", "parameters"),
    [
        (run_flow, ["flow", "flow_run", "return_type"]),
        (refresh_global_settings_context, []),
        (create_app, ["ephemeral"]),
        (task_run_recorder.consumer, ["write_batch_size", "flush_every"]),
        (set_database_config, ["database_config"]),
        (PrefectDBInterface.create_db, ["self"]),
        (EventsWorker.drain_all, ["timeout"]),
        (APILogWorker.drain_all, ["timeout"]),
    ],
)
def test_signatures(function, parameters):
    assert [name for name in inspect.signature(function).parameters if name in parameters] == parameters


@pytest.mark.parametrize(("configure", "locks"), [(internals.queueing_database, True), (AioSqliteConfiguration, False)])
def test_only_our_transactions_begin_as_writers(tmp_path, configure, locks):
    """If Prefect's own come to lock too, the subclass can go."""

    async def is_locked_during_a_read():
        database = configure(f"sqlite+aiosqlite:///{tmp_path / 'prefect.db'}")
        engine = await database.engine()
        async with await database.session(engine) as session, database.begin_transaction(session):
            await session.execute(text("select 1"))
            try:
                sqlite3.connect(tmp_path / "prefect.db", timeout=0).execute("begin immediate").connection.close()
            except sqlite3.OperationalError:
                return True
            finally:
                await engine.dispose()
        return False

    assert asyncio.run(is_locked_during_a_read()) == locks
