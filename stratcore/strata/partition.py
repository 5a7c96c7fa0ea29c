"""Exact k-means on a line, by dynamic programming over the sorted scores."""

import numpy as np

from stratcore.compute import Floats, Ints, in_threads, spans, thread_count
from stratcore.kernels import kernel

_CELLS_AT_ONCE = 500_000  # scores in a batch, which then stay in the processor's cache
_THREADED_CELLS = 40_000  # fewer are done before a thread has started
TIED = 1e-9  # of the scores' range
_BRACKETED = 200  # with more distinct scores, narrowing the cuts first saves time


@kernel
def _bracket(values: Floats, counts: np.ndarray, sums: Floats, cuts: Ints, direction: int) -> None:
    """Move extreme cuts towards the optimal ones, never past them.

    Lloyd's step keeps the order of two sets of cuts and leaves the optimal set where it is.
    """
    strata = len(cuts) - 1
    for _ in range(200):
        moved = False
        for step in range(1, strata):
            k = strata - step if direction > 0 else step
            a, b, c = cuts[k - 1], cuts[k], cuts[k + 1]
            below = (sums[b] - sums[a]) / (counts[b] - counts[a])
            above = (sums[c] - sums[b]) / (counts[c] - counts[b])
            middle = (below + above) / 2
            low, high = a + 1, c - 1
            while low < high:
                probe = (low + high) // 2
                if values[probe] < middle:
                    low = probe + 1
                else:
                    high = probe
            low -= direction  # one short, for rounding
            if (low - b) * direction > 0:
                cuts[k] = low
                moved = True
        if not moved:
            return


@kernel
def _cut_rows(scores: Floats, boundaries: Floats, between: Floats) -> None:
    """Cut each sorted, centred row, overwriting it. Unused boundaries keep their -inf."""
    n, wanted = scores.shape[1], boundaries.shape[1] + 1
    counts, sums = np.empty(n + 1, np.int32), np.empty(n + 1)
    best, start = np.empty((2, 0)), np.empty((wanted + 1, 0), np.int32)
    lowest, highest = np.empty(wanted + 1, np.int64), np.empty(wanted + 1, np.int64)
    for row in range(len(scores)):
        values = scores[row]
        distinct, total, last = 0, 0.0, -np.inf
        counts[0], sums[0] = 0, 0.0
        for i in range(n):
            value = values[i]
            distinct += value != last
            last = value
            total += value
            values[distinct - 1], counts[distinct], sums[distinct] = value, i + 1, total
        strata = wanted if wanted < distinct else distinct
        for k in range(strata + 1):
            lowest[k], highest[k] = k, distinct - strata + k
        lowest[strata], highest[0] = distinct, 0
        if distinct > _BRACKETED:
            for direction in range(-1, 2, 2):
                _bracket(values, counts, sums, (lowest if direction > 0 else highest)[: strata + 1], direction)
        # The tables hold only the ends that each stratum can have, counted from its lowest.
        for k in range(strata + 1):
            if highest[k] - lowest[k] >= best.shape[1]:
                width = highest[k] - lowest[k] + 1
                best, start = np.empty((2, width)), np.empty((wanted + 1, width), np.int32)
        best[0, 0] = 0.0
        for k in range(1, strata + 1):
            # The best start of stratum k rises with its end, so halving strides narrow each search.
            previous, starts, ends = best[(k - 1) % 2], start[k], highest[k] - lowest[k] + 1
            stride = 1
            while 2 * stride <= ends:
                stride *= 2
            while stride:
                for place in range(stride - 1, ends, 2 * stride):
                    end = lowest[k] + place
                    low = starts[place - stride] if place >= stride else lowest[k - 1]
                    high = starts[place + stride] if place + stride < ends else highest[k - 1]
                    top, at = -1.0, low
                    for begin in range(low, high + 1 if high < end else end):
                        part = sums[end] - sums[begin]
                        gain = previous[begin - lowest[k - 1]] + part * part / (counts[end] - counts[begin])
                        if gain > top:
                            top, at = gain, begin
                    best[k % 2, place], starts[place] = top, at
                stride //= 2
        between[row] = best[strata % 2, 0]
        end, above = distinct, 0.0
        for k in range(strata, 0, -1):
            begin = start[k, end - lowest[k]]
            centre = (sums[end] - sums[begin]) / (counts[end] - counts[begin])
            if k < strata:
                boundaries[row, strata - 1 - k] = (centre + above) / 2
            end, above = begin, centre


def cut_scores(scores: Floats, n_strata: int) -> tuple[Floats, Floats]:
    """Falling boundaries and the between-strata sum of squares, for each row of centred scores. Overwrites them."""
    boundaries, between = np.full((len(scores), n_strata - 1), -np.inf), np.empty(len(scores))
    scores.sort(axis=1)
    _cut_rows(scores, boundaries, between)
    return boundaries, between


def weight_batches(weights: Floats, n_objects: int) -> tuple[list[Floats], bool]:
    """Batches of weight vectors whose scores are small in memory, and whether threads would pay."""
    threaded = len(weights) * n_objects > _THREADED_CELLS
    size = min(_CELLS_AT_ONCE // n_objects, -(-len(weights) // (thread_count() if threaded else 1)))
    return [weights[span] for span in spans(len(weights), size)], threaded


def between_strata(columns: Floats, weights: Floats, n_strata: int) -> Floats:
    """The best between-strata sum of squares under each row of `weights`. `columns` are centred."""
    batches, threaded = weight_batches(weights, columns.shape[1])
    return np.concatenate(in_threads(lambda w: cut_scores(w @ columns, n_strata)[1], batches, threaded))


def best_boundaries(scores: Floats, n_strata: int) -> Floats:
    """The least score of each stratum but the last. Too few distinct scores give fewer strata."""
    mean = scores.mean()
    boundaries = cut_scores((scores - mean)[None], n_strata)[0][0]
    return boundaries[np.isfinite(boundaries)] + mean


def boundaries_below(scores: Floats, amounts: Floats | Ints, sizes: Floats | None = None) -> Floats | None:
    """Midway between scores, with as near to each of `amounts` above it as ties allow. None if all scores tie.

    The amounts count objects, or else their `sizes`.
    """
    order = None if sizes is None else np.argsort(-scores)
    falling = -np.sort(-scores) if order is None else scores[order]
    gaps = np.flatnonzero(-np.diff(falling) > TIED * (falling[0] - falling[-1]))
    if not len(gaps):
        return None
    above = gaps + 1 if sizes is None else np.cumsum(sizes[order])[gaps]
    halfway = (above[:-1] + above[1:]) / 2 * (1 + TIED)  # of two that are equally near, the smaller
    nearest = gaps[np.searchsorted(halfway, amounts)]
    return (falling[nearest] + falling[nearest + 1]) / 2


def strata_of(scores: Floats, boundaries: Floats) -> Ints:
    """Stratum 1 holds the scores at or above the first boundary."""
    return np.searchsorted(-boundaries, -scores, side="left") + 1


def within_strata(scores: Floats, strata: Ints) -> float:
    """The criterion f: squared distances from scores to their stratum's centre."""
    centres = np.bincount(strata, scores) / np.maximum(np.bincount(strata), 1)
    return float(np.square(scores - centres[strata]).sum())
