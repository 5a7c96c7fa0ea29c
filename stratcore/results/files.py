"""Writes a file for people outside the store: whole or not at all, and never over a version or an input."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from stratcore.addresses import is_address, without_secrets
from stratcore.errors import InputError
from stratcore.options import Location
from stratcore.store.names import MANIFEST


def check_target(location: Location, endings: tuple[str, ...], inputs: Iterable[str] = ()) -> Path:
    if is_address(os.fspath(location)) or (path := Path(location).expanduser()).suffix.lower() not in endings:
        named = without_secrets(os.fspath(location))
        raise InputError(f"{named} cannot be written. Name a file on this machine that ends in {' or '.join(endings)}.")
    if (path.parent / MANIFEST).exists() and (path.parent / "report.html").exists():
        raise InputError(f"{path.parent} is a published version, which never changes. Choose another folder.")
    if any(path.resolve().match(glob_of) or path.resolve() == Path(glob_of) for glob_of in _absolute(inputs)):
        raise InputError(f"{path} is among the inputs, or would be at the next run. Choose another name.")
    return path


def _absolute(locations: Iterable[str]) -> list[str]:
    return [os.path.realpath(os.path.expanduser(each)) for each in locations if each and not is_address(each)]


@contextmanager
def writing(location: Location, endings: tuple[str, ...], inputs: Iterable[str] = ()) -> Iterator[BinaryIO]:
    path = check_target(location, endings, inputs)
    staged = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with staged.open("wb") as file:
            yield file
        staged.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Close it, or choose another place.") from None
    finally:
        if staged.exists():
            staged.unlink()
