"""One writer at a time on S3, which has conditional writes but no locks."""

import json
import random
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from stratcore.buckets import BucketError, reaching
from stratcore.processes import identity, is_alive

LAPSE_SECONDS = 30.0  # without a renewal, after which another writer takes over
_RENEWALS_PER_LAPSE = 10


def read_small(bucket: str, key: str) -> tuple[bytes, str | None]:
    """An object and its tag, which is None if it is absent."""
    with suppress(FileNotFoundError), reaching(bucket) as objects:
        found = objects.get(key)
        tag = found.meta["e_tag"]
        return bytes(found.bytes()), tag
    return b"", None


def swap(bucket: str, key: str, content: bytes, tag: str | None) -> str | None:
    """Write only over that tag, or raise FileExistsError. Returns the new tag."""
    with reaching(bucket) as objects:
        return objects.put(key, content, mode={"e_tag": tag} if tag else "create")["e_tag"]


def read_lease(bucket: str, key: str) -> tuple[dict[str, Any], str | None]:
    content, tag = read_small(bucket, key)
    with suppress(ValueError, TypeError):
        return dict(json.loads(content)), tag
    return {}, tag


class Lease:
    """One object that names its holder, and the change that the holder has begun.

    Writing a change into it is the commit: a writer that has lost the lease cannot, and whoever holds it next
    finishes the change. So a wrong guess that a writer is dead costs that writer's run, and nothing else.
    """

    def __init__(self, bucket: str, key: str) -> None:
        self.bucket, self.key, self.change = bucket, key, dict[str, Any]()
        self._holder = {"id": uuid.uuid4().hex, "host": socket.gethostname(), "process": identity(psutil.Process())}
        self._tag: str | None = None
        self._turn = threading.RLock()

    def _write(self, holder: dict[str, str] | None) -> None:
        record = {"holder": holder, "change": self.change, "renewal": uuid.uuid4().hex}  # so that no tag recurs
        self._tag = swap(self.bucket, self.key, json.dumps(record).encode(), self._tag)

    def _is_free(self, holder: dict[str, str] | None) -> bool:
        if holder is None or holder == self._holder:
            return True
        return holder["host"] == self._holder["host"] and not is_alive(holder["process"])

    def _acquire(self, patience: float) -> None:
        """Only this machine's clock is read, so clocks need not agree."""
        started = since = time.monotonic()
        while True:
            record, tag = read_lease(self.bucket, self.key)
            since = since if tag == self._tag else time.monotonic()
            self._tag, self.change = tag, record.get("change", {})
            if self._is_free(record.get("holder")) or time.monotonic() - since > LAPSE_SECONDS:
                with suppress(FileExistsError):
                    return self._write(self._holder)
            if time.monotonic() - started > patience:
                raise TimeoutError
            time.sleep(random.uniform(0.5, 1) * min(2, 0.05 + (time.monotonic() - started) / 10))

    def _check_server(self) -> None:
        with suppress(FileExistsError):
            swap(self.bucket, self.key, json.dumps({"change": self.change}).encode(), '"stale"')
            raise BucketError(f"s3://{self.bucket} ignores conditional writes, so writers could collide. Upgrade it.")

    def renew(self, change: dict[str, Any] | None = None) -> None:
        """Raises unless the lease is still ours."""
        with self._turn:
            self.change = self.change if change is None else change
            with suppress(FileExistsError):
                return self._write(self._holder)
            record, tag = read_lease(self.bucket, self.key)  # our last write may have landed with no answer
            if record.get("holder") != self._holder:
                raise BucketError(
                    f"This run was silent for {LAPSE_SECONDS:g} s, and another took its turn to write. Run it again."
                )
            self._tag = tag
            self._write(self._holder)

    @contextmanager
    def held(self, patience: float) -> Iterator[Lease]:
        self._acquire(patience)
        self._check_server()
        done = threading.Event()

        def keep_alive() -> None:
            while not done.wait(LAPSE_SECONDS / _RENEWALS_PER_LAPSE):
                with suppress(OSError):
                    self.renew()

        (heart := threading.Thread(target=keep_alive, daemon=True)).start()
        try:
            yield self
        finally:
            done.set()
            heart.join()
            with suppress(OSError):  # it lapses anyway
                self._write(None)
