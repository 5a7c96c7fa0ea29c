"""Published versions: reading, checking, rolling back and pruning."""

import hashlib
import json
import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stratcore.errors import InputError, listed, suggestion
from stratcore.options import Location
from stratcore.store.names import NAME, check_name
from stratcore.store.storage import LATEST, Storage, storage_at

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 2
ORDERED = b"stratcore.ordered"
"""The Parquet metadata key of the levels of each ordered column."""


def checksum(files: Storage, name: str) -> str:
    with files.open(name) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]


def version_name(number: int) -> str:
    return f"v{number:04d}"


@dataclass(frozen=True, repr=False)
class Version:
    """A published result: its `manifest`, and its tables by name."""

    files: Storage
    manifest: dict[str, Any]

    def __repr__(self) -> str:
        return f"<Version {self.manifest['name']}/{version_name(self.number)}>"

    @property
    def path(self) -> Path:
        return self.files.path

    @property
    def number(self) -> int:
        return int(self.manifest["version"])

    @property
    def kind(self) -> str:
        return str(self.manifest["kind"])

    def table(self, name: str, columns: list[str] | None = None) -> "pd.DataFrame":
        """A table such as "strata", or some of its columns. Whole numbers that have nulls stay whole."""
        import pandas as pd
        import pyarrow as pa
        import pyarrow.parquet as pq

        with self.files.open(f"{name}.parquet") as file:
            table = pq.ParquetFile(file).read(columns)
        frame = table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
        for column, levels in json.loads((table.schema.metadata or {}).get(ORDERED, "{}")).items():
            if column in frame:
                frame[column] = pd.Categorical(frame[column], levels, ordered=True)
        return frame

    def model(self) -> Any:
        with self.files.open("model.json") as file:
            return json.load(file)

    def faults(self) -> list[str]:
        """The files that are missing or differ from their recorded checksum."""
        faults = []
        for name, recorded in self.manifest["files"].items():
            try:
                if checksum(self.files, name) != recorded:
                    faults.append(f"{self.path / name} is changed")
            except (FileNotFoundError, IsADirectoryError):
                faults.append(f"{self.path / name} is missing")
        return faults


def _version_in(files: Storage) -> Version:
    try:
        with files.open("manifest.json") as file:
            manifest = json.load(file)
        found = int(manifest["format"])
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{files.path} is not a stored version. Name one like STORE/NAME/latest or v0001.") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{files.path / 'manifest.json'} is damaged. Restore it from a backup.") from None
    if found > FORMAT:
        raise InputError(f"{files.path} has store format {found}, and this stratcore reads up to {FORMAT}. Upgrade it.")
    return Version(files, manifest)


def open_version(path: Location) -> Version:
    """Open STORE/NAME/v0001, or the version that STORE/NAME or STORE/NAME/latest now names."""
    files = storage_at(path)
    return _version_in(files.current() or files)


def find_version(store: Location, name: Location) -> Version:
    """Open NAME or NAME/v0002 in the store, or else that path."""
    inside = storage_at(store).at(str(name))
    return open_version(inside.path if inside.list() else name)


class History:
    """The versions published under one name."""

    def __init__(self, store: Location, name: str) -> None:
        self.name, self.files = check_name(name), storage_at(store).at(name)
        self.path = self.files.path

    @classmethod
    def all_in(cls, store: Location) -> list["History"]:
        histories = [cls(store, name) for name in storage_at(store).list() if NAME.fullmatch(name)]
        return [history for history in histories if history.numbers()]

    @classmethod
    def existing(cls, store: Location, name: str) -> "History":
        if not (history := cls(store, name)).numbers():
            names = [other.name for other in cls.all_in(store)]
            raise InputError(
                f"{store} has no versions of {name!r}. {suggestion(name, names) if names else 'Check --store.'}"
            )
        return history

    def numbers(self) -> list[int]:
        return sorted(int(name[1:]) for name in self.files.list() if re.fullmatch(r"v\d{4,}", name))

    def open(self, which: int | str) -> Version:
        """`which` is a number, v0003 or latest."""
        if which == LATEST:
            return _version_in(self.files.current() or self.files.at(LATEST))
        number = str(which).removeprefix("v")
        if not number.isdecimal() or int(number) not in self.numbers():
            raise InputError(
                f"{self.name} has no version {which!r}. It has {listed(map(version_name, self.numbers()[::-1]))}."
            )
        return _version_in(self.files.at(version_name(int(number))))

    def latest(self) -> Version | None:
        if (files := self.files.current()) and files.path.name == LATEST:
            remedy = "Delete it, then use `stratcore versions --promote`."
            raise InputError(f"{files.path} should be a link, and was copied as a folder. {remedy}")
        return _version_in(files) if files else None

    def newest(self) -> Version | None:
        return self.open(numbers[-1]) if (numbers := self.numbers()) else None

    def writing(self) -> AbstractContextManager[Path]:
        """Be the name's one writer, with a local folder to stage a version in."""
        self.newest()  # refuses a newer format before anything is touched
        return self.files.staging()

    def promote(self, which: int | str) -> Version:
        """Make any version `latest`: a held one, or an older one to roll back."""
        with self.writing():
            version = self.open(which)
            if faults := version.faults():
                raise InputError(f"{faults[0]}, so this version cannot become latest.")
            self.files.make_current(version_name(version.number))
            return version

    def before_latest(self) -> int:
        """The newest version below `latest` that was not held."""
        latest = self.open("latest").number
        earlier = [number for number in self.numbers() if number < latest and not self.open(number).manifest["held"]]
        if not earlier:
            raise InputError(f"{self.name} has no version before {version_name(latest)} to go back to.")
        return earlier[-1]

    def prune(self, keep: int) -> list[int]:
        """Delete all but the newest `keep` versions and `latest`. Numbers are never used again."""
        if keep < 1:
            raise InputError("Keep at least one version.")
        with self.writing():
            latest = self.latest()
            doomed = [number for number in self.numbers()[:-keep] if not latest or number != latest.number]
            for number in doomed:
                self.files.delete(version_name(number))
            return doomed
