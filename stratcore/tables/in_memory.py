"""A data frame as a Table, so that the library selects and joins rows as a flow does."""

import numpy as np
import pandas as pd
import pyarrow as pa

from stratcore.frames import as_numbers, as_text
from stratcore.tables.exports import recognize
from stratcore.tables.table import Table


def as_cells(column: pd.Series) -> pa.ChunkedArray:
    if column.dtype.kind in "iuf":
        own = pa.array(as_numbers(column) if column.dtype.kind == "f" else column, from_pandas=True)
    else:
        own = pa.array(as_text(column), pa.string())
    return own if isinstance(own, pa.ChunkedArray) else pa.chunked_array([own])


def has_ids(frame: pd.DataFrame) -> bool:
    """An index of whole numbers with no name may be only the rows' places, before or after a filter."""
    return frame.index.name is not None or frame.index.dtype.kind not in "iu"


def table_of(frame: pd.DataFrame, source: str) -> Table:
    """An index of IDs comes first, under its name or else as id, unless a column has that name."""
    columns = {str(name): column for name, column in frame.items()}
    if has_ids(frame) and (key := str(frame.index.name or "id")) not in columns:
        columns = {key: frame.index.to_flat_index().to_series()} | columns
    table = Table(source, list(columns), list(map(as_cells, columns.values())), np.arange(len(frame)) + 1, {}, ".")
    recognize(table)
    return table
