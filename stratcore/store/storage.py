"""The few calls through which the store reaches its files."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO, Protocol

from stratcore.addresses import Place, is_address, scheme_of, without_secrets
from stratcore.errors import InputError
from stratcore.options import Location
from stratcore.store.disk import Disk


class Storage(Protocol):
    """One folder of a store. The calls from `staging` on are for a name's folder, and its one writer."""

    @property
    def path(self) -> Place: ...

    def at(self, folder: str) -> Storage: ...

    def list(self) -> list[str]: ...

    def open(self, file: str) -> BinaryIO:
        """Raises FileNotFoundError."""

    def current(self) -> str | None:
        """The folder that is recorded as `latest`, even if it has gone."""

    def misleads(self) -> bool:
        """Whether a reader without stratcore would be led to another version, or to none, by what is recorded."""

    def staging(self, patience: float) -> AbstractContextManager[Path]:
        """Become the one writer, and get an empty local folder that no reader sees. Raises TimeoutError."""

    def add(self, staged: Path, folder: str, as_current: bool) -> None:
        """Make a staged folder appear whole, under a name that is free."""

    def make_current(self, folder: str) -> None:
        """Swap the record, and restore whatever else shows it to readers."""

    def replace(self, staged: Path, file: str) -> None:
        """Put one file there, whole. It needs no turn."""

    def delete(self, folder: str) -> None:
        """No reader may see half of it."""


def storage_at(location: Location) -> Storage:
    if not is_address(where := os.fspath(location)):
        return Disk(Path(where).expanduser().resolve())
    if scheme_of(where) != "s3":
        raise InputError(f"{without_secrets(where)} cannot hold a store. Name a folder, or s3://bucket/prefix.")
    from stratcore.store.s3 import Bucket

    return Bucket(where)
