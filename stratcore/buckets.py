"""S3 through obstore: the connection that the AWS variables describe, and its failures in plain words."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING

from stratcore.errors import InputError

if TYPE_CHECKING:
    from obstore.store import S3Store

_CHECK = "Check the bucket's name, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL."


class BucketError(OSError):
    """S3 refused or did not answer. That says nothing about the file, so it must never pass for damage."""

    def __init__(self, message: str, may_pass: bool = False) -> None:
        super().__init__(message)
        self.may_pass = may_pass


@cache
def _connection(bucket: str, variables: tuple[tuple[str, str], ...]) -> S3Store:
    try:
        from obstore.store import S3Store
    except ImportError:
        raise InputError('s3:// needs obstore. Run: pip install ".[s3]" in the checkout.') from None
    pauses = {"init_backoff": timedelta(seconds=0.2), "max_backoff": timedelta(seconds=3), "base": 2}
    return S3Store(
        bucket,
        # Plain HTTP is used only where the user's endpoint says so. A large file may take long, but not stall.
        client_options={"allow_http": True, "timeout": "1d", "read_timeout": "120s"},
        retry_config={"max_retries": 5, "retry_timeout": timedelta(seconds=20), "backoff": pauses},  # type: ignore[arg-type]
    )


@contextmanager
def reaching(bucket: str) -> Iterator[S3Store]:
    """An absent key raises FileNotFoundError, and a failed condition FileExistsError."""
    objects = _connection(bucket, tuple(sorted(item for item in os.environ.items() if item[0].startswith("AWS_"))))
    from obstore import exceptions

    try:
        yield objects
    except exceptions.AlreadyExistsError, exceptions.PreconditionError:
        raise FileExistsError(f"s3://{bucket} was changed by another writer") from None
    except (exceptions.BaseError, FileNotFoundError) as error:
        # The whole text can hold the request's signature, so only its code is shown.
        code = re.search(r"<Code>(\w+)</Code>|status code: (\d{3}[\w ]*)", str(error).rpartition("<Error>")[2])
        if isinstance(error, FileNotFoundError) and not (code and code[1] == "NoSuchBucket"):
            raise FileNotFoundError(f"s3://{bucket} has no such key") from None
        may_pass = not re.search(r"status code: [34]", str(error))
        problem = f"answered {code[1] or code[2]}" if code else "could not be reached"
        raise BucketError(f"s3://{bucket} {problem}. {_CHECK}", may_pass) from None


def keys_under(bucket: str, prefix: str) -> dict[str, int]:
    """Every key below a folder, from there on, with its size."""
    with reaching(bucket) as objects:
        found = objects.list(prefix or None, chunk_size=1000).collect()
    return {each["path"][len(prefix) :].lstrip("/"): each["size"] for each in found}
