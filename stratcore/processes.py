"""Tells a process from a later one with the same number, and ties a child's life to its parent's."""

import os
import threading
from collections.abc import Callable

import psutil


def identity(process: psutil.Process) -> str:
    # Counted from boot, so that setting the clock does not change it.
    return f"{process.pid}:{round(process.create_time() - psutil.boot_time())}"


def is_alive(known: str) -> bool:
    pid, started = map(int, known.split(":"))
    try:
        process = psutil.Process(pid)
        same_start = abs(int(identity(process).split(":")[1]) - started) <= 2  # seconds of rounding
        return same_start and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def exit_after(wait: Callable[[], object]) -> None:
    """End this process as soon as `wait` returns."""

    def watch() -> None:
        wait()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
