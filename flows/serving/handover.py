"""A command hands itself to a running `serve`, which carries it out in a process that has everything loaded.

That process takes on the command's folder, environment and terminal. What it cannot take on must be the same already.
"""

import glob
import json
import locale
import os
import resource
import signal
import socket
import sys
import sysconfig
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

import stratcore
from stratcore.errors import InputError
from stratcore.flows.serving import embedded, internals

CarryOut = Callable[[dict[str, Any]], int]
"""From a command's parsed options to its exit status."""

_SOCKET = "commands.socket"
_READ_AT_START = ("PREFECT_", "PYTHON", "NUMBA_", "OMP_", "OPENBLAS_", "MKL_", "ARROW_", "MPL", "GX_", "LD_", "TZ")
_LIMITS = resource.RLIMIT_AS, resource.RLIMIT_CPU, resource.RLIMIT_DATA, resource.RLIMIT_FSIZE
_TAKEN = b"+"
_LOST = "The process that ran this command for stratcore serve was killed, or ran out of memory. The store is whole."


def circumstances() -> str:
    """What a process keeps from its start: its code, its rights, and its view of the machine."""
    if sys.platform != "linux":  # nothing tells the view, so no two are alike
        return str(os.getpid())
    own = glob.glob(f"{glob.escape(str(Path(stratcore.__file__).parent))}/**/*.py", recursive=True)
    code = [sys.prefix, stratcore.__file__, len(own), max(map(os.path.getmtime, [*own, sysconfig.get_path("purelib")]))]
    rights = [os.geteuid(), os.getegid(), sorted(os.getgroups()), os.nice(0), list(map(resource.getrlimit, _LIMITS))]
    machine = [os.readlink(f"/proc/self/ns/{kind}") for kind in ("mnt", "net")], psutil.Process().cpu_affinity()
    settings = sorted(item for item in os.environ.items() if item[0].startswith(_READ_AT_START))
    return repr([code, rights, machine, settings, locale.getencoding(), sys.getfilesystemencoding()])


def hand_over(options: dict[str, Any]) -> int | None:
    """The command's exit status, or None if it must run here."""
    if not embedded.serving() or any(own in json.dumps(options) for own in ("/dev/", "/proc/")):
        return None
    with socket.socket(socket.AF_UNIX) as line:
        try:
            if (path := embedded.home() / _SOCKET).stat().st_uid != os.geteuid():
                return None
            os.umask(umask := os.umask(0o077))
            request = [circumstances(), options, os.getcwd(), dict(os.environ), umask]
            line.settimeout(5)
            line.connect(str(path))
            line.sendall(json.dumps(request).encode() + b"\n")
            if line.recv(1) != _TAKEN:
                return None
            socket.send_fds(line, [_TAKEN], [0, 1, 2])  # only now, so that one that tired of waiting is not run twice
        except OSError:
            return None
        line.settimeout(None)
        return _status(line)


def _status(line: socket.socket) -> int:
    """Passes on the signals that come meanwhile."""
    signals = []

    def pass_on(number: int, _: object) -> None:
        signals.append(number)
        with suppress(OSError):
            line.send(bytes([number]))

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, pass_on)
    with suppress(ConnectionError):
        if status := line.recv(1):
            return status[0]
    if signals:
        return 128 + signals[0]
    raise InputError(_LOST)


def _follow(line: socket.socket) -> None:
    """This process gets the command's signals, and ends with it."""
    with suppress(OSError):
        while number := line.recv(1):
            os.kill(os.getpid(), number[0])
    os._exit(1)


def _take(line: socket.socket, own_circumstances: str, carry_out: CarryOut) -> None:
    os.setsid()  # Ctrl-C at serve's terminal is not for this command
    theirs, options, folder, environment, umask = json.loads(line.makefile("rb").readline())
    if theirs != own_circumstances:
        return
    os.chdir(folder)
    line.sendall(_TAKEN)
    if not (streams := socket.recv_fds(line, 1, 3)[1]):
        return
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    # The streams that it had still take themselves for serve's kind of file.
    sys.stdout, sys.stderr = (
        os.fdopen(number, "w", 1, sys.stdout.encoding, "backslashreplace", closefd=False) for number in (1, 2)
    )
    os.umask(umask)
    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_follow, args=(line,), daemon=True).start()
    try:
        internals.read_settings_again()
        status = carry_out(options)
    except Exception:
        traceback.print_exc()
        status = 1
    internals.send_records(0 if embedded.serving() is None else 30)
    line.sendall(bytes([status]))


@contextmanager
def taking_commands(forks: Any, own_circumstances: str, carry_out: CarryOut) -> Iterator[None]:
    """`forks` is the multiprocessing context of the warm process."""

    def accept() -> None:
        with suppress(OSError):
            while True:
                with listener.accept()[0] as line:
                    forks.Process(target=_take, args=(line, own_circumstances, carry_out)).start()

    (path := embedded.home() / _SOCKET).unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        with suppress(OSError):  # a socket's path may have only about 100 letters
            listener.bind(str(path))
            path.chmod(0o600)
            listener.listen()
            threading.Thread(target=accept, daemon=True).start()
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
