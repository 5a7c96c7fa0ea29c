"""A command hands itself to a running `serve`, which carries it out in a process that has everything loaded.

That process takes on the command's folder, environment and terminal. What it cannot take on must be the same already.
"""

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
from functools import cache
from typing import Any

import psutil

from stratcore.errors import InputError
from stratcore.flows.serving import embedded, internals
from stratcore.processes import exit_after
from stratcore.source import code_checksum

CarryOut = Callable[[dict[str, Any]], int]
"""From a command's parsed options to its exit status."""

_SOCKET = "commands.socket"
_READ_AT_START = ("PREFECT_", "PYTHON", "NUMBA_", "OMP_", "OPENBLAS_", "MKL_", "ARROW_", "MPL", "GX_", "LD_", "TZ")
_LIMITS = resource.RLIMIT_AS, resource.RLIMIT_CPU, resource.RLIMIT_DATA, resource.RLIMIT_FSIZE
_TAKEN = b"+"
_LOST = "The process that ran this command for stratcore serve was killed, or ran out of memory. The store is whole."


_callers: list[socket.socket] = []
"""In a process that has taken a command, the line to it."""


@cache
def loaded_code() -> list[object]:
    """Installing a package changes the time of their folder."""
    return [sys.prefix, os.path.getmtime(sysconfig.get_path("purelib")), code_checksum()]


def settings_at_start() -> list[tuple[str, str]]:
    return sorted(item for item in os.environ.items() if item[0].startswith(_READ_AT_START))


def _circumstances(settings: list[tuple[str, str]]) -> str:
    """What a process keeps from its start: its code, its rights, and its view of the machine."""
    rights = [os.geteuid(), os.getegid(), sorted(os.getgroups()), os.nice(0), list(map(resource.getrlimit, _LIMITS))]
    machine = [os.readlink(f"/proc/self/ns/{kind}") for kind in ("mnt", "net")], psutil.Process().cpu_affinity()
    return repr([loaded_code(), rights, machine, settings, locale.getencoding(), sys.getfilesystemencoding()])


def _inherited() -> set[int]:
    """The open files that it was started with, which a job may name as /dev/fd/N."""
    found = set()
    for number in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):  # the listing's own is closed again
            found |= {number} if os.get_inheritable(number) else set()
    return found


def hand_over(options: dict[str, Any]) -> int | None:
    """The command's exit status, or None if it must run here."""
    if sys.platform != "linux" or not embedded.serving() or _inherited() != {0, 1, 2}:
        return None
    with socket.socket(socket.AF_UNIX) as line:
        try:
            if (path := embedded.home() / _SOCKET).stat().st_uid != os.geteuid():
                return None
            os.umask(umask := os.umask(0o077))
            request = [_circumstances(settings_at_start()), options, os.getcwd(), dict(os.environ), umask]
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

    def suspend(number: int, _: object) -> None:
        with suppress(OSError):
            line.send(bytes([number]))
            os.kill(os.getpid(), signal.SIGSTOP)
            line.send(bytes([signal.SIGCONT]))

    for number, handler in ((signal.SIGINT, pass_on), (signal.SIGTERM, pass_on), (signal.SIGTSTP, suspend)):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)
    with suppress(ConnectionError):
        if status := line.recv(1):
            return status[0]
    if signals:
        return 128 + signals[0]
    raise InputError(_LOST)


def _follow(line: socket.socket) -> None:
    """This process gets the command's signals, and ends with it. So it only waits where that is stopped."""
    resumed = threading.Semaphore(0)

    def listen() -> None:
        with suppress(OSError):
            while number := line.recv(1):
                resumed.release() if number[0] == signal.SIGCONT else os.kill(os.getpid(), number[0])

    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTSTP, lambda *_: resumed.acquire())
    exit_after(listen)
    _callers.append(line)


def end_now(status: int) -> None:
    """From any thread. A command that was handed over ends too."""
    with suppress(OSError):
        for line in _callers:
            line.sendall(bytes([status]))
    os._exit(status)


def _take(line: socket.socket, settings: list[tuple[str, str]], carry_out: CarryOut) -> None:
    os.setsid()  # Ctrl-C at serve's terminal is not for this command
    theirs, options, folder, environment, umask = json.loads(line.makefile("rb").readline())
    if theirs != _circumstances(settings):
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
    _follow(line)
    try:
        internals.read_settings_again()
        status = carry_out(options)
    except Exception:
        traceback.print_exc()
        status = 1
    internals.send_records(0 if embedded.serving() is None else 30)
    end_now(status)


@contextmanager
def taking_commands(forks: Any, settings: list[tuple[str, str]], carry_out: CarryOut) -> Iterator[None]:
    """`forks` is the multiprocessing context of the warm process, and `settings` are those that serve started with."""

    def accept() -> None:
        with suppress(OSError):
            while True:
                with listener.accept()[0] as line:
                    forks.Process(target=_take, args=(line, settings, carry_out)).start()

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
