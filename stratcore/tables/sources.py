"""Finds and fetches the bytes that a path, a pattern or an address names."""

import glob
import gzip
import hashlib
import io
import os
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from stratcore.errors import InputError
from stratcore.options import Location

MOST_BYTES = 4_000_000_000
MOST_CELLS = 500_000_000
MOST_FILES = 10_000


class TransientError(InputError):
    """A read that failed now and may succeed later."""


def is_address(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def without_secrets(location: str) -> str:
    """An address less its password and query, which may hold a key."""
    if not is_address(location):
        return location
    parts = urlsplit(location)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def locate(where: Location) -> list[str]:
    """The files that a location names. An existing path is never read as a pattern."""
    if is_address(location := os.fspath(where)):
        return [location]
    path = os.path.expanduser(location)
    if os.path.isdir(path):
        raise InputError(f"{location} is a folder. Name a file, or a pattern such as '{Path(location) / '*.csv'}'.")
    if os.path.exists(path):
        return [path]
    folder, pattern = os.path.split(path)
    if os.path.isdir(folder):
        path = os.path.join(glob.escape(folder), pattern)
    found = sorted(name for name in glob.glob(path, recursive=True) if os.path.isfile(name))
    if not found:
        raise InputError(f"{location}: there is no such file. Check the path.")
    if len(found) > MOST_FILES:
        raise InputError(f"{location} matches {len(found):,} files, and the limit is {MOST_FILES:,}.")
    return found


@dataclass
class Source:
    name: str
    """For messages and the manifest."""
    stored: bytes

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.stored).hexdigest()

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name.lower().removesuffix(".gz")).suffix

    @cached_property
    def data(self) -> bytes:
        data = self.stored
        if data.startswith(b"\x1f\x8b"):
            try:
                data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MOST_BYTES + 1)
            except (EOFError, OSError, zlib.error) as error:
                raise InputError(
                    f"{self.name} is a damaged or cut-off gzip file ({error}). Download it again."
                ) from None
            _check_size(self.name, len(data))
        if not data or data.isspace():
            raise InputError(f"{self.name} is empty. Export or download it again.")
        return data


def _check_size(name: str, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{name} is larger than the limit of {MOST_BYTES / 1e9:g} GB. Keep only the columns you need.")


def fetch(location: str) -> Source:
    name = without_secrets(location)
    if is_address(location):
        return Source(name, _download(location, name))
    try:
        _check_size(name, os.path.getsize(location))
        return Source(name, Path(location).read_bytes())
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{name} cannot be read: {error.strerror}. Check the path and its permissions.") from None
    except OSError as error:
        raise TransientError(f"{name} could not be read: {error.strerror}.") from None


def _download(address: str, name: str) -> bytes:
    import httpx

    try:
        with httpx.stream("GET", address, follow_redirects=True, timeout=60) as response:
            if not response.is_success:
                passing = response.is_server_error or response.status_code in (408, 429)
                problem = f"{name} answered {response.status_code} {response.reason_phrase}."
                raise TransientError(problem) if passing else InputError(f"{problem} Check the address.")
            if response.status_code == httpx.codes.PARTIAL_CONTENT:
                raise TransientError(f"{name} sent only a part of the file, which was not asked for.")
            body = io.BytesIO()
            for chunk in response.iter_bytes():
                body.write(chunk)
                _check_size(name, body.tell())
            return body.getvalue()
    except httpx.RequestError as error:
        raise TransientError(f"{name} could not be fetched ({type(error).__name__}).") from None
    except httpx.InvalidURL:
        raise InputError(f"{name} is not a valid address.") from None
