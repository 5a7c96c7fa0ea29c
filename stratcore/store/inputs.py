"""Ingested tables and matrices as a version's Parquet files, and back."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from stratcore.compute import spans
from stratcore.dissimilarities import tiles
from stratcore.dissimilarities.counts import Counts, tidy
from stratcore.store.drafts import Draft
from stratcore.store.versions import ORDERED, Version
from stratcore.tables.ingested import Facts, Ingested

_TABLES = (
    "input", "unjoined", "decisions", "previous_strata", "previous_boundaries",
    "response", "predictors", "phylogeny", "taxonomy",
)  # fmt: skip
_MATRICES = ("distances", "costs")
_SPARSE = "response_cells"
_CELLS_AT_ONCE = 4_000_000  # of a matrix, so that one past memory is never copied whole


def write_inputs(draft: Draft, ingested: Ingested) -> None:
    for name, frame in ingested.tables.items():
        # Parquet keeps neither the order of categories nor unused ones, so they go in the metadata.
        ordered = {key: list(kind.categories) for key, kind in frame.dtypes.items() if getattr(kind, "ordered", False)}
        table = pa.Table.from_pandas(frame.astype(dict.fromkeys(ordered, "str")), preserve_index=False)
        table = table.replace_schema_metadata({ORDERED: json.dumps(ordered)})
        table = table.add_column(0, "version", pa.repeat(draft.number, len(frame)))
        draft.write_parts(name, table.schema, [table])
    if counts := ingested.counts:
        cells = counts.matrix.tocoo()
        names = {"id": (cells.row, counts.index), "variable": (cells.col, counts.columns)}
        columns = {
            key: pa.DictionaryArray.from_arrays(at, pa.array(own, pa.string())) for key, (at, own) in names.items()
        }
        table = pa.table({"version": pa.repeat(draft.number, cells.nnz), **columns, "value": cells.data})
        draft.write_parts(_SPARSE, table.schema, [table])
    for name, (ids, values) in ingested.matrices.items():
        _write_matrix(draft, name, ids, values)


def _write_matrix(draft: Draft, name: str, ids: pd.Index, values: np.ndarray) -> None:
    """A row for each case, with its dissimilarities as a list in the order of the rows."""
    cells = pa.list_(pa.from_numpy_dtype(values.dtype))
    schema = pa.schema({"version": pa.int64(), "id": pa.string(), "values": cells})

    def part(rows: slice) -> pa.Table:
        block = np.asarray(values[rows])
        lists = pa.ListArray.from_arrays(np.arange(len(block) + 1) * len(ids), block.ravel())
        return pa.table([pa.repeat(draft.number, len(block)), pa.array(ids[rows], pa.string()), lists], schema=schema)

    draft.write_parts(name, schema, map(part, spans(len(ids), _CELLS_AT_ONCE // len(ids))))


def read_matrix(version: Version, name: str, folder: Path | None = None) -> tuple[pd.Index, np.ndarray]:
    with version.open(f"{name}.parquet") as stream:
        file = pq.ParquetFile(stream)
        ids = pd.Index(file.read(["id"])["id"].to_pandas())
        dtype = np.dtype(file.schema_arrow.field("values").type.value_type.to_pandas_dtype())
        groups = (file.read_row_group(k, ["values"])["values"] for k in range(file.num_row_groups))
        stripes = (group.combine_chunks().flatten().to_numpy().reshape(-1, len(ids)) for group in groups)
        if folder and len(ids) > tiles.MOST_IN_MEMORY:
            return ids, tiles.on_disk(folder / f"{name}.npy", len(ids), dtype, lambda: stripes)
        tiles.check_memory(len(ids))
        return ids, np.fromiter((row for stripe in stripes for row in stripe), (dtype, (len(ids),)), len(ids))


def _read_counts(version: Version, ids: pd.Series, names: list[str]) -> Counts:
    """A repeated ID, which validation will refuse, has its cells in its first row."""
    cells, index, columns = (
        version.table(_SPARSE, ["id", "variable", "value"]),
        pd.Index(ids),
        pd.Index(names, dtype="str"),
    )
    firsts = np.flatnonzero(~index.duplicated())
    rows = firsts[index[firsts].get_indexer(cells["id"].cat.categories)][cells["id"].cat.codes]
    places = columns.get_indexer(cells["variable"].cat.categories)[cells["variable"].cat.codes]
    return Counts(
        tidy(sparse.coo_array((cells["value"].to_numpy(), (rows, places)), (len(index), len(columns)))), index, columns
    )


def read_inputs(version: Version, folder: Path | None = None) -> Ingested:
    """With a `folder` for any that is past memory, the matrices are read too."""
    facts = Facts(**{key: version.manifest[key] for key in vars(Facts()) if key in version.manifest})
    stored = {file.removesuffix(".parquet") for file in version.file_names}
    tables = {name: version.table(name).drop(columns="version") for name in _TABLES if name in stored}
    matrices = {name: read_matrix(version, name, folder) for name in _MATRICES if name in stored and folder}
    counts = _read_counts(version, tables["response"]["id"], facts.columns["response"]) if _SPARSE in stored else None
    return Ingested(facts, tables, matrices, counts)
