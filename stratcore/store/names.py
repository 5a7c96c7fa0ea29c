"""The names of the store's folders and files."""

import re

from stratcore.errors import InputError

NAME = re.compile(r"\w([\w .-]{0,78}[\w-])?")
LATEST, RECORD, MANIFEST, LOCK = "latest", "current.txt", "manifest.json", ".lock"
UPLOADS = ".uploads"  # no name can start with a dot


def version_name(number: int) -> str:
    return f"v{number:04d}"


def is_version(folder: str) -> bool:
    return bool(re.fullmatch(r"v\d{4,}", folder))


def name_from(text: str) -> str:
    """Its words, with room left for an ending. It may be empty."""
    return "-".join(re.findall(r"[\w-]+", text)).lstrip("-")[:60]


def check_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise InputError(
            f"the name {name!r} cannot be a folder of the store. Use up to 80 letters, digits, spaces, dots, - and _."
        )
    return name
