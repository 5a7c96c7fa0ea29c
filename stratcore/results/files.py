"""Writes a file for people outside the store: whole or not at all, and over nothing but an earlier one of its kind."""

import codecs
import os
import secrets
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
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
    patterns = [os.path.realpath(os.path.expanduser(each)) for each in inputs if not is_address(each)]
    if any(path.resolve().match(each) or path.resolve() == Path(each) for each in patterns):
        raise InputError(f"{path} is among the inputs, or would be at the next run. Choose another name.")
    return path


def _is_as_we_wrote_it(path: Path) -> bool:
    """A spreadsheet that saves a file signs it, or drops the quotes of its header."""
    with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(path) as book:
        return b"<cp:lastModifiedBy>stratcore<" in book.read("docProps/core.xml")
    with path.open("rb") as file:
        start = file.read(300)
    return not start or start.startswith(codecs.BOM_UTF8 + b'"') or b'"generator" content="stratcore"' in start


@contextmanager
def writing(location: Location, endings: tuple[str, ...], inputs: Iterable[str] = ()) -> Iterator[BinaryIO]:
    path = check_target(location, endings, inputs)
    staged = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        if path.exists() and not _is_as_we_wrote_it(path):
            raise InputError(f"{path} is no export, or has been edited since. Move it, or choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with staged.open("wb") as file:
            yield file
        staged.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Close it, or choose another place.") from None
    finally:
        if staged.exists():
            staged.unlink()
