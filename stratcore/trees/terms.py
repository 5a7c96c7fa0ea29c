"""A linear model's terms, as columns of numbers."""

import numpy as np
import pandas as pd

from stratcore.compute import Floats, Ints
from stratcore.dates import as_days
from stratcore.errors import InputError
from stratcore.formulas import Term
from stratcore.frames import as_numbers, as_text

_MOST_COLUMNS = 1_000
_ROUNDING = 1e-13  # of a column's length: all that centring leaves of a constant
_DEPENDENT = 1e-7  # of a column's length, as in R's qr


def is_grouping(column: pd.Series) -> bool:
    return column.dtype.kind not in "iufM"


def _coded(column: pd.Series) -> Floats:
    """Every category has a column, so that a term inside another needs no contrasts."""
    if is_grouping(column):
        codes, levels = pd.factorize(as_text(column), sort=True)
        return 1.0 * (codes[:, None] == np.arange(min(len(levels), _MOST_COLUMNS + 1)))
    return (as_days(column) if column.dtype.kind == "M" else as_numbers(column))[:, None]


def term_columns(term: Term, frame: pd.DataFrame) -> Floats:
    product = np.ones((len(frame), 1))
    for coded in (_coded(frame[name]) for name in term):
        if product.shape[1] * coded.shape[1] > _MOST_COLUMNS:
            raise InputError(f"The term {':'.join(term)} has over {_MOST_COLUMNS:,} groups. Merge some, or drop it.")
        product = (product[:, :, None] * coded[:, None, :]).reshape(len(frame), -1)
    return product


def cells_of(term: Term, frame: pd.DataFrame) -> Ints:
    """A number from 0 for each combination of the term's values."""
    columns = [as_text(own) if is_grouping(own) else own for own in (frame[name] for name in dict.fromkeys(term))]
    return frame.groupby([own.to_numpy() for own in columns]).ngroup().to_numpy()


def beyond(basis: Floats, columns: Floats) -> Floats:
    """An orthonormal basis of what the columns add to the orthonormal `basis`."""
    centred = columns - basis[:, :1] @ (basis[:, :1].T @ columns)
    spreads = np.linalg.norm(centred, axis=0)
    varies = spreads > _ROUNDING * np.linalg.norm(columns, axis=0)
    rest = centred[:, varies] / spreads[varies]
    for _ in range(2):  # once more, for what rounding left
        rest = rest - basis @ (basis.T @ rest)
    vectors, lengths, _ = np.linalg.svd(rest, full_matrices=False)
    return vectors[:, lengths > _DEPENDENT]
