"""Tiles of the sums that most measures are made of. x has a row for each case, and s counts its columns."""

import numpy as np

from stratcore.compute import Floats
from stratcore.dissimilarities.measure import Tile
from stratcore.kernels import vector_kernel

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


def shared_abundance(x: Floats) -> Tile:
    """The sum over species of the lesser abundance. Absent species cost no time."""

    def tile(rows: slice, columns: slice) -> Floats:
        out = np.zeros((rows.stop - rows.start, columns.stop - columns.start))
        _shared(x[rows], x[columns].T.copy(), out)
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


def manhattan(x: Floats) -> Tile:
    def tile(rows: slice, columns: slice) -> Floats:
        out = np.zeros((rows.stop - rows.start, columns.stop - columns.start))
        _absolute(x[rows], x[columns].T.copy(), out)
        return out

    return tile


@vector_kernel
def _from_products(rows: Floats, columns: Floats, row_norms: Floats, column_norms: Floats, out: Floats) -> None:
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


def squared_euclidean(x: Floats) -> Tile:
    norms = np.einsum("ij,ij->i", x, x)

    def tile(rows: slice, columns: slice) -> Floats:
        out = x[rows] @ x[columns].T
        _from_products(x[rows], x[columns], norms[rows], norms[columns], out)
        return out

    return tile


def euclidean(x: Floats) -> Tile:
    squared = squared_euclidean(x)
    return lambda rows, columns: np.sqrt(squared(rows, columns))
