"""Measures for numeric series."""

import numpy as np

from stratcore.compute import Floats, Ints
from stratcore.dissimilarities.measure import MEASURES, Checked, Measure, Tile
from stratcore.dissimilarities.measures.sequences import LANES
from stratcore.dissimilarities.vectors import squared_euclidean
from stratcore.errors import InputError, listed
from stratcore.kernels import vector_kernel

_FAR = 1e300  # infinity, for a kernel that must see only finite numbers


@vector_kernel
def _warp(rows: Floats, row_lengths: Ints, columns: Floats, column_lengths: Ints, window: int, out: Floats) -> None:
    width = columns.shape[1]
    others, table = np.zeros(width * LANES), np.empty((2, (width + 1) * LANES))
    for first in range(0, len(columns), LANES):
        lanes = min(LANES, len(columns) - first)
        for lane in range(lanes):
            for t in range(width):
                others[t * LANES + lane] = columns[first + lane, t]
        for i in range(len(rows)):
            for cell in range(table.shape[1]):
                table[0, cell], table[1, cell] = 0.0 if cell < LANES else _FAR, _FAR
            for t in range(row_lengths[i]):
                above, current, value = table[t % 2], table[(t + 1) % 2], rows[i, t]
                begin, end = max(0, t - window), min(width, t + window + 1)
                for lane in range(LANES):
                    current[begin * LANES + lane] = _FAR
                for cell in range(np.uint64(begin * LANES), np.uint64(end * LANES)):
                    ahead = cell + np.uint64(LANES)
                    best, up, left = above[cell], above[ahead], current[cell]
                    best = up if up < best else best
                    current[ahead] = (left if left < best else best) + (value - others[cell]) ** 2
            for lane in range(lanes):
                out[i, first + lane] = np.sqrt(table[row_lengths[i] % 2, column_lengths[first + lane] * LANES + lane])


def _warping(response: Checked) -> Tile:
    """The root of the least sum of squared gaps along a warping path. Missing values are skipped."""
    x, ids, window = response.values, response.ids, response.options.window
    lengths = (~np.isnan(x)).sum(axis=1)
    if not lengths.all():
        raise InputError(f"The series {listed(ids[lengths == 0])} have no values. Remove them.")
    if 0 < window < np.ptp(lengths):
        raise InputError(f"Series lengths differ by {np.ptp(lengths)}, so --window must be at least that.")
    packed = np.nan_to_num(np.take_along_axis(x, np.argsort(np.isnan(x), axis=1, kind="stable"), axis=1))

    def tile(rows: slice, columns: slice) -> Floats:
        out = np.empty((rows.stop - rows.start, columns.stop - columns.start))
        _warp(packed[rows], lengths[rows], packed[columns], lengths[columns], window or x.shape[1], out)
        return out

    return tile


def _correlation(response: Checked) -> Tile:
    """One less Pearson's correlation."""
    x, ids = response.values, response.ids
    if (flat := np.ptp(x, axis=1) == 0).any():
        raise InputError(f"The series {listed(ids[flat])} never change, so they have no correlation. Use dtw.")
    centred = x - x.mean(axis=1, keepdims=True)
    return squared_euclidean(centred / (np.sqrt(2) * np.linalg.norm(centred, axis=1, keepdims=True)))


_WARPING = "dynamic time warping distances"
MEASURES.add(Measure("dtw", _WARPING, "series", _warping, options=("transform", "window"), allows_missing=True))
MEASURES.add(Measure("correlation", "one less Pearson's correlations", "series", _correlation))
