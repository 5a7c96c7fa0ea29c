"""Measures for tables of abundances or other numbers. x has a row for each sample.

An empty sample is at 0 from another empty one. Bounded measures put it at 1 from all others,
and Hellinger, chord and chi-square put it at the origin.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from stratcore.compute import TINY, Floats, Ints
from stratcore.dissimilarities.measure import MEASURES, Checked, Measure, Tile
from stratcore.dissimilarities.options import MeasureOptions
from stratcore.dissimilarities.vectors import manhattan, products, shared_abundance, squared_euclidean
from stratcore.kernels import kernel, vector_kernel

_BELOW_DETECTION = 0.65  # of the detection limit (Martín-Fernández et al. 2003)


def _by_rows(x: Any, divisors: Floats) -> Any:
    """x is dense or sparse, here and below."""
    divisors = np.where(divisors > 0, divisors, 1)
    return x / divisors[:, None] if isinstance(x, np.ndarray) else _with(x, x.data / divisors.repeat(np.diff(x.indptr)))


def _by_columns(x: Any, divisors: Floats) -> Any:
    divisors = np.where(divisors > 0, divisors, 1)
    return x / divisors if isinstance(x, np.ndarray) else _with(x, x.data / divisors[x.indices])


def _with(x: Any, cells: Floats) -> Any:
    return type(x)((cells, x.indices, x.indptr), x.shape)


def each_cell(function: Callable[[Floats], Floats], x: Any) -> Any:
    """The function must keep 0 as it is."""
    return function(x) if isinstance(x, np.ndarray) else _with(x, function(x.data))


def _relative(x: Any) -> Any:
    return _by_rows(x, x.sum(axis=1))


def _wisconsin(x: Any) -> Any:
    most = x.max(axis=0)
    return _relative(_by_columns(x, most if isinstance(x, np.ndarray) else most.toarray().ravel()))


TRANSFORMS: dict[str, Callable[[Any], Any]] = {
    "none": lambda x: x,
    "log": partial(each_cell, np.log1p),
    "sqrt": partial(each_cell, np.sqrt),
    "relative": _relative,
    "wisconsin": _wisconsin,
}


@kernel
def _centre_logs(starts: Ints, cells: Floats) -> None:
    for i in range(len(starts) - 1):
        row, total = cells[starts[i] : starts[i + 1]], 0.0
        present = np.flatnonzero(row)
        for s in present:
            row[s] = np.log(row[s])
            total += row[s]
        for s in present:
            row[s] -= total / len(present)


def _robust_log(x: Any, _: MeasureOptions) -> Any:
    """Logs less their mean, among the species that are present. An absent one stays at 0."""
    logs = x.copy()
    if isinstance(x, np.ndarray):
        _centre_logs(x.shape[1] * np.arange(len(x) + 1), logs.ravel())
    else:
        _centre_logs(x.indptr.astype(np.int64), logs.data)
    return logs


def _centred_log(x: Floats, options: MeasureOptions) -> Floats:
    if options.pseudocount != "auto":
        logs = np.log(x + options.pseudocount)
    elif (x == np.round(x)).all():
        logs = np.log(x + 1)
    else:
        logs = np.log(np.where(x > 0, x, _BELOW_DETECTION * x[x > 0].min()))
    return logs - logs.mean(axis=1, keepdims=True)


def _chi_square(x: Floats, _: MeasureOptions) -> Floats:
    return _by_columns(_relative(x), np.sqrt(x.sum(axis=0))) * np.sqrt(x.sum())


def _unit_length(x: Floats, _: MeasureOptions) -> Floats:
    return _by_rows(x, np.sqrt((x * x).sum(axis=1)))


def _presence(x: Floats, _: MeasureOptions) -> Floats:
    return each_cell(np.sign, x)


SORENSEN, JACCARD, _KULCZYNSKI = range(3)


@vector_kernel
def _from_overlap(form: int, row_totals: Floats, column_totals: Floats, out: Floats) -> None:
    for i in range(len(out)):
        row, a = out[i], row_totals[i]
        for j in range(len(row)):
            shared, b = row[j], column_totals[j]
            if form == _KULCZYNSKI:
                top, bottom = shared * (a + b), 2 * a * b
            else:
                top, bottom = (2 * shared, a + b) if form == SORENSEN else (shared, a + b - shared)
            value = (bottom - top) / bottom if bottom > 0 else 1.0 if a + b > 0 else 0.0
            row[j] = value if value > 1e-14 else 0.0  # less is rounding between equal samples


def overlap(form: int, x: Any, binary: bool = False) -> Tile:
    """For presences, which are 0 or 1, the lesser of two is their product."""
    shared = products(x.astype(np.float32) if isinstance(x, np.ndarray) else x) if binary else shared_abundance(x)
    totals = x.sum(axis=1)

    def tile(rows: slice, columns: slice) -> Floats:
        out = shared(rows, columns)
        _from_overlap(form, totals[rows], totals[columns], out)
        return out

    return tile


def _overlap(form: int, binary: bool, response: Checked) -> Tile:
    return overlap(form, response.values, binary)


def _morisita_horn(response: Checked) -> Tile:
    shares = _relative(response.values)
    squared, norms = squared_euclidean(shares), (shares * shares).sum(axis=1)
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
    ("braycurtis", "Bray-Curtis dissimilarities", partial(_overlap, SORENSEN, False), None),
    ("sorensen", "Sørensen dissimilarities of presence", partial(_overlap, SORENSEN, True), _presence),
    ("jaccard-quantitative", "Jaccard dissimilarities of abundance", partial(_overlap, JACCARD, False), None),
    ("jaccard-binary", "Jaccard dissimilarities of presence", partial(_overlap, JACCARD, True), _presence),
    ("kulczynski", "Kulczyński dissimilarities", partial(_overlap, _KULCZYNSKI, False), None),
    ("morisita-horn", "Morisita-Horn dissimilarities", _morisita_horn, None),
    ("canberra", "Canberra distances", _canberra, None),
    ("hellinger", "Hellinger distances", None, lambda x, _: each_cell(np.sqrt, _relative(x))),
    ("chord", "chord distances", None, _unit_length),
    ("robust-aitchison", "robust Aitchison distances", None, _robust_log),
]
for name, about, tiler, points in _ON_ABUNDANCES:
    by_shares = name == "morisita-horn" or not tiler
    compares: Any = "presence" if points is _presence else "shares" if by_shares else "amounts"
    options = ("transform", "totals") if compares == "amounts" else ("transform",)
    MEASURES.add(
        Measure(name, about, "abundances", tiler, points, options, compares=compares, takes_sparse=name != "canberra")
    )
_on_shares = partial(Measure, reads="abundances", by_columns=True, compares="shares")
MEASURES.add(_on_shares("chisquare", "chi-square distances", points=_chi_square, takes_sparse=True))
MEASURES.add(_on_shares("aitchison", "Aitchison distances", points=_centred_log, options=("transform", "pseudocount")))
MEASURES.add(Measure("euclidean", "Euclidean distances", "numbers", points=lambda x, _: x))
MEASURES.add(Measure("manhattan", "Manhattan distances", "numbers", lambda response: manhattan(response.values)))
