"""The few calls through which the store reaches its files, and how a disk answers them."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

from filelock import FileLock

from stratcore.errors import InputError
from stratcore.options import Location

LATEST = "latest"
_NEXT_LATEST = ".next-latest"
_RECORD = "current.txt"


class Storage(Protocol):
    """One folder of a store. The calls from `staging` on are for a name's folder, and its one writer."""

    @property
    def path(self) -> Path: ...

    def at(self, folder: str) -> "Storage": ...

    def list(self) -> list[str]: ...

    def open(self, file: str) -> BinaryIO:
        """Raises FileNotFoundError."""

    def current(self) -> str | None:
        """The folder that is recorded as `latest`."""

    def staging(self) -> AbstractContextManager[Path]:
        """Become the one writer, and get an empty local folder that no reader sees."""

    def add(self, staged: Path, folder: str, as_current: bool) -> None:
        """Make a staged folder appear whole, under a name that is free."""

    def make_current(self, folder: str) -> None:
        """Swap the record, and restore whatever else shows it to readers."""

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

    def current(self) -> str | None:
        """A store of format 1 has only the link."""
        for read in (lambda: (self.path / _RECORD).read_text("ascii").strip(), lambda: os.readlink(self.path / LATEST)):
            with suppress(OSError, ValueError):
                if (folder := Path(read()).name) in self.list():
                    return folder
        return None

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
        with suppress(OSError, ValueError):
            if os.readlink(self.path / LATEST) == (self.path / _RECORD).read_text("ascii").strip() == folder:
                return
        (self.path / _NEXT_LATEST).symlink_to(folder, target_is_directory=True)
        self._finish_link()

    def _finish_link(self) -> None:
        """Make the prepared link's version current if it exists, and drop the link if not."""
        link, latest, record = self.path / _NEXT_LATEST, self.path / LATEST, self.path / f".draft-{_RECORD}"
        if link.is_symlink() and link.exists():
            record.write_text(f"{os.readlink(link)}\n", "ascii")
            _sync(record)
            record.replace(self.path / _RECORD)
            if latest.is_dir() and not latest.is_symlink():  # a copy of the store followed the link
                self.delete(LATEST)
            link.replace(latest)
            _sync(self.path)
        link.unlink(missing_ok=True)

    def replace(self, staged: Path, file: str) -> None:
        (self.path / file).parent.mkdir(exist_ok=True)
        staged.replace(self.path / file)

    def delete(self, folder: str) -> None:
        shutil.rmtree((self.path / folder).rename(self.path / f".draft-deleted-{folder}"))


def storage_at(location: Location) -> Storage:
    if "://" in os.fspath(location):
        scheme = os.fspath(location).partition("://")[0]
        raise InputError(f"store: a store is a folder, and cannot be at an address that starts with {scheme}://.")
    return Disk(Path(location).expanduser().resolve())
