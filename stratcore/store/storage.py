"""The few calls through which the store reaches its files, and how a disk answers them."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

from filelock import FileLock

from stratcore.options import Location

LATEST = "latest"
_NEXT_LATEST = ".next-latest"


class Storage(Protocol):
    """One folder of a store. The calls from `staging` on are for a name's folder, and its one writer."""

    @property
    def path(self) -> Path: ...

    def at(self, folder: str) -> "Storage": ...

    def list(self) -> list[str]: ...

    def open(self, file: str) -> BinaryIO:
        """Raises FileNotFoundError."""

    def current(self) -> "Storage | None":
        """The folder that is `latest`."""

    def staging(self) -> AbstractContextManager[Path]:
        """Become the one writer, and get an empty local folder that no reader sees."""

    def add(self, staged: Path, folder: str, as_current: bool) -> None:
        """Make a staged folder appear whole, under a name that is free."""

    def make_current(self, folder: str) -> None: ...

    def replace(self, staged: Path, file: str) -> None: ...

    def delete(self, folder: str) -> None:
        """No reader may see half of it."""


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@dataclass(frozen=True)
class Disk:
    path: Path

    def at(self, folder: str) -> "Disk":
        return Disk(self.path / folder)

    def list(self) -> list[str]:
        return sorted(path.name for path in self.path.glob("*"))

    def open(self, file: str) -> BinaryIO:
        return (self.path / file).open("rb")

    def current(self) -> "Disk | None":
        return Disk((self.path / LATEST).resolve()) if (self.path / LATEST).exists() else None

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A writer first finishes or clears what a killed one left."""
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / ".lock"):
            self._finish_link()
            for leftover in self.path.glob(".draft-*"):
                shutil.rmtree(leftover, ignore_errors=True)
            staged = self.path / f".draft-{uuid.uuid4().hex}"
            try:
                staged.mkdir()
                yield staged
            finally:
                shutil.rmtree(staged, ignore_errors=True)

    def add(self, staged: Path, folder: str, as_current: bool) -> None:
        for path in [*staged.rglob("*"), staged]:
            _sync(path)
        if as_current:  # prepared first, so that the next writer can finish it after a kill
            (self.path / _NEXT_LATEST).symlink_to(folder, target_is_directory=True)
        try:
            staged.rename(self.path / folder)
            _sync(self.path)
        finally:
            self._finish_link()

    def make_current(self, folder: str) -> None:
        (self.path / _NEXT_LATEST).symlink_to(folder, target_is_directory=True)
        self._finish_link()

    def _finish_link(self) -> None:
        """Make the prepared link `latest` if its version exists, and drop it if not."""
        link = self.path / _NEXT_LATEST
        if link.exists():
            link.replace(self.path / LATEST)
            _sync(self.path)
        link.unlink(missing_ok=True)

    def replace(self, staged: Path, file: str) -> None:
        (self.path / file).parent.mkdir(exist_ok=True)
        staged.replace(self.path / file)

    def delete(self, folder: str) -> None:
        shutil.rmtree((self.path / folder).rename(self.path / f".draft-deleted-{folder}"))


def storage_at(location: Location) -> Storage:
    return Disk(Path(location).expanduser().resolve())
