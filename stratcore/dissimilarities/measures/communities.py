"""Measures for tables of abundances or other numbers. x has a row for each sample.

An empty sample is at 0 from another empty one. Bounded measures put it at 1 from all others,
and Hellinger, chord and chi-square put it at the origin.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from stratcore.compute import TINY, Floats
from stratcore.dissimilarities.measure import MEASURES, Checked, Measure, Tile
from stratcore.dissimilarities.options import MeasureOptions
from stratcore.dissimilarities.vectors import manhattan, shared_abundance, squared_euclidean
from stratcore.kernels import vector_kernel

_BELOW_DETECTION = 0.65  # of the detection limit (Martín-Fernández et al. 2003)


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


def _centred_log(x: Floats, options: MeasureOptions) -> Floats:
    if options.pseudocount != "auto":
        logs = np.log(x + options.pseudocount)
    elif (x == np.round(x)).all():
        logs = np.log(x + 1)
    else:
        logs = np.log(np.where(x > 0, x, _BELOW_DETECTION * x[x > 0].min()))
    return logs - logs.mean(axis=1, keepdims=True)


def _chi_square(x: Floats, _: MeasureOptions) -> Floats:
    return _over(_relative(x), np.sqrt(x.sum(axis=0))) * np.sqrt(x.sum())


def _unit_length(x: Floats, _: MeasureOptions) -> Floats:
    return _over(x, np.linalg.norm(x, axis=1, keepdims=True))


def _presence(x: Floats, _: MeasureOptions) -> Floats:
    return (x > 0).astype(float)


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
            row[j] = value if value > 1e-14 else 0.0  # less is rounding between equal samples


def _overlap(form: int, binary: bool, response: Checked) -> Tile:
    present = response.values.astype(np.float32) if binary else response.values
    totals, shared = present.sum(axis=1, dtype=float), shared_abundance(response.values)

    def tile(rows: slice, columns: slice) -> Floats:
        out = (present[rows] @ present[columns].T).astype(float) if binary else shared(rows, columns)
        _from_overlap(form, totals[rows], totals[columns], out)
        return out

    return tile


def _morisita_horn(response: Checked) -> Tile:
    shares = _relative(response.values)
    squared, norms = squared_euclidean(shares), np.square(shares).sum(axis=1)
    return lambda rows, columns: squared(rows, columns) / (norms[rows, None] + (norms[columns] + TINY))


@vector_kernel
def _canberra_terms(rows: Floats, columns: Floats, out: Floats) -> None:
    for i in range(len(rows)):
        total = out[i]
        for s in range(rows.shape[1]):
            a, others = rows[i, s], columns[s]
            for j in range(len(total) if a > 0 else 0):
                total[j] += abs(a - others[j]) / (a + others[j])


def _canberra(response: Checked) -> Tile:
    """The mean over species present in either sample, as vegan has it."""
    x = response.values
    present = (x > 0).astype(np.float32)
    richness = present.sum(axis=1, dtype=float)

    def tile(rows: slice, columns: slice) -> Floats:
        out = richness[columns] - present[rows] @ present[columns].T  # species that only the column has
        either = np.maximum(out + richness[rows, None], 1)
        _canberra_terms(x[rows], x[columns].T.copy(), out)
        return out / either

    return tile


def equalized(x: Floats, transform: str) -> Floats:
    """Shares, or for a log, which adds 1, counts per 10,000."""
    return _relative(x) * (1e4 if transform == "log" else 1)


_ON_ABUNDANCES: list[tuple[str, str, Any, Any]] = [
    ("braycurtis", "Bray-Curtis dissimilarities", partial(_overlap, _SORENSEN, False), None),
    ("sorensen", "Sørensen dissimilarities of presence", partial(_overlap, _SORENSEN, True), _presence),
    ("jaccard-quantitative", "Jaccard dissimilarities of abundance", partial(_overlap, _JACCARD, False), None),
    ("jaccard-binary", "Jaccard dissimilarities of presence", partial(_overlap, _JACCARD, True), _presence),
    ("kulczynski", "Kulczyński dissimilarities", partial(_overlap, _KULCZYNSKI, False), None),
    ("morisita-horn", "Morisita-Horn dissimilarities", _morisita_horn, None),
    ("canberra", "Canberra distances", _canberra, None),
    ("hellinger", "Hellinger distances", None, lambda x, _: np.sqrt(_relative(x))),
    ("chord", "chord distances", None, _unit_length),
]
for name, about, tiler, points in _ON_ABUNDANCES:
    by_shares = name == "morisita-horn" or not tiler
    compares: Any = "presence" if points is _presence else "shares" if by_shares else "amounts"
    options = ("transform", "totals") if compares == "amounts" else ("transform",)
    MEASURES.add(Measure(name, about, "abundances", tiler, points, options, compares=compares))
_on_shares = partial(Measure, reads="abundances", by_columns=True, compares="shares")
MEASURES.add(_on_shares("chisquare", "chi-square distances", points=_chi_square))
MEASURES.add(_on_shares("aitchison", "Aitchison distances", points=_centred_log, options=("transform", "pseudocount")))
MEASURES.add(Measure("euclidean", "Euclidean distances", "numbers", points=lambda x, _: x))
MEASURES.add(Measure("manhattan", "Manhattan distances", "numbers", lambda response: manhattan(response.values)))
