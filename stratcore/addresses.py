"""Addresses of inputs and stores: their schemes, and the secrets that they hold or name."""

import os
import re
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from urllib.parse import quote

from stratcore.errors import InputError

_HIDDEN = "***"
_REFERENCE = re.compile(r"\$\{(secret:)?([\w-]+)\}")
_SCHEME = re.compile(r"\s*([a-z][a-z0-9+.-]+):/", re.I)
_PARTS = re.compile(r"([^/]*/+)([^/?#]*)([^?#]*)(.*)", re.S)
_HOST = re.compile(rf"(\[.*\]|{_REFERENCE.pattern}|[^:])*(:(\d*|{_REFERENCE.pattern}))?")

secret_blocks: ContextVar[Callable[[str], str]] = ContextVar("secret_blocks")
"""Gives a Secret block's value. A flow sets it, since the library knows no Prefect."""


class Address(str):
    """Something on S3. It is text, as other tools want it, and has the parts of a `Path` that name things."""

    def __truediv__(self, name: str) -> Address:
        return Address(f"{self}/{name}")

    @property
    def name(self) -> str:
        return self.rpartition("/")[2]

    @property
    def parent(self) -> Address:
        return Address(self.rpartition("/")[0])


Place = Path | Address


def scheme_of(location: str) -> str:
    """Empty for a path."""
    return found[1].lower() if (found := _SCHEME.match(location)) else ""


def is_address(location: str) -> bool:
    return bool(scheme_of(location) or _REFERENCE.match(location))


def _parts(address: str) -> tuple[str, str, str, str]:
    """Scheme, login, host with path, and query."""
    if not scheme_of(address):
        path = re.split("[?#]", address)[0]
        return "", "", path, address[len(path) :]
    found = _PARTS.fullmatch(address)
    assert found
    scheme, authority, path, query = found.groups()
    if scheme_of(address) == "s3" and ":" not in authority and "?" not in query:  # a key may have a #
        path, query = path + query, ""
    login, _, host = authority.rpartition("@")
    # A typed / ? or # ends the host's part early, and leaves some of the password in what follows.
    if "@" in query and ":" in authority and (not _HOST.fullmatch(host) or "@" in path or "." not in path):
        return scheme, authority + path + query, "", ""
    if "@" in path and (login or ":" in host):
        login, _, rest = (authority + path).rpartition("@")
        return scheme, login, rest, query
    return scheme, login, host + path, query


def without_secrets(location: str) -> str:
    """An address less its login and its query, which may hold a key."""
    return "".join(_parts(location)[::2]) if is_address(location) else location


def masked(location: str) -> str:
    """An address with stars for a login or a query that is written out. One made of references stays."""
    if not is_address(location):
        return location
    scheme, login, path, query = _parts(location)
    reference = _REFERENCE.pattern
    if login:
        login = login if re.fullmatch(rf"(({reference}|[^:])*:)?{reference}", login) else _HIDDEN
    if not re.fullmatch(rf"([?&]([\w.-]+=)?{reference})*", query):
        query = f"?{_HIDDEN}"
    return f"{scheme}{login}{'@' * bool(login)}{path}{query}"


def resolved(address: str) -> str:
    """With the value of each ${VARIABLE} and ${secret:block}. No message or record may show it."""
    name, (scheme, login, _, query) = without_secrets(address), _parts(address)
    if _HIDDEN in (login, query[1:]):
        raise InputError(
            f"{name}: {_HIDDEN} stands for a part of the address that Prefect was not given. "
            "Write it as ${VARIABLE} or ${secret:block-name}."
        )

    def value(found: re.Match[str]) -> str:
        if found[1] and not secret_blocks.get(None):
            raise InputError(f"{name}: only a flow can read {found[0]}. Name an environment variable, as ${{NAME}}.")
        if not (text := (secret_blocks.get()(found[2]) if found[1] else os.environ.get(found[2], "")).strip()):
            remedy = "Add that Secret block in Prefect's UI." if found[1] else "Set it where stratcore runs."
            raise InputError(f"{name}: {found[0]} has no value. {remedy}")
        is_one_value = found.start() < len(scheme + login) or address[: found.start()].endswith("=")
        return quote(text, safe="") if is_one_value else text

    return _REFERENCE.sub(value, address).strip()


def split_s3(address: str) -> tuple[str, str]:
    """The bucket and the key."""
    if address != without_secrets(address):
        raise InputError(
            f"{without_secrets(address)}: an s3:// address takes no login or query. "
            "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    bucket, _, key = address.partition("://")[2].rstrip("/").partition("/")
    if not re.fullmatch(r"[\w.-]+", bucket) or (key and {"", ".", ".."} & set(key.split("/"))):
        raise InputError(f"{address} is not an S3 address. Write it as text, like s3://bucket/prefix.")
    return bucket, key
