"""Non-dominated layers, merged into strata."""

import numpy as np

from stratcore.compute import Floats, Ints, in_threads, spans
from stratcore.kernels import vector_kernel
from stratcore.strata.method import METHODS, Method
from stratcore.strata.model import StrataModel

_PAIRS_AT_ONCE = 2_000_000  # in one kernel call, which cannot be interrupted


@vector_kernel
def _distance_sum(columns: Floats, first: int, middle: int, second: int, end: int) -> float:
    """The sum of distances from objects first..middle to objects second..end."""
    squares, total = np.empty(end - second), 0.0
    for i in range(first, middle):
        for h in range(len(squares)):
            squares[h] = 0.0
        for j in range(len(columns)):
            others, own = columns[j, second:end], columns[j, i]
            for h in range(len(squares)):
                squares[h] += (others[h] - own) ** 2
        for h in range(len(squares)):
            total += np.sqrt(squares[h])
    return total


def _layers(normalized: Floats) -> Ints:
    """1 for objects that none dominates, 2 for those that only these dominate, and so on."""
    import moocore

    if len(normalized) == 1:
        return np.unique(-normalized[0], return_inverse=True)[1] + 1
    distinct, copy_of = np.unique(normalized.T, axis=0, return_inverse=True)
    ranks = moocore.pareto_rank(distinct, maximise=True)[copy_of.ravel()]
    return (ranks - ranks.min() + 1).astype(np.int64)


def _scores(normalized: Floats, reference: Floats, _: object) -> Floats:
    """Minus the layer that each object would fall in, were it added alone to the reference."""
    known = _layers(reference)
    if np.array_equal(normalized, reference):
        return -known.astype(float)

    def layer_of(point: Floats) -> int:
        dominating = (reference >= point).all(axis=0) & (reference > point).any(axis=0)
        return known[dominating].max(initial=0) + 1

    return -np.array([layer_of(point[:, None]) for point in normalized.T], float)


def _merged_boundaries(model: StrataModel, scores: Floats) -> Floats:
    """Merge the nearest neighbouring layers until the model's number of strata remain."""
    normalized, layer = model.normalized(), (-scores).astype(np.int64)
    order = np.argsort(layer, kind="stable")
    columns, layer = np.ascontiguousarray(normalized[:, order]), layer[order]
    edges = [0, *(np.flatnonzero(np.diff(layer)) + 1).tolist(), len(layer)]

    def distance_sum(first: int, middle: int, second: int, end: int) -> float:
        rows = spans(middle - first, _PAIRS_AT_ONCE // (end - second))
        return sum(in_threads(lambda s: _distance_sum(columns, first + s.start, first + s.stop, second, end), rows))

    # Sums between neighbours only ever grow by new pairs, so no pair is visited twice.
    sums = np.array([distance_sum(a, b, b, c) for a, b, c in zip(edges, edges[1:], edges[2:], strict=False)])
    sizes = np.diff(edges).astype(float)
    while len(sizes) > model.n_strata:
        k = int(np.argmin(sums / (sizes[:-1] * sizes[1:])))
        if k > 0:
            sums[k - 1] += distance_sum(edges[k - 1], edges[k], edges[k + 1], edges[k + 2])
        if k + 1 < len(sums):
            sums[k + 1] += distance_sum(edges[k], edges[k + 1], edges[k + 2], edges[k + 3])
        sizes[k] += sizes[k + 1]
        sums, sizes = np.delete(sums, k), np.delete(sizes, k + 1)
        del edges[k + 1]
    return 0.5 - layer[edges[1:-1]].astype(float)


METHODS.add(
    Method(
        "pareto",
        "its non-dominated layer, and neighbouring layers were merged by their mean distance (Pareto)",
        score=_scores,
        cut=_merged_boundaries,
        most_objects=300_000,
        most_bootstrapped=2_000,
        why_fewer_strata="there are no more non-dominated layers",
    )
)
