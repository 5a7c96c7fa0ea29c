"""Published versions: reading, checking, rolling back and pruning."""

import hashlib
import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from stratcore.errors import InputError, listed, suggestion
from stratcore.options import Location
from stratcore.store.names import LATEST, MANIFEST, NAME, check_name, is_version, version_name
from stratcore.store.storage import Storage, storage_at

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

FORMAT = 2
ORDERED = b"stratcore.ordered"
"""The Parquet metadata key of the levels of each ordered column."""
_NEEDED = {"name", "version", "kind", "created", "held", "files"}
_REMEDY = "Restore it from a backup, or go back with `stratcore versions NAME --rollback`."


class DamagedError(InputError):
    """A version that cannot be read. What lists, rolls back or prunes versions steps over it."""

    @property
    def fault(self) -> str:
        return str(self).removesuffix(f". {_REMEDY}")


def _sha256(file: BinaryIO) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]


def checksum(files: Storage, name: str) -> str:
    with files.open(name) as file:
        return _sha256(file)


def as_frame(table: pa.Table) -> pd.DataFrame:
    import pandas as pd
    import pyarrow as pa

    return table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)


@dataclass(frozen=True, repr=False)
class Version:
    """A published result: its `manifest`, and its tables by name."""

    files: Storage
    manifest: dict[str, Any]

    def __repr__(self) -> str:
        return f"<Version {self.manifest['name']}/{version_name(self.number)}>"

    @property
    def path(self) -> Path | Any:
        """Its folder: a `Path`, or on S3 its address as text."""
        return self.files.path

    @property
    def number(self) -> int:
        return int(self.manifest["version"])

    @property
    def kind(self) -> str:
        return str(self.manifest["kind"])

    @property
    def file_names(self) -> list[str]:
        """As the manifest has them, so that a lost file is missed. A draft has no such list yet."""
        return list(self.manifest.get("files") or self.files.list())

    def open(self, name: str) -> BinaryIO:
        """One of its files, checked against the manifest: a changed byte may still read as a number."""
        recorded = self.manifest.get("files", {}).get(name)
        try:
            file = self.files.open(name)
        except FileNotFoundError, IsADirectoryError:
            if recorded:
                raise DamagedError(f"{self.path / name} is missing. {_REMEDY}") from None
            raise InputError(f"{self.path} has no {name}. {suggestion(name, self.file_names)}") from None
        if recorded and _sha256(file) != recorded:
            file.close()
            raise DamagedError(f"{self.path / name} is changed or damaged. {_REMEDY}")
        file.seek(0)
        return file

    def table(self, name: str, columns: list[str] | None = None) -> "pd.DataFrame":
        """A table such as "strata", or some of its columns. Whole numbers that have nulls stay whole."""
        import pandas as pd
        import pyarrow.parquet as pq

        with self.open(f"{name}.parquet") as file:
            table = pq.ParquetFile(file).read(columns)
        frame = as_frame(table)
        for column, levels in json.loads((table.schema.metadata or {}).get(ORDERED, "{}")).items():
            if column in frame:
                frame[column] = pd.Categorical(frame[column], levels, ordered=True)
        return frame

    def model(self) -> Any:
        with self.open("model.json") as file:
            return json.load(file)

    def faults(self) -> list[str]:
        """The files that are missing or differ from their recorded checksum."""
        faults = []
        for name in self.manifest["files"]:
            try:
                self.open(name).close()
            except DamagedError as error:
                faults.append(error.fault)
        return faults


def _version_in(files: Storage, is_known: bool = False) -> Version:
    try:
        with files.open(MANIFEST) as file:
            manifest = json.load(file)
        if (found := int(manifest["format"])) <= FORMAT and not manifest.keys() >= _NEEDED:
            raise KeyError
    except FileNotFoundError, NotADirectoryError:
        if is_known or (is_version(files.path.name) and files.list()):
            raise DamagedError(f"{files.path / MANIFEST} is missing. {_REMEDY}") from None
        raise InputError(f"{files.path} is not a stored version. Name one like STORE/NAME/latest or v0001.") from None
    except ValueError, KeyError, TypeError:
        raise DamagedError(f"{files.path / MANIFEST} is damaged. {_REMEDY}") from None
    if found > FORMAT:
        raise InputError(f"{files.path} has store format {found}, and this stratcore reads up to {FORMAT}. Upgrade it.")
    return Version(files, manifest)


def _latest_folder(files: Storage) -> str | None:
    """As recorded. A copy that lost the record has it in its copied `latest`, or else it is the newest not held."""
    if recorded := files.current():
        return recorded
    folders = sorted(filter(is_version, files.list()), key=lambda folder: -int(folder[1:]))
    for folder in [LATEST, *folders]:
        with suppress(InputError):
            version = _version_in(files.at(folder))
            if version_name(version.number) in folders and (folder == LATEST or not version.manifest["held"]):
                return version_name(version.number)
    return None


def open_version(path: Location) -> Version:
    """Open STORE/NAME/v0001, or the version that STORE/NAME or STORE/NAME/latest now names."""
    parent, last = os.path.split(os.fspath(path).rstrip("/"))
    named = storage_at(parent if last == LATEST else path)
    return _version_in(named.at(folder), True) if (folder := _latest_folder(named)) else _version_in(storage_at(path))


def find_version(store: Location, name: Location) -> Version:
    """Open NAME or NAME/v0002 in the store, or else that path."""
    first, _, which = os.fspath(name).rstrip("/").partition("/")
    if NAME.fullmatch(first) and "/" not in which and (history := History(store, first)).numbers():
        return history.open(which or LATEST)
    return open_version(name)


class History:
    """The versions published under one name."""

    def __init__(self, store: Location, name: str, patience: float = math.inf) -> None:
        """A writer waits `patience` seconds for its turn."""
        self.patience = patience
        self.name, self.files = check_name(name), storage_at(store).at(name)
        self.path = self.files.path

    @classmethod
    def all_in(cls, store: Location) -> list[History]:
        histories = [cls(store, name) for name in storage_at(store).list() if NAME.fullmatch(name)]
        return [history for history in histories if history.numbers()]

    @classmethod
    def existing(cls, store: Location, name: str) -> History:
        if not (history := cls(store, name)).numbers():
            names = [other.name for other in cls.all_in(store)]
            raise InputError(
                f"{store} has no versions of {name!r}. {suggestion(name, names) if names else 'Check --store.'}"
            )
        return history

    def numbers(self) -> list[int]:
        """With that of `latest`, even if its folder has gone."""
        return sorted({int(name[1:]) for name in [*self.files.list(), self.files.current() or ""] if is_version(name)})

    def open(self, which: int | str) -> Version:
        """`which` is a number, v0003 or latest."""
        if which == LATEST:
            if not (folder := _latest_folder(self.files)):
                raise InputError(f"No version of {self.name} is latest. Choose one with --promote.")
            which = folder
        number = str(which).removeprefix("v")
        try:
            version = _version_in(self.files.at(version_name(int(number))), True) if number.isdecimal() else None
        except DamagedError:  # only now is the listing needed, which on S3 reads every key of the name
            if int(number) in self.numbers():
                raise
            version = None
        if version is None:
            raise InputError(
                f"{self.name} has no version {which!r}. It has {listed(map(version_name, self.numbers()[::-1]))}."
            )
        if version.number != int(number):
            raise DamagedError(f"{version.path / MANIFEST} is another version's. {_REMEDY}")
        return version

    def latest_number(self) -> int | None:
        """Known even if that version is damaged."""
        return int(folder[1:]) if (folder := _latest_folder(self.files)) else None

    def latest(self) -> Version | None:
        return self.open(number) if (number := self.latest_number()) else None

    def faults(self, number: int) -> list[str]:
        try:
            return self.open(number).faults()
        except DamagedError as error:
            return [error.fault]

    def newest(self) -> Version | None:
        """None if its manifest is damaged."""
        with suppress(DamagedError):
            return self.open(numbers[-1]) if (numbers := self.numbers()) else None
        return None

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Be the name's one writer, with a local folder to stage a version in. `latest` is first restored."""
        self.newest()  # refuses a newer format before anything is touched
        with self.files.staging(self.patience) as staged:
            if folder := _latest_folder(self.files):
                self.files.make_current(folder)
            yield staged

    def promote(self, which: int | str) -> Version:
        """Make any sound version `latest`: a held one, or an older one."""
        with self.writing():
            version = self.open(which)
            if faults := version.faults():
                raise InputError(f"{faults[0]}, so this version cannot become latest.")
            self.files.make_current(version_name(version.number))
            return version

    def before_latest(self) -> int:
        """The newest version below `latest` that is sound and was not held."""
        latest = self.latest_number() or 0
        for number in reversed(self.numbers()):
            if number < latest and not self.faults(number) and not self.open(number).manifest["held"]:
                return number
        raise InputError(f"{self.name} has no sound version before latest to go back to.")

    def roll_back(self) -> Version:
        with self.writing():
            version = self.open(self.before_latest())
            self.files.make_current(version_name(version.number))
            return version

    def prune(self, keep: int) -> list[int]:
        """Delete all that is older than the newest `keep` sound versions, but `latest`. No number is used again."""
        if keep < 1:
            raise InputError("Keep at least one version.")
        with self.writing():
            latest, numbers = self.latest_number(), self.numbers()
            if latest and (faults := self.faults(latest)):
                raise InputError(f"{faults[0]}, and that version is latest, so nothing was deleted. {_REMEDY}")
            sound = list(islice((number for number in reversed(numbers) if not self.faults(number)), keep))
            doomed = [number for number in numbers if len(sound) == keep and number < sound[-1] and number != latest]
            for number in doomed:
                self.files.delete(version_name(number))
            return doomed
