"""How a disk answers the calls of `Storage`."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from stratcore.store.names import LATEST, LOCK, RECORD, is_version

_NEXT_LATEST = ".next-latest"


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@dataclass(frozen=True)
class Disk:
    path: Path

    def at(self, folder: str) -> Disk:
        return Disk(self.path / folder)

    def list(self) -> list[str]:
        return sorted(path.name for path in self.path.glob("*"))

    def open(self, file: str) -> BinaryIO:
        return (self.path / file).open("rb")

    def current(self) -> str | None:
        """A store of format 1 has only the link."""
        for read in (lambda: (self.path / RECORD).read_text("ascii").strip(), lambda: os.readlink(self.path / LATEST)):
            with suppress(OSError, ValueError):
                if is_version(folder := Path(read()).name):
                    return folder
        return None

    def misleads(self) -> bool:
        """A copy may lack the link or the record. Those that it has must agree, unless they are being changed."""
        record, link = self.path / RECORD, self.path / LATEST
        named = {record.read_text("ascii", "replace").strip()} if record.exists() else set()
        named |= {link.readlink().name} if link.is_symlink() else set()
        return bool(named - {self.current()}) and not (self.path / _NEXT_LATEST).is_symlink()

    @contextmanager
    def staging(self, patience: float) -> Iterator[Path]:
        """A writer first finishes or clears what a killed one left."""
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / LOCK, patience):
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
            if os.readlink(self.path / LATEST) == (self.path / RECORD).read_text("ascii").strip() == folder:
                return
        (self.path / _NEXT_LATEST).symlink_to(folder, target_is_directory=True)
        self._finish_link()

    def _finish_link(self) -> None:
        """Make the prepared link's version current if it exists, and drop the link if not."""
        link, latest, record = self.path / _NEXT_LATEST, self.path / LATEST, self.path / f".draft-{RECORD}"
        if link.is_symlink() and link.exists():
            record.write_text(f"{os.readlink(link)}\n", "ascii")
            _sync(record)
            record.replace(self.path / RECORD)
            if latest.is_dir() and not latest.is_symlink():  # a copy of the store followed the link
                self.delete(LATEST)
            link.replace(latest)
            _sync(self.path)
        link.unlink(missing_ok=True)

    def replace(self, staged: Path, file: str) -> None:
        (target := self.path / file).parent.mkdir(parents=True, exist_ok=True)
        Path(shutil.move(staged, target.with_name(f".{uuid.uuid4().hex}"))).replace(target)

    def delete(self, folder: str) -> None:
        shutil.rmtree((self.path / folder).rename(self.path / f".draft-deleted-{folder}"))
