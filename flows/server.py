"""The embedded server's process: Prefect's own application, behind a guard, on a socket that it is handed."""

import asyncio
import gc
import os
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from stratcore.flows.processes import exit_after


def only_from_own_pages(app: Any) -> Any:
    """CORS only hides answers from other sites. This refuses their requests, and names rebound to loopback."""

    async def guarded(scope: dict[str, Any], receive: Any, send: Any) -> None:
        headers = {name.decode(): value.decode("latin-1") for name, value in scope.get("headers", [])}
        host = headers.get("host", "")
        own = host.partition(":")[0] in ("127.0.0.1", "localhost") and headers.get("origin") in (None, f"http://{host}")
        if own or scope["type"] == "lifespan":
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await send({"type": "http.response.start", "status": 403, "headers": []})
            await send({"type": "http.response.body", "body": b"This server answers only its own pages."})

    return guarded


def _queue_for_the_write_lock() -> None:
    """Make transactions wait for each other.

    Prefect begins them as readers. SQLite refuses at once to turn a reader into a writer if another has
    written meanwhile, whatever the timeout, and the API answers 503. Prefect has no setting for this.
    """
    from prefect.server.database.configurations import AioSqliteConfiguration
    from prefect.server.database.dependencies import set_database_config

    class Queueing(AioSqliteConfiguration):
        @asynccontextmanager
        async def begin_transaction(self, session: Any, with_for_update: bool = False) -> AsyncIterator[Any]:
            async with super().begin_transaction(session, with_for_update=True) as transaction:
                yield transaction

    set_database_config(Queueing(connection_url=os.environ["PREFECT_SERVER_DATABASE_CONNECTION_URL"]))


def _migrate() -> None:
    """Once for each Prefect release, and one server at a time."""
    import prefect
    from prefect.server.database import provide_database_interface

    done = Path("migrated")
    with FileLock("migrating.lock"):
        if not (Path("prefect.db").exists() and done.exists() and done.read_text() == prefect.__version__):
            done.unlink(missing_ok=True)
            asyncio.run(provide_database_interface().create_db())
            done.write_text(prefect.__version__)


def main(descriptor: str, mode: str) -> None:
    # SQLite's log keeps every committed write, so there is nothing to save on the way out.
    exit_after(lambda: os.read(0, 1))
    gc.disable()
    import uvicorn
    from prefect.server.api.server import create_app

    _migrate()
    _queue_for_the_write_lock()
    app = only_from_own_pages(create_app(ephemeral=mode != "ui", final=True))
    gc.freeze()
    gc.enable()
    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_keep_alive=60)).run(
        [socket.socket(fileno=int(descriptor))]
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
