"""The embedded server's process: Prefect's own application, behind a guard, on a socket that it is handed."""

import gc
import os
import socket
import sqlite3
import sys
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock

from stratcore.flows.serving import internals
from stratcore.flows.serving.embedded import DAMAGED_DATABASE
from stratcore.processes import exit_after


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


def _has_tables() -> bool:
    """Ends the process if the database is damaged."""
    try:
        with closing(sqlite3.connect("prefect.db", timeout=60)) as database:
            if database.execute("pragma quick_check(1)").fetchone() == ("ok",):
                return bool(database.execute("select count(*) from sqlite_master").fetchone()[0])
    except sqlite3.OperationalError:  # such as a full disk, which the log should name
        raise
    except sqlite3.DatabaseError:
        pass
    os._exit(DAMAGED_DATABASE)


def _migrate() -> None:
    """Once for each Prefect release, and one server at a time."""
    done, release = Path("migrated"), version("prefect")
    with FileLock("migrating.lock"):
        if not (_has_tables() and done.exists() and done.read_text() == release):
            done.unlink(missing_ok=True)
            internals.create_database()
            done.write_text(release)


def main(descriptor: str, *stores: str) -> None:
    # SQLite's log keeps every committed write, so there is nothing to save on the way out.
    exit_after(lambda: os.read(0, 1))
    gc.disable()
    import uvicorn

    _migrate()
    app = internals.server_application(os.environ["PREFECT_SERVER_DATABASE_CONNECTION_URL"], bool(stores))
    if stores:
        from stratcore.flows.serving.pages.app import beside

        app = beside(app, stores)
    gc.freeze()
    gc.enable()
    config = uvicorn.Config(only_from_own_pages(app), log_level="warning", timeout_keep_alive=60)
    uvicorn.Server(config).run([socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    main(*sys.argv[1:])
