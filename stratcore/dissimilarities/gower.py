"""Gower's measure for numbers, ordered grades and categories together."""

import numpy as np
import pandas as pd

from stratcore.compute import Floats
from stratcore.dissimilarities.matrix import Tile
from stratcore.errors import InputError
from stratcore.frames import finite_or_missing
from stratcore.kernels import vector_kernel


@vector_kernel
def _gower_terms(rows: Floats, columns: Floats, known_rows: Floats, known_columns: Floats, out: Floats) -> None:
    for i in range(len(rows)):
        total = out[i]
        for s in range(rows.shape[1]):
            a, others, known = rows[i, s], columns[s], known_columns[s]
            for j in range(len(total) if known_rows[i, s] else 0):
                gap = abs(a - others[j])
                total[j] += gap if gap < known[j] else known[j]


def _on_unit_scale(column: pd.Series) -> Floats:
    """Numbers and grades span 0 to 1. Categories are whole numbers apart, and gaps are capped at 1."""
    if pd.api.types.is_numeric_dtype(column):
        values = finite_or_missing(column)
    else:
        ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered
        codes = column.cat.codes.to_numpy() if ordered else pd.factorize(column)[0]
        values = np.where(codes < 0, np.nan, codes)
        if not ordered:
            return values
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return (values - low) / (high - low if high > low else 1)


def gower(frame: pd.DataFrame) -> Tile:
    """The mean gap over the columns that both cases have."""
    x = np.column_stack([_on_unit_scale(column) for _, column in frame.items()])
    known, x = (~np.isnan(x)).astype(float), np.nan_to_num(x)

    def tile(rows: slice, columns: slice) -> Floats:
        both = known[rows] @ known[columns].T
        if not both.all():
            i, j = np.argwhere(both == 0)[0]
            raise InputError(
                f"Cases {str(frame.index[rows][i])!r} and {str(frame.index[columns][j])!r} have no column "
                "filled in common, so Gower's measure is undefined. Fill in a value, or remove one of them."
            )
        out = np.zeros_like(both)
        _gower_terms(x[rows], x[columns].T.copy(), known[rows], known[columns].T.copy(), out)
        return out / both

    return tile
