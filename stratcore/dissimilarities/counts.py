"""Tables of abundances that are mostly zeros, which stay sparse once they are large."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from stratcore.errors import InputError
from stratcore.frames import as_numbers

MOST_DENSE_CELLS = 5_000_000
_MOST_FILLED = 0.2


@dataclass(frozen=True, eq=False)
class Counts:
    matrix: sparse.csr_array
    index: pd.Index
    columns: pd.Index

    def __len__(self) -> int:
        return len(self.index)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.index), len(self.columns)

    def take(self, rows: np.ndarray) -> Counts:
        return Counts(self.matrix[rows], self.index[rows], self.columns)

    def keeping(self, columns: np.ndarray) -> Counts:
        return Counts(self.matrix[:, np.flatnonzero(columns)], self.index, self.columns[columns])

    def dense(self) -> pd.DataFrame:
        import psutil

        if (needed := 4 * 8 * len(self) * len(self.columns)) > psutil.virtual_memory().available:
            raise InputError(
                f"This measure needs every cell of the table, in {needed / 1e9:,.0f} GB of memory. Use fewer features, "
                "with --min-prevalence or --rank, or a measure such as braycurtis or robust-aitchison."
            )
        return pd.DataFrame(self.matrix.toarray(), self.index, self.columns, copy=False)

    def simplest(self) -> Abundances:
        """A plain frame, unless that would be large and mostly zeros."""
        cells = len(self) * len(self.columns)
        return self if cells > MOST_DENSE_CELLS and self.matrix.nnz < _MOST_FILLED * cells else self.dense()


type Abundances = pd.DataFrame | Counts


def as_counts(table: Abundances) -> Counts:
    if isinstance(table, Counts):
        return table
    if is_sparse(table):
        return Counts(tidy(table.sparse.to_coo()), table.index, table.columns)
    return Counts(tidy(as_numbers(table)), table.index, table.columns)


def is_sparse(frame: pd.DataFrame) -> bool:
    """Whether it has pandas' sparse columns, with 0 for what they leave out."""
    return not frame.empty and all(isinstance(kind, pd.SparseDtype) and kind.fill_value == 0 for kind in frame.dtypes)


def tidy(matrix: object) -> sparse.csr_array:
    """Floats, with each row's cells in order, once each, and none of them 0."""
    rows = sparse.csr_array(matrix, dtype=float)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows


def stacked_counts(tables: list[Abundances]) -> Counts:
    """A variable that a table lacks is absent from its samples."""
    parts = list(map(as_counts, tables))
    columns = parts[0].columns.append([part.columns for part in parts[1:]]).unique()
    placed = [
        sparse.csr_array(
            (own.data, columns.get_indexer(part.columns)[own.indices], own.indptr), (len(part), len(columns))
        )
        for part in parts
        for own in [part.matrix]
    ]
    return Counts(tidy(sparse.vstack(placed)), parts[0].index.append([part.index for part in parts[1:]]), columns)


def row_totals(table: Abundances) -> np.ndarray:
    return (table.matrix if isinstance(table, Counts) else as_numbers(table)).sum(axis=1)
