"""Each object's score under the weights that suit it best."""

import numpy as np

from stratcore.compute import Floats, in_threads, spans
from stratcore.kernels import kernel
from stratcore.strata.method import METHODS, Method

_TOLERANCE = 1e-10  # of a pivot, on criteria scaled to at most 1
_OBJECTS_AT_ONCE = 2_000  # in one kernel call, which cannot be interrupted


@kernel
def _best_scores(hull: Floats, objects: Floats, enough: float, scores: Floats, weights: Floats) -> int:
    """Maximise x.w over w >= 0 with hull.w <= 1 for each object x, by the simplex method.

    Stops at the first score above `enough`, and returns its index with its `weights`.
    """
    m, size = hull.shape
    table = np.empty((m + 1, size + 1))  # a row for each non-basic variable, then the basic values
    basic, resting = np.empty(size, np.int64), np.empty(m, np.int64)
    for i in range(len(objects)):
        for j in range(m):
            for h in range(size):
                table[j, h] = hull[j, h]
            table[j, size], resting[j] = -objects[i, j], j
        for h in range(size):
            table[m, h], basic[h] = 1.0, m + h
        table[m, size] = 0.0
        for pivots in range(100_000):
            stalling = pivots > 10 * m  # Bland's rule then prevents cycles
            entering = -1
            for j in range(m):
                if table[j, size] < -_TOLERANCE and (
                    entering < 0
                    or (resting[j] < resting[entering] if stalling else table[j, size] < table[entering, size])
                ):
                    entering = j
            if entering < 0:
                break
            column, leaving, least = table[entering], -1, np.inf
            for h in range(size):
                if column[h] > _TOLERANCE:
                    ratio = table[m, h] / column[h] if table[m, h] > 0 else 0.0
                    if ratio < least or (ratio == least and basic[h] < basic[leaving]):
                        leaving, least = h, ratio
            if leaving < 0:
                break
            pivot = column[leaving]
            for j in range(m + 1):
                if j != entering:
                    row, factor = table[j], table[j, leaving] / pivot
                    for h in range(size + 1):
                        row[h] -= factor * column[h]
                    row[leaving] = factor
            for h in range(size + 1):
                column[h] /= -pivot
            column[leaving] = 1 / pivot
            basic[leaving], resting[entering] = resting[entering], basic[leaving]
        scores[i] = table[m, size]
        if scores[i] > enough:
            for j in range(m):
                weights[j] = 0.0
            for h in range(size):
                if basic[h] < m:
                    weights[basic[h]] = table[m, h]
            return i
    return len(objects)


def _upper_hull(objects: Floats) -> Floats:
    """The objects that can bind, by Clarkson's method: grow the hull when an object lies outside it."""
    members = list(dict.fromkeys(objects.argmax(axis=0)))
    waiting = objects[np.argsort(-objects.sum(axis=1), kind="stable")]
    scores, weights = np.empty(_OBJECTS_AT_ONCE), np.empty(objects.shape[1])
    while len(waiting):
        batch = waiting[: len(scores)]
        inside = _best_scores(objects[members].T.copy(), batch, 1 + 1e-9, scores, weights)
        if inside < len(batch):
            farthest = (objects @ weights).argmax()
            if farthest in members:
                inside += 1
            else:
                members.append(farthest)
        waiting = waiting[inside:]
    return objects[members].T.copy()


def _scores(normalized: Floats, reference: Floats, _: object) -> Floats:
    """The largest x.w for each object, while no reference object scores above 1."""
    tops = reference.max(axis=1, keepdims=True)
    useful = tops[:, 0] > 0
    hull = _upper_hull((reference[useful] / tops[useful]).T.copy())
    objects, scores = (normalized[useful] / tops[useful]).T.copy(), np.empty(normalized.shape[1])
    parts = spans(len(objects), _OBJECTS_AT_ONCE)
    in_threads(lambda part: _best_scores(hull, objects[part], np.inf, scores[part], np.empty(len(hull))), parts)
    return scores


_ABOUT = "a weighted sum, under the weights that suit it best (Ramanathan)"
METHODS.add(Method("ramanathan", _ABOUT, score=_scores, scaling="range", most_bootstrapped=2_000))
