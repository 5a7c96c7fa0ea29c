"""Non-dominated layers, merged into strata."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from stratcore.compute import Floats, Ints, in_threads, spans
from stratcore.kernels import vector_kernel
from stratcore.strata.dominance import Layers
from stratcore.strata.method import METHODS, Method
from stratcore.strata.model import StrataModel

_PAIRS_AT_ONCE = 2_000_000  # in one kernel call, which cannot be interrupted
_CELLS = 256
_FEWEST_BOUNDED = 4 * _CELLS  # objects: for fewer, bounds save too little
_ROUNDING = 1e-9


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


@vector_kernel
def _add_to_cells(points: Floats, cell: Ints, sizes: Floats, spreads: Floats, centres: Floats) -> None:
    for i in range(len(points)):
        sizes[cell[i]] += 1
        for j in range(points.shape[1]):  # Welford's update
            step = points[i, j] - centres[j, cell[i]]
            centres[j, cell[i]] += step / sizes[cell[i]]
            spreads[cell[i]] += step * (points[i, j] - centres[j, cell[i]])


@vector_kernel
def _bounds(points: Floats, sizes: Floats, spreads: Floats, centres: Floats) -> tuple[float, float]:
    """A cell's mean distance to a point lies between its centre's and the root of its mean squared distance."""
    squares, low, high = np.empty(_CELLS), 0.0, 0.0
    for point in points:
        for c in range(_CELLS):
            squares[c] = 0.0
        for j in range(len(point)):
            for c in range(_CELLS):
                squares[c] += (centres[j, c] - point[j]) ** 2
        for c in range(_CELLS):
            low += sizes[c] * np.sqrt(squares[c])
            high += np.sqrt(sizes[c] * (sizes[c] * squares[c] + spreads[c]))
    return low, high


class _Gaps:
    """The sum of distances across each boundary between layers, known only as closely as a merge needs it."""

    def __init__(self, columns: Floats, count: int) -> None:
        self.columns, self.rows = columns, columns.T.copy()
        self.known, self.doubt = np.zeros(count), np.zeros((count, 2))
        self.waiting: list[list[Callable[[], float]]] = [[] for _ in range(count)]
        self.summaries: dict[tuple[int, int], Floats] = {}

    @cached_property
    def _cells(self) -> Ints:
        from scipy.spatial import KDTree

        cells = np.empty(count := len(self.rows), np.int64)
        cells[KDTree(self.rows, count // _CELLS, compact_nodes=False).indices] = np.arange(count) * _CELLS // count
        return cells

    def _by_cell(self, group: slice) -> tuple[Floats, Floats, Floats]:
        """Sizes, spreads and centres. A group grows out of an earlier one, so only the rest is added."""
        within = [key for key in self.summaries if group.start <= key[0] and key[1] <= group.stop]
        start, stop = max(within, key=lambda key: key[1] - key[0], default=(group.start, group.start))
        own = self.summaries.pop((start, stop)) if within else np.zeros((2 + len(self.columns), _CELLS))
        for rest in (slice(group.start, start), slice(stop, group.stop)):
            _add_to_cells(self.rows[rest], self._cells[rest], own[0], own[1], own[2:])
        self.summaries[group.start, group.stop] = own
        return own[0], own[1], own[2:]

    def _exact(self, few: slice, many: slice) -> float:
        def part(own: slice) -> float:
            return _distance_sum(self.columns, few.start + own.start, few.start + own.stop, many.start, many.stop)

        return sum(in_threads(part, spans(few.stop - few.start, _PAIRS_AT_ONCE // (many.stop - many.start))))

    def add(self, gap: int, *sides: slice) -> None:
        few, many = sorted(sides, key=lambda side: side.stop - side.start)
        if many.stop - many.start < _FEWEST_BOUNDED:
            self.known[gap] += self._exact(few, many)
        else:
            low, high = _bounds(self.rows[few], *self._by_cell(many))
            self.doubt[gap] += low * (1 - _ROUNDING), high * (1 + _ROUNDING)
            self.waiting[gap].append(partial(self._exact, few, many))

    def least(self, gaps: Ints, pairs: Floats) -> int:
        """Which of them has the least mean over its `pairs`."""
        while True:
            low, high = (self.known[gaps] + self.doubt[gaps].T) / pairs
            best = int(high.argmin())
            doubts = (high - low) * (rivals := low <= high[best])
            if rivals.sum() == 1 or not doubts.any():
                return best
            gap = gaps[doubts.argmax()]
            self.known[gap] += sum(exact() for exact in self.waiting[gap])
            self.doubt[gap], self.waiting[gap] = 0, []


def _scores(normalized: Floats, reference: Floats, _: object) -> Floats:
    layers = Layers(reference)
    return -(layers.of_members if np.array_equal(normalized, reference) else layers.of(normalized)).astype(float)


def _merged_boundaries(model: StrataModel, scores: Floats) -> Floats:
    """Merge the nearest neighbouring layers until the model's number of strata remain."""
    order = np.argsort(-scores, kind="stable")
    layer = -scores[order]
    edges = [0, *(np.flatnonzero(np.diff(layer)) + 1).tolist(), len(layer)]
    sizes, left = np.diff(edges).astype(float), np.arange(len(edges) - 2)
    gaps = _Gaps(np.ascontiguousarray(model.normalized()[:, order]), len(left))

    def add(k: int, first: int, second: int) -> None:
        gaps.add(left[k], slice(*edges[first : first + 2]), slice(*edges[second : second + 2]))

    for k in range(len(left) if len(sizes) > model.n_strata else 0):
        add(k, k, k + 1)
    # Sums between neighbours only ever grow by new pairs, so no pair is visited twice.
    while len(sizes) > model.n_strata:
        k = gaps.least(left, sizes[:-1] * sizes[1:])
        if k > 0:
            add(k - 1, k - 1, k + 1)
        if k + 1 < len(left):
            add(k + 1, k, k + 2)
        sizes[k] += sizes[k + 1]
        left, sizes = np.delete(left, k), np.delete(sizes, k + 1)
        del edges[k + 1]
    return 0.5 - layer[edges[1:-1]]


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
