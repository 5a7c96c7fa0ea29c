"""The probabilistic model: scores are a Gaussian mixture with free shares and one variance.

On thick strata the likelihood alone prefers any skewed criterion, or a stratum of three outliers.
Two priors, worth a fixed number of objects, prevent that: one pulls the shares towards equal,
the other favours thin strata. Both fade as the table grows.
Below, m counts criteria, n objects and k strata; W is the scatter within strata and T the whole scatter.
"""

from dataclasses import dataclass

import numpy as np

from stratcore.compute import Floats, in_threads
from stratcore.kernels import vector_kernel
from stratcore.strata.descent import SIFTING_OBJECTS, distinct_best, local_minima
from stratcore.strata.partition import best_boundaries, strata_of
from stratcore.strata.problem import Problem
from stratcore.strata.qp import minimize_on_simplex

_LEAST_VARIANCE = 1e-6  # of the score's, so that exact layers keep a finite likelihood
_BLENDS = (0, 0.02, 0.05, 0.1, 0.2, 0.4, 1)  # starts, as steps from the thinnest direction to equal weights
_SHARE_PRIOR, _THIN_PRIOR = 20.0, 10.0  # in objects; small tables get less
_SETTLED = 2e-7  # a step's gain in log-likelihood for each object
_OBJECT_STEPS = 2e7  # in one kernel call, which cannot be interrupted
_NEGLIGIBLE_LOG = -36  # a density this far below the top one is lost in rounding


@dataclass(frozen=True)
class Mixture:
    weights: Floats
    centres: Floats
    """Falling, on the scale of the centred score."""
    shares: Floats
    variance: float
    log_likelihood: float
    """Of the score scaled to unit variance."""
    merit: float
    """The log-likelihood with the priors."""

    @property
    def boundaries(self) -> Floats:
        """The scores at which neighbouring strata are equally probable."""
        above, below = self.centres[:-1], self.centres[1:]
        odds = np.log(self.shares[1:] / self.shares[:-1])
        return (above + below) / 2 + self.variance * odds / np.maximum(above - below, 1e-150)


@vector_kernel
def _memberships(scores: Floats, centres: Floats, shares: Floats, variance: float, out: Floats) -> float:
    """Fill each stratum's row with its probabilities, and return the log-likelihood."""
    strata = len(centres)
    for k in range(strata):
        level = np.log(shares[k])
        for i in range(len(scores)):
            out[k, i] = level - (scores[i] - centres[k]) ** 2 / (2 * variance)
    total, product = 0.0, 1.0
    for i in range(len(scores)):
        top, density = out[0, i], 0.0
        for k in range(1, strata):
            top = out[k, i] if out[k, i] > top else top
        for k in range(strata):
            gap = out[k, i] - top
            out[k, i] = 1.0 if gap == 0 else np.exp(gap) if gap > _NEGLIGIBLE_LOG else 0.0
            density += out[k, i]
        for k in range(strata):
            out[k, i] /= density
        total += top
        product *= density
        if product > 1e200:  # a log for each object would cost more than the rest
            total, product = total + np.log(product), 1.0
    return total + np.log(product) - len(scores) * np.log(2 * np.pi * variance) / 2


def probabilities(scores: Floats, centres: Floats, shares: Floats, variance: float) -> Floats:
    out = np.empty((len(centres), len(scores)))
    _memberships(scores, centres, shares, variance, out)
    return out


@vector_kernel
def _em_steps(
    columns: Floats,
    scatter: Floats,
    lower: Floats,
    upper: Floats,
    share_prior: float,
    thin_prior: float,
    steps: int,
    weights: Floats,
    centres: Floats,
    shares: Floats,
    variance: float,
) -> tuple[float, float, float, bool]:
    """Update the three arrays. Returns variance, log-likelihood, merit and whether it settled."""
    (m, n), strata = columns.shape, len(centres)
    scores, member, means = np.empty(n), np.empty((strata, n)), np.empty((strata, m))
    within, h, pull = np.empty((m, m)), np.empty((m, m)), np.empty(m)
    work, free = np.empty((m + 2, m)), np.empty(m, np.int64)
    likelihood, merit = 0.0, -1e300
    for step in range(steps + 1):
        for i in range(n):
            scores[i] = 0.0
        total = 0.0
        for a in range(m):
            column, weight = columns[a], weights[a]
            for i in range(n):
                scores[i] += weight * column[i]
            pull[a] = 0.0
            for b in range(m):
                pull[a] += scatter[a, b] * weights[b]
                within[a, b] = scatter[a, b]
            total += weight * pull[a]
        if total <= 0:
            return variance, -1e300, -1e300, True
        variance = variance if variance > _LEAST_VARIANCE * total / n else _LEAST_VARIANCE * total / n
        likelihood = _memberships(scores, centres, shares, variance, member) + n * np.log(total / n) / 2
        before, merit = merit, likelihood - thin_prior * np.log(variance) / 2
        for k in range(strata):
            merit += share_prior * np.log(shares[k])
        if abs(merit - before) < _SETTLED * n or step == steps:
            return variance, likelihood, merit, step < steps

        for k in range(strata):
            row, count = member[k], 1e-12
            for i in range(n):
                count += row[i]
            shares[k] = (count + share_prior) / (n + strata * share_prior)
            for a in range(m):
                column, weighted = columns[a], 0.0
                for i in range(n):
                    weighted += row[i] * column[i]
                means[k, a] = weighted / count
            for a in range(m):
                for b in range(m):
                    within[a, b] -= count * means[k, a] * means[k, b]
        # A Newton step on (n + prior) log w'Ww - n log w'Tw, made quadratic in w by sum(w) = 1.
        for a in range(m):
            for b in range(m):
                u, v = pull[a] / total, pull[b] / total
                h[a, b] = within[a, b] / variance + n * (u * v - 2 * (u + v))
        minimize_on_simplex(h, lower, upper, weights, work, free)
        variance = 0.0
        for a in range(m):
            for b in range(m):
                variance += weights[a] * within[a, b] * weights[b] / (n + thin_prior)
        for k in range(strata):
            centres[k] = 0.0
            for a in range(m):
                centres[k] += means[k, a] * weights[a]
    return variance, likelihood, merit, False


def refine(problem: Problem, start: Mixture, priors: bool = True, most_steps: int = 400) -> Mixture:
    """Run EM from `start`, in short kernel calls that can be interrupted."""
    weights, centres, shares = start.weights.copy(), start.centres.copy(), start.shares.copy()
    n, variance = problem.size, start.variance
    strengths = min(_SHARE_PRIOR, n / (5 * len(centres))) * priors, min(_THIN_PRIOR, n / 30) * priors
    steps = int(np.clip(_OBJECT_STEPS // n, 10, most_steps))
    for _ in range(most_steps // steps):
        variance, likelihood, merit, settled = _em_steps(
            problem.columns, problem.scatter, problem.lower, problem.upper,
            *strengths, steps, weights, centres, shares, variance,
        )  # fmt: skip
        if settled:
            break
    order = np.argsort(-centres)
    return Mixture(weights, centres[order], shares[order], variance, likelihood, merit)


def mixture_at(problem: Problem, weights: Floats) -> Mixture:
    """The thinnest strata under `weights`, as a start for EM."""
    scores = weights @ problem.columns
    strata = strata_of(scores, best_boundaries(scores, problem.n_strata)) - 1
    sizes = np.maximum(np.bincount(strata), 1)
    centres = np.bincount(strata, scores) / sizes
    return Mixture(weights, centres, sizes / len(scores), np.square(scores - centres[strata]).mean(), 0, 0)


def fit_mixture(problem: Problem) -> Mixture:
    """The best of many starts. Layers lie near the thinnest direction, but seldom on it."""
    sample = problem.thinned(SIFTING_OBJECTS)
    minima, spread = local_minima(sample), np.sqrt(np.diag(problem.scatter))
    thinnest = minima[0] * spread / (minima[0] @ spread)
    blends = np.array([((1 - step) * thinnest + step / len(spread)) / spread for step in _BLENDS])
    blends = problem.feasible(blends / blends.sum(axis=1, keepdims=True))
    others = np.vstack([minima[1:], problem.starts(drawn=0)[1:]])
    starts = np.vstack([blends, distinct_best(others, sample.objective(others), most=8).reshape(-1, len(spread))])
    fits = in_threads(lambda weights: refine(sample, mixture_at(sample, weights)), starts)
    best = max(fits, key=lambda fit: (len(fit.centres), fit.merit))
    if sample is not problem:
        best = refine(problem, mixture_at(problem, best.weights))
    return without_empty_strata(problem, best)


def without_empty_strata(problem: Problem, fit: Mixture) -> Mixture:
    """Refit without any component that is no object's most probable one."""
    while True:
        scores = fit.weights @ problem.columns
        used = np.unique(probabilities(scores, fit.centres, fit.shares, fit.variance).argmax(axis=0))
        if len(used) == len(fit.centres):
            return fit
        shares = fit.shares[used] / fit.shares[used].sum()
        fit = refine(problem, Mixture(fit.weights, fit.centres[used], shares, fit.variance, 0, 0))
