"""Names that are safe as folders of the store."""

import re

from stratcore.errors import InputError


def check_name(name: str) -> str:
    if not re.fullmatch(r"\w([\w .-]{0,78}[\w-])?", name):
        raise InputError(
            f"the name {name!r} cannot be a folder of the store. Use up to 80 letters, digits, spaces, dots, - and _."
        )
    return name
