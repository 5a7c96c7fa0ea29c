"""The ordinal logit P(grade <= k) = logistic(slopes.x - threshold k), with slopes in the ratios that bounds allow."""

import numpy as np

from stratcore.compute import TINY, Floats, Ints
from stratcore.strata.problem import Problem

_PRIOR_SPREAD = 1.0  # of a slope about the mean slope, in log-odds for each standard deviation of a criterion
_PRIOR_STEEPNESS = 30.0  # of the slopes' sum: it only keeps them finite where the grades separate perfectly
_LEAST = 1e-3  # of the slopes' sum, and between two thresholds
_SETTLED = 1e-4  # of the log-likelihood: Newton's next step would gain about the square of this
_MOST_STEPS = 100


class _Posterior:
    """An example's chance is that of passing its own threshold, times that of failing the one above, times a term in
    the distance between the two. So the cost is a binary logit's, plus those terms and the prior."""

    def __init__(self, x: Floats, level: Ints, equal: Floats) -> None:
        count, sizes = len(x), np.bincount(level)
        passes, fails = np.flatnonzero(level < len(sizes) - 1), np.flatnonzero(level > 0)
        sides = np.repeat([1.0, -1.0], [len(passes), len(fails)])
        on_thresholds = np.append(level[passes], level[fails] - 1) == np.arange(len(sizes) - 1)[:, None]
        self.design = np.vstack([x.take(np.append(passes, fails), axis=1) * sides, on_thresholds * -sides])
        unit = np.eye(len(self.design))
        self.widths, self.between = unit[count:-1] - unit[count + 1 :], sizes[1:-1]
        excess, total = unit[:count] - np.outer(equal, unit[:count].sum(axis=0)), unit[:count].sum(axis=0)
        self.precision = excess.T @ excess / _PRIOR_SPREAD**2 + np.outer(total, total) / _PRIOR_STEEPNESS**2

    def at(self, parameters: Floats) -> tuple[float, Floats, Floats]:
        """Minus its log, with the gradient and the Hessian."""
        margins, widths, pull = parameters @ self.design, self.widths @ parameters, self.precision @ parameters
        odds = np.exp(-np.abs(margins))
        likelier, inside = 1 / (1 + odds), -np.expm1(-widths)
        cost = -np.log(likelier).sum() - np.minimum(margins, 0).sum() - self.between @ np.log(inside)
        unlikelier, ratio = odds * likelier, self.between * (1 - inside) / inside
        gradient = pull - self.design @ np.where(margins > 0, unlikelier, likelier) - ratio @ self.widths
        hessian = (self.design * (unlikelier * likelier)) @ self.design.T + self.widths.T * (
            ratio / inside
        ) @ self.widths
        return cost + pull @ parameters / 2, gradient, hessian + self.precision


def _step(gradient: Floats, hessian: Floats, rows: Floats, least: Floats) -> Floats:
    """Newton's, or else the best with rows @ step >= least, by Lawson and Hanson's least-distance programme."""
    from scipy.optimize import nnls

    root = np.linalg.inv(np.linalg.cholesky(hessian + 1e-10 * np.eye(len(gradient)))).T
    free = -root @ (gradient @ root)
    if ((lack := least - rows @ free) <= 0).all():
        return free
    system, target = np.vstack([(rows @ root).T, lack]), np.eye(len(free) + 1)[-1]
    residual = system @ nnls(system, target, maxiter=100 * len(rows))[0] - target
    return free - root @ residual[:-1] / residual[-1]


def _mode(posterior: _Posterior, start: Floats, rows: Floats, least: Floats) -> tuple[Floats, float]:
    """The cost is convex, and each step stays within the limits."""
    parameters, (cost, gradient, hessian) = start, posterior.at(start)
    for _ in range(_MOST_STEPS):
        step = _step(gradient, hessian, rows, least - rows @ parameters)
        if (gain := -gradient @ step) < _SETTLED:
            return parameters + step, float(cost - gain + step @ hessian @ step / 2)
        while (trial := posterior.at(parameters + step))[0] > cost + gradient @ step / 10 and gain > _SETTLED**2:
            step, gain = step / 2, gain / 2
        parameters, (cost, gradient, hessian) = parameters + step, trial
    return parameters, cost


def learned_weights(problem: Problem, grades: Ints) -> Floats:
    """The slopes' ratios, shrunk to equal where they explain little."""
    equal, known = problem.most_equal(), np.flatnonzero(grades)
    present = np.bincount(grades[known]) > 0
    if present.sum() < 2:
        return equal
    x = problem.columns.take(known, axis=1) / np.sqrt(np.diag(problem.scatter).mean() / problem.size)
    level, count = (np.cumsum(present) - 1)[grades[known]], len(equal)
    posterior, sizes = _Posterior(x, level, equal), np.bincount(level)

    # Each weight is within its bounds, the slopes are not all 0, and the thresholds fall.
    slopes = np.eye(count, len(posterior.design))
    total, capped = slopes.sum(axis=0), problem.upper < 1
    bounds = np.vstack([slopes - np.outer(problem.lower, total), (np.outer(problem.upper, total) - slopes)[capped]])
    rows = np.vstack([bounds, total, posterior.widths])
    better = np.cumsum(sizes)[:-1] / len(level)
    start = np.append(equal, (equal @ x).mean() - np.log(better / (1 - better)))
    # Bounds that leave no room would else conflict by a rounding error.
    found, cost = _mode(posterior, start, rows, np.where(np.arange(len(rows)) < len(bounds), -1e-12, _LEAST))

    # Slopes near 0 cost the prior nothing, whatever their ratios, so the weights must also earn their distance.
    gain = max(0.0, float(found @ posterior.precision @ found / 2 - cost - sizes @ np.log(sizes / len(level))))
    learned = problem.feasible(found[None, :count] / max(found[:count].sum(), TINY))[0]
    return equal + (learned - equal) * gain**2 / (gain**2 + count**2)
