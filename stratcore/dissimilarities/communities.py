"""Measures for tables of abundances.

An empty sample is at 0 from another empty one. Bounded measures put it at 1 from all others,
and Hellinger, chord and chi-square put it at the origin.
"""

from collections.abc import Callable

import numpy as np

from stratcore.compute import Floats
from stratcore.dissimilarities.matrix import Tile
from stratcore.dissimilarities.vectors import shared_abundance, squared_euclidean
from stratcore.kernels import vector_kernel


def _over(x: Floats, divisor: Floats) -> Floats:
    return x / np.where(divisor > 0, divisor, 1)


def _relative(x: Floats) -> Floats:
    return _over(x, x.sum(axis=1, keepdims=True))


TRANSFORMS: dict[str, Callable[[Floats], Floats]] = {
    "none": lambda x: x,
    "log": np.log1p,
    "sqrt": np.sqrt,
    "relative": _relative,
    "wisconsin": lambda x: _relative(_over(x, x.max(axis=0))),
}


def _centred_log(x: Floats) -> Floats:
    logs = np.log(x)
    return logs - logs.mean(axis=1, keepdims=True)


COORDINATES = {
    "euclidean": lambda x: x,
    "hellinger": lambda x: np.sqrt(_relative(x)),
    "chord": lambda x: _over(x, np.linalg.norm(x, axis=1, keepdims=True)),
    "chisquare": lambda x: _over(_relative(x), np.sqrt(x.sum(axis=0))) * np.sqrt(x.sum()),
    "aitchison": _centred_log,
}

_SORENSEN, _JACCARD, _KULCZYNSKI = range(3)


@vector_kernel
def _from_overlap(form: int, row_totals: Floats, column_totals: Floats, out: Floats) -> None:
    for i in range(len(out)):
        row, a = out[i], row_totals[i]
        for j in range(len(row)):
            shared, b = row[j], column_totals[j]
            if form == _KULCZYNSKI:
                top, bottom = shared * (a + b), 2 * a * b
            else:
                top, bottom = (2 * shared, a + b) if form == _SORENSEN else (shared, a + b - shared)
            value = (bottom - top) / bottom if bottom > 0 else 1.0 if a + b > 0 else 0.0
            row[j] = value if value > 1e-14 else 0.0


def _overlap_measure(x: Floats, form: int, binary: bool = False) -> Tile:
    present = (x > 0).astype(np.float32) if binary else x
    totals, shared = present.sum(axis=1, dtype=float), shared_abundance(x)

    def tile(rows: slice, columns: slice) -> Floats:
        out = (present[rows] @ present[columns].T).astype(float) if binary else shared(rows, columns)
        _from_overlap(form, totals[rows], totals[columns], out)
        return out

    return tile


def _morisita_horn(x: Floats) -> Tile:
    shares = _relative(x)
    squared, norms = squared_euclidean(shares), np.square(shares).sum(axis=1)
    return lambda rows, columns: squared(rows, columns) / (norms[rows, None] + (norms[columns] + 1e-300))


@vector_kernel
def _canberra_terms(rows: Floats, columns: Floats, out: Floats) -> None:
    for i in range(len(rows)):
        total = out[i]
        for s in range(rows.shape[1]):
            a, others = rows[i, s], columns[s]
            for j in range(len(total) if a > 0 else 0):
                total[j] += abs(a - others[j]) / (a + others[j])


def _canberra(x: Floats) -> Tile:
    """The mean over species present in either sample, as vegan has it."""
    present = (x > 0).astype(np.float32)
    richness = present.sum(axis=1, dtype=float)

    def tile(rows: slice, columns: slice) -> Floats:
        out = richness[columns] - present[rows] @ present[columns].T  # species that only the column has
        either = np.maximum(out + richness[rows, None], 1)
        _canberra_terms(x[rows], x[columns].T.copy(), out)
        return out / either

    return tile


BOUNDED = {
    "braycurtis": lambda x: _overlap_measure(x, _SORENSEN),
    "jaccard-quantitative": lambda x: _overlap_measure(x, _JACCARD),
    "kulczynski": lambda x: _overlap_measure(x, _KULCZYNSKI),
    "sorensen": lambda x: _overlap_measure(x, _SORENSEN, binary=True),
    "jaccard-binary": lambda x: _overlap_measure(x, _JACCARD, binary=True),
    "morisita-horn": _morisita_horn,
    "canberra": _canberra,
}
