"""Inputs that were sent from a browser. They are kept in the store, each in a folder of its own."""

import re
import secrets
import shutil
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from stratcore.addresses import Place
from stratcore.store.names import UPLOADS
from stratcore.store.storage import storage_at

MOST_BYTES = 1_000_000_000
_MOST_LISTED, _MOST_NAME_BYTES = 30, 150
_KEY = re.compile(r"(\d{8}T\d{6})\d{6}-[0-9a-f]{8}")


@dataclass(frozen=True)
class Upload:
    path: Place
    sent: datetime


def _safe_name(name: str) -> str:
    """The last part alone, with nothing that a path, a pattern or an address gives a meaning."""
    kept = re.sub(r"[^\w .,()+-]", "_", re.split(r"[/\\]", name)[-1])
    return kept.encode()[-_MOST_NAME_BYTES:].decode(errors="ignore").strip(" .") or "table"


def keep(store: str, name: str, content: BinaryIO) -> None:
    key = f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{secrets.token_hex(4)}"
    with tempfile.TemporaryDirectory(prefix="stratcore-") as folder:
        with (staged := Path(folder) / "upload").open("wb") as file:
            shutil.copyfileobj(content, file)
        storage_at(store).at(UPLOADS).replace(staged, f"{key}/{_safe_name(name)}")


def newest(store: str) -> list[Upload]:
    folder = storage_at(store).at(UPLOADS)
    keys = [found for key in reversed(folder.list()) if (found := _KEY.fullmatch(key))][:_MOST_LISTED]
    return [
        Upload(folder.path / key[0] / name, datetime.fromisoformat(key[1]))
        for key in keys
        for name in folder.at(key[0]).list()
        if not name.startswith(".")
    ]
