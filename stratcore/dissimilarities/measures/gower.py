"""Gower's measure for numbers, ordered grades and categories together."""

import numpy as np

from stratcore.compute import Floats
from stratcore.dissimilarities.measure import MEASURES, Checked, Measure, Tile
from stratcore.errors import InputError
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


def _gower(response: Checked) -> Tile:
    """The mean gap, capped at 1, over the columns that both cases have."""
    ids, known, x = response.ids, (~np.isnan(response.values)).astype(float), np.nan_to_num(response.values)

    def tile(rows: slice, columns: slice) -> Floats:
        both = known[rows] @ known[columns].T
        if not both.all():
            i, j = np.argwhere(both == 0)[0]
            raise InputError(
                f"Cases {str(ids[rows][i])!r} and {str(ids[columns][j])!r} have no column "
                "filled in common, so Gower's measure is undefined. Fill in a value, or remove one of them."
            )
        out = np.zeros_like(both)
        _gower_terms(x[rows], x[columns].T.copy(), known[rows], known[columns].T.copy(), out)
        return out / both

    return tile


MEASURES.add(
    Measure("gower", "Gower dissimilarities", "mixed", _gower, options=(), allows_missing=True, by_columns=True)
)
