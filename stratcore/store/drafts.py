"""A version being written. It is a local folder that no reader sees, until the storage adds it whole."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from stratcore.addresses import Place
from stratcore.store.disk import Disk
from stratcore.store.names import MANIFEST, version_name
from stratcore.store.schema import Schema
from stratcore.store.versions import FORMAT, History, Version, checksum

# Only these columns repeat enough to repay a dictionary and statistics.
_REPETITIVE = ["version", "group", "criterion", "method", "file", "stratum", "quartile", "reason"]
_REPETITIVE += ["leaf", "medoid", "rule", "pillar", "decided_by", "missing"]
_GROUP_ROWS, _GROUP_BYTES = 100_000, 1 << 26  # small parts wait until they make a row group worth reading


@dataclass(frozen=True)
class Draft:
    path: Path
    number: int
    history: History

    def as_version(self, manifest: dict[str, Any]) -> Version:
        """To read what has been written so far."""
        return Version(Disk(self.path), manifest)

    def write(self, schema: Schema, frames: pd.DataFrame | Iterable[pd.DataFrame]) -> None:
        parts = [frames] if isinstance(frames, pd.DataFrame) else frames
        self.write_parts(schema.name, schema.arrow, (schema.conform(frame, self.number) for frame in parts))

    def write_parts(self, name: str, schema: pa.Schema, parts: Iterable[pa.Table]) -> None:
        path, waiting = self.path / f"{name}.parquet", schema.empty_table()
        with pq.ParquetWriter(path, schema, use_dictionary=_REPETITIVE, write_statistics=_REPETITIVE) as writer:
            for part in parts:
                waiting = pa.concat_tables([waiting, part])
                if waiting.num_rows > _GROUP_ROWS or waiting.nbytes > _GROUP_BYTES:
                    writer.write_table(waiting)
                    waiting = schema.empty_table()
            if waiting.num_rows:
                writer.write_table(waiting)

    def reject(self, schema: Schema) -> Place:
        """Keep one table beside the versions, in place of the last rejected one."""
        self.history.files.replace(self.path / f"{schema.name}.parquet", kept := f"rejected/{schema.name}.parquet")
        return self.history.path / kept

    def publish(self, manifest: dict[str, Any]) -> Version:
        """A manifest that says `held` leaves `latest` where it is."""
        for matrix in self.path.glob("*.npy"):  # here only because they were past memory
            matrix.unlink()
        names = sorted(path.relative_to(self.path).as_posix() for path in self.path.rglob("*") if path.is_file())
        checksums = {name: checksum(Disk(self.path), name) for name in names}
        whole = {"format": FORMAT, **manifest, "version": self.number, "files": checksums}
        (self.path / MANIFEST).write_text(json.dumps(whole, indent=2, ensure_ascii=False) + "\n", "utf-8")
        self.history.files.add(self.path, version_name(self.number), as_current=not manifest["held"])
        return self.history.open(self.number)


@contextmanager
def drafting(history: History) -> Iterator[Draft]:
    """Be the name's one writer, and so hold its next number, until the draft is published or dropped."""
    with history.writing() as staged:
        yield Draft(staged, max(history.numbers(), default=0) + 1, history)
