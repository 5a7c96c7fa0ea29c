"""Output for people at a terminal."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

_PATIENCE_SECONDS = 20  # a log of shorter work needs no lines on its progress


def say(text: str, stream: TextIO | None = None) -> None:
    """Control characters in users' text are shown, not obeyed."""
    print(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text), file=stream, flush=True)


def clear_progress() -> None:
    print("\r\x1b[K" * sys.stderr.isatty(), end="", file=sys.stderr, flush=True)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Shows the current step: in place on a terminal, and in a log only once the work is long."""
    start = time.monotonic()

    def show(step: str) -> None:
        """An empty step ends a job."""
        nonlocal start
        start = start if step else time.monotonic()
        elapsed = time.monotonic() - start
        if sys.stderr.isatty():
            clear_progress()
            print(f"{elapsed:3.0f} s  {step} ..." * bool(step), end="", file=sys.stderr, flush=True)
        elif step and elapsed > _PATIENCE_SECONDS:
            say(f"{elapsed:.0f} s  {step}", sys.stderr)

    show("starting Prefect")
    try:
        yield show
    finally:
        show("")
