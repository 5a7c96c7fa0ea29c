"""Checks on the data frames that library functions take."""

import numpy as np
import pandas as pd

from stratcore.compute import Floats
from stratcore.errors import InputError, listed

LARGEST_NUMBER = 1e100
"""Past this, sums of squares could overflow."""


def check_unique(index: pd.Index, what: str) -> None:
    if not index.is_unique:
        repeated = index[index.duplicated()].unique()
        raise InputError(f"Each {what} must appear once, but these repeat: {listed(repeated)}.")


def finite_or_missing(column: pd.Series) -> Floats:
    if not pd.api.types.is_numeric_dtype(column):
        raise InputError(f"Column {column.name!r} is not numeric. Convert it to numbers, or leave it out.")
    values = column.to_numpy(float, na_value=np.nan)
    if (bad := np.abs(values) > LARGEST_NUMBER).any():
        raise InputError(
            f"Column {column.name!r}, ID {str(column.index[bad][0])!r}: {values[bad][0]} is not a usable number. "
            "Replace it, or leave it empty."
        )
    return values


def numeric_matrix(frame: pd.DataFrame) -> Floats:
    """The frame's numbers, a row for each case. Missing cells are NaN."""
    if all(pd.api.types.is_numeric_dtype(dtype) for dtype in set(frame.dtypes)):
        values = np.ascontiguousarray(frame.to_numpy(float, na_value=np.nan))
        if max(np.fmax.reduce(values, None, initial=0), -np.fmin.reduce(values, None, initial=0)) <= LARGEST_NUMBER:
            return values
    return np.column_stack([finite_or_missing(column) for _, column in frame.items()])


def refuse_cells(frame: pd.DataFrame, bad: np.ndarray, problem: str) -> None:
    if bad.any():
        row, column = divmod(int(bad.argmax()), bad.shape[1])
        raise InputError(
            f"Column {str(frame.columns[column])!r}, ID {str(frame.index[row])!r} "
            f"(1 of {int(bad.sum()):,} such cells): {problem}"
        )
