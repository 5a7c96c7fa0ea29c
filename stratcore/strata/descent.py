"""Local search for the weights that minimize f, the sum of squares within strata, of m criteria and n objects."""

import numpy as np

from stratcore.compute import Floats, in_threads
from stratcore.kernels import vector_kernel
from stratcore.strata.partition import cut_scores, weight_batches
from stratcore.strata.problem import Problem
from stratcore.strata.qp import minimize_on_simplex

SIFTING_OBJECTS = 3_000  # enough to tell good starts from poor ones
SAME_WEIGHTS = 0.02  # vectors this close in every weight lead to one minimum
_MOST_STEPS = 300  # a guard against cycles; descents end long before
_MOST_DRAWN_STARTS = 60
_EXACT, _ROUGH = 1e-13, 1e-6  # the relative gains at which a descent stops, on all objects and on a sample
_LARGE = 200_000  # objects, past which a sample's best two starts are enough


@vector_kernel
def _weight_steps(
    columns: Floats, scatter: Floats, lower: Floats, upper: Floats, scores: Floats, boundaries: Floats, weights: Floats
) -> None:
    """Replace each row of `weights` by the best one for the strata that its scores make."""
    m, n = columns.shape
    strata = boundaries.shape[1] + 1
    within, work, free = np.empty((m, m)), np.empty((m + 2, m)), np.empty(m, np.int64)
    sums = np.empty(m)
    for row in range(len(weights)):
        score = scores[row]
        for a in range(m):
            for b in range(m):
                within[a, b] = scatter[a, b]
        for k in range(strata):
            top = boundaries[row, k - 1] if k else np.inf
            bottom = boundaries[row, k] if k < strata - 1 else -np.inf
            count = 0
            for i in range(n):
                count += (score[i] >= bottom) & (score[i] < top)
            if count == 0:
                continue
            for a in range(m):
                column, total = columns[a], 0.0
                for i in range(n):
                    total += column[i] * ((score[i] >= bottom) & (score[i] < top))
                sums[a] = total
            for a in range(m):
                for b in range(m):
                    within[a, b] -= sums[a] * sums[b] / count
        minimize_on_simplex(within, lower, upper, weights[row], work, free)


def descend(problem: Problem, starts: Floats, tolerance: float = _EXACT) -> tuple[Floats, Floats]:
    """Alternate exact partitions and exact weights from each start. Returns weights and their f."""

    def run(batch: Floats) -> tuple[Floats, Floats]:
        weights, values = batch.copy(), np.full(len(batch), np.inf)
        active, trial = np.arange(len(batch)), batch.copy()
        for _ in range(_MOST_STEPS):
            scores = trial @ problem.columns
            boundaries, between = cut_scores(scores.copy(), problem.n_strata)
            reached = problem.total(trial) - between
            better = reached < values[active] - tolerance * np.abs(reached) - 1e-14 * between
            weights[active[better]], values[active[better]] = trial[better], reached[better]
            if not better.any():
                break
            _weight_steps(problem.columns, problem.scatter, problem.lower, problem.upper, scores, boundaries, trial)
            active, trial = active[better], trial[better]
        return weights, values

    found = in_threads(run, *weight_batches(starts, problem.size))
    return np.vstack([weights for weights, _ in found]), np.concatenate([values for _, values in found])


def distinct_best(weights: Floats, values: Floats, most: int) -> Floats:
    """The best rows that are not close to a better one."""
    kept: list[Floats] = []
    for row in weights[np.argsort(values, kind="stable")]:
        if len(kept) < most and all(np.abs(row - other).max() > SAME_WEIGHTS for other in kept):
            kept.append(row)
    return np.array(kept)


def local_minima(problem: Problem) -> Floats:
    """A few good weight vectors, best first."""
    sample = problem.thinned(SIFTING_OBJECTS)
    starts = problem.starts(drawn=min(4 * len(problem.lower), _MOST_DRAWN_STARTS))
    found = descend(sample, starts, tolerance=_EXACT if sample is problem else _ROUGH)
    if sample is not problem:
        found = descend(problem, distinct_best(*found, most=4 if problem.size < _LARGE else 2))
    return distinct_best(*found, most=4)
