"""A version being written. It is hidden until one rename makes it whole and visible."""

import json
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from stratcore.store.schemas import VALIDATION, Schema
from stratcore.store.versions import FORMAT, ORDERED, History, Version, checksum, open_version, sync, version_name

_REPETITIVE = [
    "version",
    "group",
    "criterion",
    "method",
    "file",
    "stratum",
    "quartile",
    "reason",
    "leaf",
    "medoid",
    "rule",
]


@dataclass(frozen=True)
class Draft:
    path: Path
    version: int

    @property
    def history(self) -> History:
        return History(self.path.parent.parent, self.path.parent.name)

    def scratch(self, name: str) -> Path:
        """A file that passes between tasks and is not published."""
        return self.path / "scratch" / name

    def save(self, name: str, data: Any) -> None:
        self.scratch(f"{name}.json").write_text(json.dumps(data), "utf-8")

    def load(self, name: str) -> Any:
        return json.loads(self.scratch(f"{name}.json").read_bytes())

    def write(self, schema: Schema, frames: pd.DataFrame | Iterable[pd.DataFrame]) -> None:
        parts = [frames] if isinstance(frames, pd.DataFrame) else frames
        self.write_parts(schema.name, schema.arrow, (schema.conform(frame, self.version) for frame in parts))

    def write_parts(self, name: str, schema: pa.Schema, parts: Iterable[pa.Table]) -> None:
        with pq.ParquetWriter(
            self.path / f"{name}.parquet", schema, use_dictionary=_REPETITIVE, write_statistics=_REPETITIVE
        ) as writer:
            waiting = schema.empty_table()
            for part in parts:
                waiting = pa.concat_tables([waiting, part])
                if waiting.num_rows > 100_000 or waiting.nbytes > 1 << 26:
                    writer.write_table(waiting)
                    waiting = schema.empty_table()
            if waiting.num_rows:
                writer.write_table(waiting)

    def write_input(self, name: str, frame: pd.DataFrame) -> None:
        """A table whose columns are the user's."""
        # Parquet keeps neither the order of categories nor unused ones, so they go in the metadata.
        ordered = {
            name: list(kind.categories) for name, kind in frame.dtypes.items() if getattr(kind, "ordered", False)
        }
        table = pa.Table.from_pandas(frame.astype(dict.fromkeys(ordered, "str")), preserve_index=False)
        table = table.replace_schema_metadata({ORDERED: json.dumps(ordered)})
        table = table.add_column(0, "version", pa.repeat(self.version, len(frame)))
        self.write_parts(name, table.schema, [table])

    def copy_input(self, name: str, source: Version) -> None:
        file = pq.ParquetFile(source.path / f"{name}.parquet")
        groups = map(file.read_row_group, range(file.num_row_groups))
        self.write_parts(
            name, file.schema_arrow, (g.set_column(0, "version", pa.repeat(self.version, len(g))) for g in groups)
        )

    def read(self, name: str) -> pd.DataFrame:
        return Version(self.path, {}).table(name)

    def write_matrix(self, name: str, ids: pd.Series, values: np.ndarray) -> None:
        """A row for each case, with its dissimilarities as a list in the order of the rows."""
        n, step = len(ids), max(1, 4_000_000 // len(ids))
        schema = pa.schema(
            {"version": pa.int64(), "id": pa.string(), "values": pa.list_(pa.from_numpy_dtype(values.dtype))}
        )

        def rows(first: int) -> pa.Table:
            block = values[first : first + step]
            lists = pa.ListArray.from_arrays(np.arange(len(block) + 1) * n, np.asarray(block).ravel())
            return pa.table(
                [pa.repeat(self.version, len(block)), pa.array(ids[first : first + step], pa.string()), lists],
                schema=schema,
            )

        self.write_parts(name, schema, map(rows, range(0, n, step)))

    def read_matrix(self, name: str) -> tuple[pd.Index, np.ndarray]:
        """The stored matrix, unpacked once into a mapped scratch file."""
        file, path = pq.ParquetFile(self.path / f"{name}.parquet"), self.scratch(f"{name}.npy")
        ids = pd.Index(file.read(["id"])["id"].to_pandas())
        if not path.exists():
            dtype = np.dtype(file.schema_arrow.field("values").type.value_type.to_pandas_dtype())
            with path.open("wb") as out:
                np.lib.format.write_array_header_1_0(
                    out, {"descr": dtype.str, "fortran_order": False, "shape": (len(ids),) * 2}
                )
                for group in range(file.num_row_groups):
                    out.write(
                        file.read_row_group(group, ["values"])["values"].combine_chunks().flatten().to_numpy().data
                    )
        return ids, np.load(path, mmap_mode="r")

    def write_model(self, data: Any) -> None:
        (self.path / "model.json").write_text(json.dumps(data, allow_nan=False), "utf-8")

    def keep_validation(self) -> Path:
        """Keep the results of a failed validation beside the versions, in place of the last ones."""
        folder = self.path.parent / "rejected"
        folder.mkdir(exist_ok=True)
        return (self.path / f"{VALIDATION.name}.parquet").replace(folder / f"{VALIDATION.name}.parquet")

    def publish(self, manifest: dict[str, Any]) -> Version:
        """A manifest that says `held` leaves `latest` where it is."""
        shutil.rmtree(self.scratch(""))
        files = sorted(path for path in self.path.rglob("*") if path.is_file())
        checksums = {path.relative_to(self.path).as_posix(): checksum(path) for path in files}
        whole = {"format": FORMAT, **manifest, "version": self.version, "files": checksums}
        (self.path / "manifest.json").write_text(json.dumps(whole, indent=2, ensure_ascii=False) + "\n", "utf-8")
        for path in [*self.path.rglob("*"), self.path]:
            sync(path)
        history = self.history
        if not manifest["held"]:
            history.prepare_link(self.version)
        try:
            published = self.path.rename(history.path / version_name(self.version))
            sync(history.path)
        finally:
            history.finish_link()
        return open_version(published)


@contextmanager
def drafting(history: History) -> Iterator[Draft]:
    """Hold the name's lock, and so its next number, until the draft is published or dropped."""
    with history.locked():
        draft = Draft(history.path / f".draft-{uuid.uuid4().hex}", max(history.numbers(), default=0) + 1)
        try:
            draft.scratch("").mkdir(parents=True)
            yield draft
        finally:
            shutil.rmtree(draft.path, ignore_errors=True)
