"""Starts and finds the embedded Prefect server. It loads no Prefect to do so, so that both can start at once."""

import json
import math
import os
import re
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from filelock import FileLock

from stratcore.errors import InputError
from stratcore.options import number_from_environment
from stratcore.processes import identity, is_alive

DAMAGED_DATABASE = 3
"""The server's exit code when its database is."""


def _home_path() -> Path:
    return Path(os.environ.get("STRATCORE_HOME") or "~/.stratcore").expanduser().absolute()


def home() -> Path:
    """Holds the embedded server's history, password and log."""
    (path := _home_path()).mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def password() -> str:
    path = home() / "password"
    with FileLock(home() / "password.lock"):
        if not path.exists() or not path.read_text().strip():
            path.touch(mode=0o600)
            path.write_text(f"stratcore:{secrets.token_urlsafe(24)}\n")
    return path.read_text().strip()


def is_password(text: str) -> bool:
    """Without making one, where the user has a server of their own."""
    with suppress(OSError):
        return (_home_path() / "password").read_text().strip() == text
    return False


@dataclass(frozen=True)
class Server:
    port: int
    process: subprocess.Popen[bytes] | None = None
    joined: str = ""
    """The identity of its process, if that belongs to `stratcore serve`."""

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def client_settings(self) -> dict[str, str]:
        settings = {"PREFECT_API_URL": f"{self.url}/api", "PREFECT_API_AUTH_STRING": password()}
        # Prefect would try each request to a stopped server for a minute.
        return settings | ({"PREFECT_CLIENT_MAX_RETRIES": "0"} if self.joined else {})

    def as_prefects(self) -> AbstractContextManager[object]:
        """Within this, Prefect's clients talk to this server."""
        from prefect import settings

        updates = {getattr(settings, key): value for key, value in self.client_settings.items()}
        return settings.temporary_settings(updates, restore_defaults={settings.PREFECT_API_KEY})

    def has_gone(self) -> bool:
        return bool(self.joined) and not is_alive(self.joined)

    def wait_until_ready(self) -> None:
        """The socket was listening from the start, so this request waits in its queue."""
        try:
            with socket.create_connection(("127.0.0.1", self.port), timeout=300) as connection:
                connection.sendall(b"GET /api/health HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
                if b" 200 " in connection.recv(100):
                    return
        except OSError:
            pass
        with suppress(subprocess.TimeoutExpired):
            if self.process and self.process.wait(2) == DAMAGED_DATABASE:
                raise InputError(
                    f"Prefect's database is damaged. Delete {home() / 'prefect.db'}*, or move those files away, and "
                    "run again. They hold the history of runs and what was edited in the UI. Your store is unharmed."
                )
        raise InputError(f"The embedded Prefect server did not start. See {home() / 'server.log'}.")


def _environment(port: int, with_ui: bool) -> dict[str, str]:
    """None of the user's Prefect settings, which may point at another database or open this server up."""
    days = number_from_environment("STRATCORE_KEEP_RUNS_DAYS", 90)
    settings = {
        "HOME": home(),
        "PROFILES_PATH": home() / "profiles.toml",
        "SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{home() / 'prefect.db'}",
        "SERVER_DATABASE_MIGRATE_ON_START": False,
        "SERVER_DATABASE_TIMEOUT": 60,
        "SERVER_REGISTER_BLOCKS_ON_START": with_ui,
        "SERVER_ANALYTICS_ENABLED": False,
        "SERVER_API_AUTH_STRING": password(),
        "SERVER_API_PORT": port,
        "SERVER_API_CSRF_PROTECTION_ENABLED": True,
        "SERVER_API_CORS_ALLOWED_ORIGINS": f"http://127.0.0.1:{port}",
        "SERVER_UI_API_URL": "/api",
        "SERVER_UI_STATIC_DIRECTORY": home() / "ui",
        "SERVER_UI_SHOW_PROMOTIONAL_CONTENT": False,
        "SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": 0.5,
        "SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": 3,  # or a schedule added in the UI shows no runs for a minute
        "SERVER_SERVICES_SCHEDULER_RECENT_DEPLOYMENTS_LOOP_SECONDS": 2,
        "SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
        "SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": f"P{math.ceil(days)}D",
        "API_URL": f"http://127.0.0.1:{port}/api",
        "API_AUTH_STRING": password(),
    }
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("PREFECT_")}
    return inherited | {f"PREFECT_{key}": str(value) for key, value in settings.items()} | {"DO_NOT_TRACK": "1"}


def serving() -> Server | None:
    """The server of a running `stratcore serve`."""
    with suppress(FileNotFoundError, ValueError):
        record = json.loads((_home_path() / "serving.json").read_text())
        if is_alive(record["process"]):
            return Server(record["port"], joined=record["process"])
    return None


def make_proxies_harmless() -> None:
    """None may see the password. httpx will not start beside any SOCKS scheme but socks5, even for loopback."""
    for key, value in os.environ.items():
        if key.lower() in ("all_proxy", "http_proxy", "https_proxy"):
            os.environ[key] = re.sub("^socks(4a?)?://", "socks5://", value)
    for key in ("NO_PROXY", "no_proxy"):
        hosts = os.environ.get(key, os.environ.get(key.swapcase(), "")).split(",")
        os.environ[key] = ",".join(dict.fromkeys(filter(None, [*hosts, "127.0.0.1"])))


def listening(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port), backlog=512)
    except (OSError, OverflowError) as error:
        raise InputError(f"Port {port} cannot be used ({error}). Choose another with --port.") from None


@contextmanager
def started(port: int = 0, stores: Sequence[str] = ()) -> Iterator[Server]:
    """A server on loopback that ends with the block, or with this process. With `stores` to show, it has the UI."""
    with_ui = bool(stores)
    if server := serving():
        if with_ui:
            raise InputError(
                f"stratcore serve is already running, at {server.url}. Stop it, or set another STRATCORE_HOME."
            )
        yield server
        return
    listener = listening(port)
    with listener, (home() / "server.log").open("ab") as log:
        port = listener.getsockname()[1]
        command = [sys.executable, "-P", "-m", "stratcore.flows.serving.server", str(listener.fileno()), *stores]
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            cwd=home(),
            env=_environment(port, with_ui),
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
    try:
        if with_ui:
            record = {"port": port, "process": identity(psutil.Process(process.pid))}
            (home() / "serving.json").write_text(json.dumps(record))
        yield Server(port, process)
    finally:
        with process:  # closing its input tells the server to end
            pass
