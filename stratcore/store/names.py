"""Names that are safe as folders of the store."""

import re

from stratcore.errors import InputError

NAME = re.compile(r"\w([\w .-]{0,78}[\w-])?")


def check_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise InputError(
            f"the name {name!r} cannot be a folder of the store. Use up to 80 letters, digits, spaces, dots, - and _."
        )
    return name
