"""Branch and bound that proves how far weights can be from the best possible.

With w the m weights, T the scatter matrix and g the best between-strata sum of squares, f(w) = w'Tw - g(w).
To show f >= u on a sub-simplex, note that h(w) = sqrt(g(w) + u * sum(w)**2) is a norm, so it lies
below its linear interpolation between the corners. It is then enough that no mix of the corners,
each divided by its h, is shorter than 1 in the T-norm: one small convex QP.
"""

from dataclasses import dataclass

import numpy as np

from stratcore.compute import TINY, Floats, Ints, in_threads, spans
from stratcore.kernels import kernel
from stratcore.strata.descent import descend
from stratcore.strata.problem import Problem
from stratcore.strata.qp import minimize_on_simplex

_GAP_AIMED_AT = 5e-7  # half the gap that counts as proven, which leaves room for rounding
_SLACK = 1e-12  # rounding in a weight
# The work allowed, as counts and not by a clock, so that the result is the same on every machine.
_MOST_SPLITS, _SPLIT_CELLS = 200_000, 2e7  # a split costs the square of the number of criteria
_MOST_CORNERS, _CORNER_OBJECTS = 100_000, 2e8  # a corner costs a pass over the objects
_LEAST_ROUND = 256  # cells split at once, so that Python's share of a round stays small


@dataclass(frozen=True)
class Proof:
    weights: Floats
    lower_bound: float
    splits: int


@kernel
def _bound_cells(
    corners: Floats,
    images: Floats,
    between: Floats,
    upper: Floats,
    target: float,
    cells: Ints,
    bounds: Floats,
    edges: Ints,
) -> None:
    """Raise each cell's bound on f, and choose its edge to split: (end, end, cap crossed or -1)."""
    size, m = cells.shape[1], corners.shape[1]
    gram, work, free = np.empty((size, size)), np.empty((size + 2, size)), np.empty(size, np.int64)
    mix, zeros, ones, shrink = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    for a in range(size):
        zeros[a], ones[a] = 0.0, 2.0
    for c in range(len(cells)):
        cell = cells[c]
        edges[c, 0], edges[c, 1], edges[c, 2] = 0, size - 1, -1
        outside = False
        for j in range(m):
            low, high = 0, 0
            for a in range(size):
                low = a if corners[cell[a], j] < corners[cell[low], j] else low
                high = a if corners[cell[a], j] > corners[cell[high], j] else high
            if corners[cell[high], j] > upper[j] + _SLACK:
                outside |= corners[cell[low], j] >= upper[j] - _SLACK
                edges[c, 0], edges[c, 1], edges[c, 2] = low, high, j
        if outside:
            bounds[c] = np.inf
            continue

        most_between, nearest = 0.0, 0
        for a in range(size):
            shrink[a] = 1 / np.sqrt(between[cell[a]] + target)
            most_between = between[cell[a]] if between[cell[a]] > most_between else most_between
            for b in range(a + 1):
                product = 0.0
                for j in range(m):
                    product += corners[cell[a], j] * images[cell[b], j]
                gram[a, b] = gram[b, a] = product * shrink[a] * shrink[b]
            nearest = a if gram[a, a] < gram[nearest, nearest] else nearest
            mix[a] = 0.0
        mix[nearest] = 1.0
        minimize_on_simplex(gram, zeros, ones, mix, work, free)

        # The tangent plane at the QP's answer bounds it from below, however inexact that answer is.
        length, least_slope, worst = 0.0, np.inf, 0.0
        for a in range(size):
            slope = 0.0
            for b in range(size):
                slope += gram[a, b] * mix[b]
                error = mix[a] * mix[b] * (1 - gram[a, b] / np.sqrt(gram[a, a] * gram[b, b]))
                if b < a and error > worst and edges[c, 2] < 0:
                    worst, edges[c, 0], edges[c, 1] = error, b, a
            length += slope * mix[a]
            least_slope = slope if slope < least_slope else least_slope
        shortest = 2 * least_slope - length
        bound = target if shortest >= 1 else shortest * target - (1 - shortest) * most_between
        bounds[c] = bound if bound > bounds[c] else bounds[c]


class _Corners:
    """The weight vectors at which g is known. Neighbouring cells share them."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        m = len(problem.lower)
        self.weights, self.images = np.empty((0, m)), np.empty((0, m))
        self.between, self.total = np.empty(0), np.empty(0)
        self._by_edge: dict[int, int] = {}

    def add(self, weights: Floats) -> None:
        self.weights = np.vstack([self.weights, weights])
        self.images = np.vstack([self.images, weights @ self.problem.scatter])
        self.between = np.concatenate([self.between, self.problem.between(weights)])
        self.total = np.concatenate([self.total, self.problem.total(weights)])

    def on_edges(self, ends: Ints, cap: Ints) -> Ints:
        """The corner where each edge meets its cap, or else where it halves the angle."""
        ends = np.sort(ends, axis=1)
        packed = (ends[:, 0] << 36) | (ends[:, 1] << 10) | (cap + 1)  # one number for each edge and cap
        keys, first, inverse = np.unique(packed, return_index=True, return_inverse=True)
        known, offset = len(self.weights), len(self.weights) - len(self._by_edge)
        index = np.array([self._by_edge.setdefault(key, offset + len(self._by_edge)) for key in keys.tolist()])
        new = first[index >= known]
        if len(new):
            a, b, cap = ends[new, 0], ends[new, 1], cap[new]
            length_a, length_b = np.sqrt(np.abs(self.total[[a, b]])) + TINY
            share = length_a / (length_a + length_b)
            capped = cap >= 0
            at_a, at_b = self.weights[a[capped], cap[capped]], self.weights[b[capped], cap[capped]]
            share[capped] = (self.problem.upper[cap[capped]] - at_a) / (at_b - at_a)
            self.add(self.weights[a] + share[:, None] * (self.weights[b] - self.weights[a]))
        return index[inverse]

    def bound(self, cells: Ints, bounds: Floats, target: float) -> Ints:
        edges = np.empty((len(cells), 3), np.int64)
        known = self.weights, self.images, self.between, self.problem.upper, target
        in_threads(lambda s: _bound_cells(*known, cells[s], bounds[s], edges[s]), spans(len(cells), 1000))
        return edges


def prove(problem: Problem, weights: Floats, effort: float) -> Proof:
    """Improve on `weights` until none can be better by a millionth, or the work budget ends."""
    least = float(problem.objective(weights[None])[0])
    movable = problem.upper > problem.lower
    if movable.sum() < 2 or min(problem.upper.sum() - 1, 1 - problem.lower.sum()) < _SLACK:
        return Proof(weights, least, 0)
    if effort == 0:
        return Proof(weights, 0.0, 0)
    most_splits = effort * min(_MOST_SPLITS, _SPLIT_CELLS / len(weights) ** 2)
    most_corners = effort * min(_MOST_CORNERS, _CORNER_OBJECTS / problem.size)

    corners = _Corners(problem)
    corners.add(problem.lower + (1 - problem.lower.sum()) * np.eye(len(weights))[movable])
    fresh, inherited = np.arange(movable.sum())[None], np.zeros(1)
    cells, bounds, edges = fresh[:0], inherited[:0], np.empty((0, 3), np.int64)
    splits = checked = 0
    while True:
        values = (corners.total - corners.between)[checked:]
        values[(corners.weights[checked:] > problem.upper + _SLACK).any(axis=1)] = np.inf
        if len(values) and values.min() < least * (1 - 1e-10):
            found, reached = descend(problem, problem.feasible(corners.weights[[checked + values.argmin()]]))
            weights, least = found[0], min(float(reached[0]), float(values.min()))
        checked = len(corners.weights)
        target = least * (1 - _GAP_AIMED_AT)
        if least <= 1e-13 * problem.total(weights[None])[0] or target <= 0:
            return Proof(weights, 0.0, splits)

        edges = np.vstack([edges, corners.bound(fresh, inherited, target)])
        cells, bounds = np.vstack([cells, fresh]), np.concatenate([bounds, inherited])
        still_open = np.flatnonzero(bounds < target)
        room = int(min(most_splits - splits, 4 * (most_corners - checked)))
        if not len(still_open) or room <= 0:
            return Proof(weights, float(bounds.min(initial=target)), splits)

        still_open = still_open[np.argsort(bounds[still_open], kind="stable")]
        chosen, waiting = np.split(still_open, [min(room, max(_LEAST_ROUND, len(still_open) // 2))])
        rows, edge = np.arange(len(chosen)), edges[chosen]
        halves = np.stack([cells[chosen], cells[chosen]])
        middles = corners.on_edges(np.take_along_axis(cells[chosen], edge[:, :2], axis=1), edge[:, 2])
        halves[0, rows, edge[:, 0]] = halves[1, rows, edge[:, 1]] = middles
        fresh, inherited = halves.reshape(-1, cells.shape[1]), np.tile(bounds[chosen], 2)
        cells, bounds, edges = cells[waiting], bounds[waiting], edges[waiting]
        splits += len(chosen)
