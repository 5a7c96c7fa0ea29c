"""Fetches an address whole and in time, or says why not."""

import logging
import tempfile
import time
from contextvars import ContextVar
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import IO, TYPE_CHECKING

from stratcore.addresses import resolved, scheme_of, split_s3, without_secrets
from stratcore.buckets import BucketError, reaching
from stratcore.errors import InputError, TransientError
from stratcore.options import number_from_environment
from stratcore.tables.limits import check_size

if TYPE_CHECKING:
    import httpx

_DEADLINE = "STRATCORE_DOWNLOAD_SECONDS"
_SILENCE_SECONDS = 60
_MOST_WAITS = 3
_MOST_IN_MEMORY = 1 << 26  # bytes, until the download is known to be within the limit

_is_ours = ContextVar("is_ours", default=False)
logging.getLogger("httpx").addFilter(lambda _: not _is_ours.get())  # it logs each request's whole address


def _asked_wait(response: httpx.Response) -> float | None:
    """Retry-After is seconds or a date."""
    asked = response.headers.get("Retry-After", "").strip()
    try:
        return int(asked) if asked.isdecimal() else (parsedate_to_datetime(asked) - datetime.now(UTC)).total_seconds()
    except ValueError, TypeError:
        return None


async def _receive(response: httpx.Response, name: str, body: IO[bytes]) -> None:
    if response.status_code == 206:
        raise TransientError(f"{name} sent only a part of the file, which was not asked for.")
    if (coding := response.headers.get("Content-Encoding", "").lower()) in ("br", "deflate", "zstd"):
        raise InputError(f"{name} came packed as {coding!r}, which was not asked for. Download it by hand.")
    check_size(name, int(response.headers.get("Content-Length", 0)))
    async for chunk in response.aiter_raw():  # httpx would unpack a gzip stream that was cut off, and say nothing
        body.write(chunk)
        check_size(name, body.tell())


async def _get(url: str, name: str, body: IO[bytes], seconds: float) -> httpx.Headers:
    import anyio
    import httpx

    _is_ours.set(True)
    try:
        client = httpx.AsyncClient(follow_redirects=True, timeout=_SILENCE_SECONDS, headers={"Accept-Encoding": "gzip"})
    except ValueError:
        raise InputError(f"{name}: a proxy variable must start with http://, https:// or socks5://.") from None
    with anyio.fail_after(seconds):
        async with client:
            for waits in range(_MOST_WAITS + 1):
                async with client.stream("GET", url) as response:
                    if response.is_success:
                        await _receive(response, name, body)
                        return response.headers
                problem = (
                    f"{name} answered {response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}"
                )
                if not (response.is_server_error or response.status_code in (408, 429)):
                    raise InputError(f"{problem}. Check the address.")
                if (wait := _asked_wait(response)) is None:
                    raise TransientError(f"{problem}.")
                if waits == _MOST_WAITS or anyio.current_time() + wait > anyio.current_effective_deadline():
                    break
                await anyio.sleep(max(wait, 1))
    raise InputError(f"{problem}, and asks for a wait of {wait:,.0f} s. Run again after that.")


def _from_web(url: str, name: str, body: IO[bytes], seconds: float) -> httpx.Headers:
    """In an event loop of its own, since only cancelling can hold a server that trickles to a whole deadline."""
    import httpx
    from anyio.from_thread import start_blocking_portal
    from socksio import SOCKSError

    try:
        with start_blocking_portal() as portal:
            return portal.call(_get, url, name, body, seconds)
    except httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError:
        raise InputError(
            f"{name} is not a valid address. In a password, write / as %2F, ? as %3F and # as %23."
        ) from None
    except (httpx.RequestError, SOCKSError) as error:
        raise TransientError(f"{name} could not be fetched whole ({type(error).__name__}).") from None


def _from_s3(address: str, name: str, body: IO[bytes], seconds: float) -> None:
    bucket, key = split_s3(address)
    deadline = time.monotonic() + seconds
    try:
        with reaching(bucket) as objects:
            found = objects.get(key)
            check_size(name, found.meta["size"])
            for chunk in found.stream(min_chunk_size=1):
                body.write(chunk)
                if time.monotonic() > deadline:
                    raise TimeoutError
    except FileNotFoundError:
        raise InputError(f"{name}: there is no such file. Check the address.") from None
    except BucketError as error:
        raise (TransientError if error.may_pass else InputError)(str(error)) from None


def download(address: str) -> tuple[bytes, bool, bool]:
    """The bytes, whether they were gzipped for the journey, and whether anything marked their end."""
    name, url = without_secrets(address), resolved(address)
    seconds, packed, marked = number_from_environment(_DEADLINE, 600), False, True
    with tempfile.SpooledTemporaryFile(_MOST_IN_MEMORY) as body:
        try:
            if scheme_of(url) == "s3":
                _from_s3(url, name, body, seconds)
            elif scheme_of(url) in ("http", "https"):
                headers = _from_web(url, name, body, seconds)
                packed = "gzip" in headers.get("Content-Encoding", "").lower()
                marked = packed or "Content-Length" in headers or "Transfer-Encoding" in headers
            else:
                raise InputError(f"{name} cannot be read. An address must start with https://, http:// or s3://.")
        except TimeoutError:
            raise InputError(
                f"{name} did not arrive within {seconds:g} s. On a slow line, raise {_DEADLINE}."
            ) from None
        body.seek(0)
        return body.read(), packed, marked
