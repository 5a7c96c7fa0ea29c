"""How S3 answers the calls of `Storage`. It cannot rename a folder, so a version's manifest comes last."""

import mimetypes
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

import psutil

from stratcore.addresses import Address, split_s3
from stratcore.buckets import BucketError, keys_under, reaching
from stratcore.processes import identity, is_alive
from stratcore.store.lease import Lease, read_lease, read_small, swap
from stratcore.store.names import LATEST, LOCK, MANIFEST, RECORD, is_version

_DRAFTS = ".drafts"
_REQUESTS_AT_ONCE = 8
_MOST_IN_MEMORY = 1 << 26  # bytes of one file
_MOST_COPIED, _PART = 5_000_000_000, 1 << 26  # S3 copies no more in one call, and takes 10,000 parts
_LOCAL_DRAFT = "stratcore-draft+"


class Bucket:
    def __init__(self, address: str) -> None:
        self.bucket, self.prefix = split_s3(address)
        self.path = Address(f"s3://{self.bucket}/{self.prefix}".rstrip("/"))
        self._lease: Lease

    def _key(self, name: str) -> str:
        return f"{self.prefix}/{name}".lstrip("/")

    def at(self, folder: str) -> Bucket:
        return Bucket(self.path / folder)

    def list(self) -> list[str]:
        with reaching(self.bucket) as objects:
            top = objects.list_with_delimiter(self.prefix or None)
        keys = [*top["common_prefixes"], *(each["path"] for each in top["objects"])]
        names = sorted({key.rpartition("/")[2] for key in keys})
        if not any(map(is_version, names)):
            return names
        # Some servers still list an emptied folder, and one that is being added or deleted is no version.
        files = keys_under(self.bucket, self.prefix)
        folders = {file.partition("/")[0] for file in files}
        if bare := {folder for folder in filter(is_version, folders) if f"{folder}/{MANIFEST}" not in files}:
            folders -= bare & {read_lease(self.bucket, self._key(LOCK))[0].get("change", {}).get("folder")}
        return sorted(folders)

    def open(self, file: str) -> BinaryIO:
        with ExitStack() as on_failure, reaching(self.bucket) as objects:
            copy = on_failure.enter_context(tempfile.SpooledTemporaryFile(_MOST_IN_MEMORY))
            for chunk in objects.get(self._key(file)):
                copy.write(chunk)
            on_failure.pop_all()
        copy.seek(0)
        return cast(BinaryIO, copy)

    def current(self) -> str | None:
        folder = read_small(self.bucket, self._key(RECORD))[0].decode("ascii", "replace").strip()
        return folder if is_version(folder) else None

    def misleads(self) -> bool:
        return bool(read_small(self.bucket, self._key(RECORD))[1]) and not self.current()

    @contextmanager
    def staging(self, patience: float) -> Iterator[Path]:
        """A writer first finishes or clears what a killed one left, there and on this machine."""
        for leftover in Path(tempfile.gettempdir()).glob(f"{_LOCAL_DRAFT}*:*+*"):
            if not is_alive(leftover.name.split("+")[1]):
                shutil.rmtree(leftover, ignore_errors=True)
        with (
            Lease(self.bucket, self._key(LOCK)).held(patience) as self._lease,
            tempfile.TemporaryDirectory(prefix=f"{_LOCAL_DRAFT}{identity(psutil.Process())}+") as staged,
        ):
            self._finish_change()
            yield Path(staged)

    def _upload(self, file: Path, name: str) -> None:
        kind = mimetypes.guess_type(name)[0] or "application/octet-stream"  # so that a browser shows a report
        with reaching(self.bucket) as objects:
            objects.put(self._key(name), file, attributes={"Content-Type": kind}, chunk_size=_PART, max_concurrency=4)

    def add(self, staged: Path, folder: str, as_current: bool) -> None:
        draft, files = f"{_DRAFTS}/{uuid.uuid4().hex}", [*filter(Path.is_file, staged.rglob("*"))]
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            [*pool.map(self._upload, files, [f"{draft}/{file.relative_to(staged).as_posix()}" for file in files])]
        self._lease.renew({"folder": folder, "draft": draft, "as_current": as_current})
        try:
            self._finish_change()
        except BucketError as error:
            raise BucketError(f"{error}\n{folder} is committed, and appears when this name is next written.") from None

    def _copy(self, draft: str, folder: str, name: str, size: int) -> None:
        source, target = self._key(f"{draft}/{name}"), self._key(f"{folder}/{name}")
        with reaching(self.bucket) as objects:
            if size <= _MOST_COPIED:
                return objects.copy(source, target)
            with self.open(f"{draft}/{name}") as file:
                objects.put(target, iter(partial(file.read, _PART), b""), chunk_size=_PART, max_concurrency=4)

    def _finish_change(self) -> None:
        """Carry out what the lease records. Any step may be repeated."""
        if change := self._lease.change:
            folder = change["folder"]
            if draft := change.get("draft"):
                sizes = keys_under(self.bucket, self._key(draft))
                last = sizes.pop(MANIFEST, None)
                with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
                    [*pool.map(partial(self._copy, draft, folder), sizes, sizes.values())]
                if last is not None:  # else someone has deleted the draft, and what arrived shows as damaged
                    self._copy(draft, folder, MANIFEST, last)
                    if change["as_current"]:
                        self._record(folder)
            elif change.get("as_current"):
                self._record(folder)
            else:
                self._clear(folder)
            self._lease.renew({})
        self._clear(_DRAFTS)

    def _clear(self, folder: str) -> None:
        if names := keys_under(self.bucket, self._key(folder)):
            self._lease.renew()  # after the listing, so that none of them is a later writer's
            with reaching(self.bucket) as objects:
                objects.delete([self._key(f"{folder}/{name}") for name in names if name == MANIFEST])
                objects.delete([self._key(f"{folder}/{name}") for name in names if name != MANIFEST])

    def make_current(self, folder: str) -> None:
        if self.current() != folder:
            self._lease.renew({"folder": folder, "as_current": True})
            self._finish_change()
        self._clear(LATEST)  # a copy from a disk brings one, which would go stale unseen

    def _record(self, folder: str) -> None:
        recorded, tag = read_small(self.bucket, self._key(RECORD))
        if recorded != (wanted := f"{folder}\n".encode()):
            self._lease.renew()
            try:
                swap(self.bucket, self._key(RECORD), wanted, tag)
            except FileExistsError:  # perhaps by this very write, sent twice
                if self.current() != folder:
                    raise

    def replace(self, staged: Path, file: str) -> None:
        self._upload(staged, file)

    def delete(self, folder: str) -> None:
        self._lease.renew({"folder": folder})
        self._finish_change()
