"""Published versions: reading, checking, rolling back and pruning."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from stratcore.errors import InputError, listed, suggestion
from stratcore.store.names import check_name

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
ORDERED = b"stratcore.ordered"
"""The Parquet metadata key of the levels of each ordered column."""
_NEXT_LATEST = ".next-latest"


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def version_name(number: int) -> str:
    return f"v{number:04d}"


@dataclass(frozen=True, repr=False)
class Version:
    path: Path
    manifest: dict[str, Any]

    def __repr__(self) -> str:
        return f"<Version {self.manifest['name']}/{version_name(self.number)}>"

    @property
    def number(self) -> int:
        return int(self.manifest["version"])

    @property
    def kind(self) -> str:
        return str(self.manifest["kind"])

    def table(self, name: str, columns: list[str] | None = None) -> "pd.DataFrame":
        """Whole numbers that have nulls stay whole."""
        import pandas as pd
        import pyarrow as pa
        import pyarrow.parquet as pq

        table = pq.ParquetFile(self.path / f"{name}.parquet").read(columns)
        frame = table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
        for column, levels in json.loads((table.schema.metadata or {}).get(ORDERED, "{}")).items():
            if column in frame:
                frame[column] = pd.Categorical(frame[column], levels, ordered=True)
        return frame

    def model(self) -> Any:
        return json.loads((self.path / "model.json").read_bytes())

    def faults(self) -> list[str]:
        """The files that are missing or differ from their recorded checksum."""
        files = {self.path / name: recorded for name, recorded in self.manifest["files"].items()}
        return [
            f"{path} is {'changed' if path.is_file() else 'missing'}"
            for path, recorded in files.items()
            if not path.is_file() or checksum(path) != recorded
        ]


def open_version(path: str | Path) -> Version:
    """Open STORE/NAME/v0001, or the version that STORE/NAME or STORE/NAME/latest now names."""
    folder = Path(path).expanduser()
    folder = (folder / "latest" if (folder / "latest").exists() else folder).resolve()
    try:
        manifest = json.loads((folder / "manifest.json").read_bytes())
        stored_format = int(manifest["format"])
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(
            f"{path} is not a stored version. Name one like STORE/NAME/latest or STORE/NAME/v0001."
        ) from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / 'manifest.json'} is damaged. Restore it from a backup.") from None
    if stored_format > FORMAT:
        raise InputError(
            f"{path} has store format {stored_format}, and this stratcore reads up to {FORMAT}. Upgrade stratcore."
        )
    return Version(folder, manifest)


class History:
    """The versions published under one name."""

    def __init__(self, store: str | Path, name: str) -> None:
        self.name = check_name(name)
        self.path = Path(store).expanduser().absolute() / name

    @classmethod
    def all_in(cls, store: str | Path) -> list["History"]:
        names = sorted({path.parent.parent.name for path in Path(store).expanduser().glob("*/v*/manifest.json")})
        return [cls(store, name) for name in names]

    @classmethod
    def existing(cls, store: str | Path, name: str) -> "History":
        if not (history := cls(store, name)).numbers():
            names = [other.name for other in cls.all_in(store)]
            raise InputError(
                f"{store} has no versions of {name!r}. {suggestion(name, names) if names else 'Check --store.'}"
            )
        return history

    def numbers(self) -> list[int]:
        return sorted(int(path.name[1:]) for path in self.path.glob("v*") if re.fullmatch(r"v\d{4,}", path.name))

    def open(self, which: int | str) -> Version:
        """`which` is a number, v0003 or latest."""
        if which == "latest":
            return open_version(self.path / "latest")
        number = str(which).removeprefix("v")
        if not number.isdecimal() or int(number) not in self.numbers():
            raise InputError(
                f"{self.name} has no version {which!r}. It has {listed(map(version_name, self.numbers()[::-1]))}."
            )
        return open_version(self.path / version_name(int(number)))

    def latest(self) -> Version | None:
        link = self.path / "latest"
        if link.exists() and not link.is_symlink():
            raise InputError(
                f"{link} should be a link, and was copied as a folder. Delete it, "
                "then use `stratcore versions --promote`."
            )
        return self.open("latest") if link.exists() else None

    def newest(self) -> Version | None:
        return self.open(numbers[-1]) if (numbers := self.numbers()) else None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One writer at a time. It first finishes or clears what a killed one left."""
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / ".lock"):
            self.newest()  # refuses a newer format before anything is touched
            self.finish_link()
            for leftover in self.path.glob(".draft-*"):
                shutil.rmtree(leftover, ignore_errors=True)
            yield

    def prepare_link(self, number: int) -> None:
        """Record which version is about to become `latest`."""
        (self.path / _NEXT_LATEST).symlink_to(version_name(number), target_is_directory=True)

    def finish_link(self) -> None:
        """Make the prepared link `latest` if its version exists, and drop it if not."""
        link = self.path / _NEXT_LATEST
        if link.exists():
            link.replace(self.path / "latest")
            sync(self.path)
        link.unlink(missing_ok=True)

    def promote(self, which: int | str) -> Version:
        """Make any version `latest`: a held one, or an older one to roll back."""
        with self.locked():
            version = self.open(which)
            if faults := version.faults():
                raise InputError(f"{faults[0]}, so this version cannot become latest.")
            self.prepare_link(version.number)
            self.finish_link()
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
        with self.locked():
            latest = self.latest()
            doomed = [number for number in self.numbers()[:-keep] if not latest or number != latest.number]
            for number in doomed:
                # Renamed first, so that no reader sees half a version.
                shutil.rmtree((self.path / version_name(number)).rename(self.path / f".draft-pruned-{number}"))
            return doomed
