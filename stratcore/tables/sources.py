"""Finds and fetches the bytes that a path, a pattern or an address names."""

import glob
import hashlib
import io
import os
import re
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from isal import igzip, isal_zlib

from stratcore.addresses import is_address, scheme_of, split_s3, without_secrets
from stratcore.buckets import keys_under
from stratcore.errors import InputError, TransientError
from stratcore.options import Location
from stratcore.tables.downloads import download
from stratcore.tables.limits import MOST_FILES, check_size

_BELONGS_TO = {
    "phylogeny": r"^[^/]+/data/tree\.nwk$|^[^/]*\.(nwk|newick|tre)$",
    "taxonomy": r"^[^/]+/data/taxonomy\.tsv$",
}
_PIECE = 1 << 20  # bytes


def _matches(parts: list[str], pattern: list[str]) -> bool:
    """As `glob` does on a disk: only ** crosses folders."""
    if pattern[:1] == ["**"]:
        return any(_matches(parts[k:], pattern[1:]) for k in range(len(parts) + 1))
    if not (parts and pattern):
        return parts == pattern
    shown = pattern[0].startswith(".") or not parts[0].startswith(".")
    return shown and fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def _on_s3(address: str) -> list[str]:
    bucket, key = split_s3(address)
    folder = key.partition("*")[0].rpartition("/")[0]
    pattern = key[len(folder) :].lstrip("/").split("/")
    names = [name for name in keys_under(bucket, folder) if _matches(name.split("/"), pattern)]
    return [f"s3://{bucket}/{f'{folder}/{name}'.lstrip('/')}" for name in names]


def _on_disk(location: str) -> list[str]:
    path = os.path.expanduser(location)
    if os.path.isdir(path):
        raise InputError(f"{location} is a folder. Name a file, or a pattern such as '{Path(location) / '*.csv'}'.")
    if os.path.exists(path):
        return [path]
    folder, pattern = os.path.split(path)
    if os.path.isdir(folder):
        path = os.path.join(glob.escape(folder), pattern)
    return [name for name in glob.glob(path, recursive=True) if os.path.isfile(name)]


def locate(where: Location) -> list[str]:
    """The files that a location names. An existing path is never read as a pattern."""
    if is_address(location := os.fspath(where)) and not (scheme_of(location) == "s3" and "*" in location):
        return [location]
    found = sorted(_on_s3(location) if is_address(location) else _on_disk(location))
    if not found:
        shown = re.sub(r"\?\w+=.*", "?***", location)  # an address that lacks its scheme may have a key
        raise InputError(f"{shown}: there is no such file. Check the path.")
    if len(found) > MOST_FILES:
        raise InputError(f"{location} matches {len(found):,} files, and the limit is {MOST_FILES:,}.")
    return found


def _unzipped(packed: bytes, name: str, if_cut: type[InputError] = InputError) -> bytes:
    """Measured before any of it is kept, since a few megabytes can unpack to more than the limit."""
    try:
        with igzip.GzipFile(fileobj=io.BytesIO(packed)) as file:
            size = 0
            while piece := file.read(_PIECE):
                check_size(name, size := size + len(piece))
        with igzip.GzipFile(fileobj=io.BytesIO(packed)) as file:
            return file.read(size)
    except (EOFError, OSError, isal_zlib.error) as error:  # type: ignore[misc]
        raise if_cut(f"{name} is a damaged or cut-off gzip file ({error}). Download it again.") from None


def _payload(packed: bytes, name: str) -> bytes:
    """A QIIME 2 artifact's one data file. Any other zip is left as it is."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(packed))
        if not any(re.fullmatch(r"[^/]+/metadata\.yaml", entry) for entry in archive.namelist()):
            return packed
        files = [entry for entry in archive.infolist() if re.fullmatch(r"[^/]+/data/.*[^/]", entry.filename)]
        if len(files) != 1:
            raise InputError(f"{name} is not a QIIME 2 feature table, distance matrix, taxonomy or tree. Give one.")
        check_size(name, files[0].file_size)
        return archive.read(files[0])
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        if name.lower().endswith(".qza"):
            raise InputError(f"{name} is not a whole QIIME 2 artifact ({error}). Download it again.") from None
        return packed


@dataclass
class Source:
    name: str
    """For messages and the manifest."""
    stored: bytes
    end_is_marked: bool = True
    """False if only the closing of a connection said that the file was over."""

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.stored).hexdigest()

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name.lower().removesuffix(".gz")).suffix

    def check_is_no(self, *options: str) -> None:
        """Refuses a file that plainly belongs to one of these other `options`."""
        inside = (
            zipfile.ZipFile(io.BytesIO(self.stored)).namelist()
            if self.stored[:2] == b"PK" and self.data[:2] != b"PK"
            else []
        )
        for option in options:
            if any(re.search(_BELONGS_TO[option], name) for name in [self.name.lower(), *inside]):
                raise InputError(f"{self.name} holds a {option}. Give it as --{option}, beside a table of features.")

    @cached_property
    def data(self) -> bytes:
        data = _unzipped(self.stored, self.name) if self.stored.startswith(b"\x1f\x8b") else self.stored
        data = _payload(data, self.name) if data.startswith(b"PK") else data
        if not data or data.isspace():
            raise InputError(f"{self.name} is empty. Export or download it again.")
        return data

    @property
    def may_be_cut(self) -> bool:
        """For text: nothing marked its end, which came within a line."""
        return not (self.end_is_marked or self.data is not self.stored or re.search(rb"[\r\n]\0?$", self.data[-2:]))


def stamp(file: str | int) -> tuple[int, ...]:
    """Changes when a file does."""
    found = os.stat(file)
    return (found.st_ino, found.st_size, found.st_mtime_ns) if stat.S_ISREG(found.st_mode) else ()


@contextmanager
def steadily_open(path: str) -> Iterator[BinaryIO]:
    """A file that is written to meanwhile may be read half old and half new."""
    try:
        with open(path, "rb") as file:
            before = stamp(file.fileno())
            yield file
            if stamp(file.fileno()) != before:
                raise TransientError(f"{path} changed while it was read. Run again when it is complete.")
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path and its permissions.") from None
    except OSError as error:
        raise TransientError(f"{path} could not be read: {error.strerror}.") from None


def fetch(location: str) -> Source:
    name = without_secrets(location)
    if is_address(location):
        body, packed, marked = download(location)
        return Source(name, _unzipped(body, name, TransientError) if packed else body, marked)
    with steadily_open(location) as file:
        check_size(name, size := os.fstat(file.fileno()).st_size)
        body = file.read(size)
        more = io.BytesIO()
        while piece := file.read(_PIECE):  # a pipe has no size
            more.write(piece)
            check_size(name, size + more.tell())
        return Source(name, body + more.getvalue())


def fetch_one(location: Location, what: str) -> Source:
    path, *more = locate(location)
    if more:
        raise InputError(f"{without_secrets(str(location))} matches {len(more) + 1} files, but {what} is one file.")
    return fetch(path)


def short_names(files: list[str]) -> list[str]:
    """The files' names less their endings, with as many folders as tell them apart."""
    paths = [PurePosixPath(file.removesuffix(".gz")) for file in files]
    for depth in range(1, max((len(path.parts) for path in paths), default=0) + 1):
        labels = ["/".join((*path.parts[-depth:-1], path.stem)) for path in paths]
        if len(set(labels)) == len(labels):
            return labels
    return files
