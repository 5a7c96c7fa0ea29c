"""Tiles of the sums that most measures are made of. x has a row for each case, and s counts its columns.

x may be a sparse array. Its fuller columns then go through the dense kernels, and the others through an index.
"""

from typing import Any

import numpy as np

from stratcore.compute import Floats, spans
from stratcore.dissimilarities.measure import Tile
from stratcore.kernels import vector_kernel

_FULL = 0.2  # of the cases
_COLUMNS_AT_ONCE = 256  # which then stay in the processor's cache
_CLOSE = 1e-4  # of a point's squared length: a smaller difference of products has lost four digits


@vector_kernel
def _shared(rows: Floats, columns: Floats, out: Floats) -> None:
    present = np.empty(rows.shape[1] + 4, np.int64)
    for i in range(len(rows)):
        count, total = 0, out[i]
        for s in range(rows.shape[1]):
            present[count] = s
            count += rows[i, s] > 0
        # Four species at a time, to load and store the totals less often.
        for k in range(0, count - 3, 4):
            p, q, r, s = present[k], present[k + 1], present[k + 2], present[k + 3]
            a, b, c, d = rows[i, p], rows[i, q], rows[i, r], rows[i, s]
            e, f, g, h = columns[p], columns[q], columns[r], columns[s]
            for j in range(len(total)):
                pair = (e[j] if e[j] < a else a) + (f[j] if f[j] < b else b)
                total[j] += pair + ((g[j] if g[j] < c else c) + (h[j] if h[j] < d else d))
        for k in range(count - count % 4, count):
            a, e = rows[i, present[k]], columns[present[k]]
            for j in range(len(total)):
                total[j] += e[j] if e[j] < a else a


@vector_kernel
def _over_shared_columns(rows: tuple[Any, ...], columns: tuple[Any, ...], multiply: bool, out: Floats) -> None:
    """Adds the lesser value, or the product. `rows` list each case's columns, and `columns` each column's cases."""
    (starts, places, values), (firsts, cases, others) = rows, columns
    for i in range(len(out)):
        total = out[i]
        for k in range(starts[i], starts[i + 1]):
            own = values[k]
            for h in range(np.uint64(firsts[places[k]]), np.uint64(firsts[places[k] + 1])):
                total[np.uint64(cases[h])] += own * others[h] if multiply else min(own, others[h])


def _of_sparse(x: Any, multiply: bool) -> Tile:
    is_full = np.bincount(x.indices, minlength=x.shape[1]) > _FULL * x.shape[0]
    full, thin = x[:, np.flatnonzero(is_full)].toarray(), x[:, np.flatnonzero(~is_full)]
    dense = (products if multiply else shared_abundance)(full)

    def tile(rows: slice, columns: slice) -> Floats:
        out, a, b = dense(rows, columns), thin[rows], thin[columns].tocsc()
        _over_shared_columns((a.indptr, a.indices, a.data), (b.indptr, b.indices, b.data), multiply, out)
        return out

    return tile


def products(x: Any) -> Tile:
    if not isinstance(x, np.ndarray):
        return _of_sparse(x, multiply=True)
    return lambda rows, columns: (x[rows] @ x[columns].T).astype(float, copy=False)


def shared_abundance(x: Any) -> Tile:
    """The sum over species of the lesser abundance. Absent species cost no time."""
    if not isinstance(x, np.ndarray):
        return _of_sparse(x, multiply=False)

    def tile(rows: slice, columns: slice) -> Floats:
        out = np.zeros((rows.stop - rows.start, columns.stop - columns.start))
        for part in spans(x.shape[1], _COLUMNS_AT_ONCE):
            _shared(np.ascontiguousarray(x[rows, part]), x[columns, part].T.copy(), out)
        return out

    return tile


@vector_kernel
def _absolute(rows: Floats, columns: Floats, out: Floats) -> None:
    width = rows.shape[1]
    for i in range(len(rows)):
        total = out[i]
        for s in range(0, width - 3, 4):
            a, b, c, d = rows[i, s], rows[i, s + 1], rows[i, s + 2], rows[i, s + 3]
            e, f, g, h = columns[s], columns[s + 1], columns[s + 2], columns[s + 3]
            for j in range(len(total)):
                total[j] += (abs(e[j] - a) + abs(f[j] - b)) + (abs(g[j] - c) + abs(h[j] - d))
        for s in range(width - width % 4, width):
            a, e = rows[i, s], columns[s]
            for j in range(len(total)):
                total[j] += abs(e[j] - a)


def _less_twice(shared: Tile, totals: Floats) -> Tile:
    def tile(rows: slice, columns: slice) -> Floats:
        both = totals[rows, None] + totals[columns]
        rest = both - 2 * shared(rows, columns)
        return np.where(rest > 1e-13 * both, rest, 0)  # less is rounding between equal cases

    return tile


def manhattan(x: Any) -> Tile:
    if not isinstance(x, np.ndarray):  # which holds nothing below 0
        return _less_twice(shared_abundance(x), x.sum(axis=1))

    def tile(rows: slice, columns: slice) -> Floats:
        out = np.zeros((rows.stop - rows.start, columns.stop - columns.start))
        _absolute(x[rows], x[columns].T.copy(), out)
        return out

    return tile


@vector_kernel
def _from_products(rows: Floats, columns: Floats, norms: tuple[Floats, Floats], root: bool, out: Floats) -> None:
    row_norms, column_norms = norms
    for i in range(len(rows)):
        row, doubtful = out[i], 0
        for j in range(len(row)):
            row[j] = row_norms[i] + column_norms[j] - 2 * row[j]
            doubtful += row[j] < _CLOSE * row_norms[i]
        # Close points lose their digits in that difference, so measure them directly.
        for j in range(len(row) if doubtful else 0):
            if row[j] < _CLOSE * row_norms[i]:
                total = 0.0
                for s in range(rows.shape[1]):
                    total += (rows[i, s] - columns[j, s]) ** 2
                row[j] = total
        for j in range(len(row) if root else 0):
            row[j] = np.sqrt(row[j])


def _of_dense(x: Floats, root: bool) -> Tile:
    norms = np.einsum("ij,ij->i", x, x)

    def tile(rows: slice, columns: slice) -> Floats:
        out = x[rows] @ x[columns].T
        _from_products(x[rows], x[columns], (norms[rows], norms[columns]), root, out)
        return out

    return tile


def squared_euclidean(x: Any) -> Tile:
    return _of_dense(x, root=False) if isinstance(x, np.ndarray) else _less_twice(products(x), (x * x).sum(axis=1))


def euclidean(x: Any) -> Tile:
    if isinstance(x, np.ndarray):
        return _of_dense(x, root=True)
    squared = squared_euclidean(x)
    return lambda rows, columns: np.sqrt(squared(rows, columns))
