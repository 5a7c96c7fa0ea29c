"""Tests, on held-out objects, whether scores lie in layers or on a continuum.

A continuum has one peak. Layers are fitted to some objects, and each other object counts by how much likelier it is
under those layers than under the closest density with one peak. The two differ only where the layers have a gap, so
skew and heavy tails count for nothing, and on a continuum the ratio is not expected to pass 1.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from stratcore.compute import TINY, Bools, Floats
from stratcore.strata.descent import descend, local_minima
from stratcore.strata.mixture import Mixture, fit_mixture, mixture_at, probabilities, refine
from stratcore.strata.problem import Problem
from stratcore.strata.screening import count_grades

NEEDED_RATIO = 3.0  # even flat continua, the hardest kind, reach it in under 1% of simulations
FEWEST_OBJECTS = 20  # fewer cannot fill two layers and still show a gap
_FOLDS = 5  # ten take twice as long and find no more
_MOST_TESTED, _MOST_FITTED = 30_000, 1_500  # more would only sharpen a verdict that is already clear
_LEAST_LAYER, _LEAST_LAYER_SHARE = 4, 0.015  # fewer objects are a few giants, not a layer
_BINS, _REACH = 400, 4  # densities are compared in bins, out to this many standard deviations of a layer
_STRAYS = 0.25  # of the objects may lie anywhere, so that one in a gap cannot outweigh all the others
_HEAP_SHARE, _HEAP_HEIGHT = 0.02, 3  # of the objects on one value, and how many times its neighbours' count


@dataclass(frozen=True)
class Layers:
    normalize: str
    n_strata: int
    tested: int = 0
    """0 where too few objects or criteria could show anything."""
    log_ratio: float = 0.0
    held_out: bool = False
    """False where even the objects that the layers were fitted to did not favour them enough."""
    start: Floats | None = None
    """Where ties were set aside, the tested weights. A search on all objects would find the ties instead."""
    other_count: int | None = None
    """The number of layers that there are, if the number sought was not found."""

    @property
    def favoured(self) -> bool:
        return self.held_out and self.log_ratio > 0


def are_layered(groups: list[Layers]) -> bool:
    """One method serves all groups, so each that could be tested must favour layers, and together clearly."""
    tested = [group for group in groups if group.tested]
    return all(group.favoured for group in tested) and sum(each.log_ratio for each in tested) >= np.log(NEEDED_RATIO)


def _in_a_heap(column: Floats) -> Bools:
    """Marks a value that many objects share, such as 0 or a cap. The gap beside it is no boundary between layers."""
    _, value, counts = np.unique(column, return_inverse=True, return_counts=True)
    beside = np.maximum(np.append(0, counts[:-1]), np.append(counts[1:], 0))
    beside[[0, -1]] = 0
    return ((counts >= max(3, _HEAP_SHARE * len(column))) & (counts > _HEAP_HEIGHT * beside))[value]


def _unrounded(column: Floats, random: np.random.Generator) -> Floats:
    """Spread tied values over the step that they were rounded to, so that whole numbers leave no gaps."""
    distinct, value, counts = np.unique(column, return_inverse=True, return_counts=True)
    steps = np.diff(distinct) if len(distinct) > 1 else np.zeros(1)
    room = np.minimum(np.append(steps[0], steps), np.append(steps, steps[-1]))[: len(counts)] * (counts > 1)
    return column + room[value] * random.uniform(-0.5, 0.5, len(column))


def _fit_layers(problem: Problem) -> Mixture:
    """The mixture's own weights blur a small layer, so they are moved halfway to the thinnest ones nearby."""
    fit = fit_mixture(problem)
    weights = (fit.weights + descend(problem, fit.weights[None])[0][0]) / 2
    member = probabilities(fit.weights @ problem.columns, fit.centres, fit.shares, fit.variance)
    scores, sizes = weights @ problem.columns, member.sum(axis=1)
    centres = member @ scores / sizes
    variance = (member * (scores - centres[:, None]) ** 2).sum() / len(scores)
    line = Problem(scores[None], np.zeros(1), np.ones(1), len(sizes))
    start = Mixture(np.ones(1), centres, sizes / len(scores), variance, 0, 0)
    return replace(refine(line, start, priors=False), weights=weights)


def thinnest_layers(problem: Problem) -> Mixture:
    """Those that linstrat looks for. On z-scores, the mixture can miss them for a very skewed criterion."""
    return mixture_at(problem, local_minima(problem)[0])


def _log_ratio(fit: Mixture, n_fitted: int, scores: Floats) -> float:
    """Of the scores' likelihood under the layers, to that under the best continuum that peaks at one of them."""
    from scipy.optimize import isotonic_regression
    from scipy.special import ndtr

    real = fit.shares >= max(_LEAST_LAYER / n_fitted, _LEAST_LAYER_SHARE)
    if real.sum() < 2 or not fit.variance > 0:
        return 0.0
    # New objects lie a little farther from a centre than those that placed it, and more so with more parameters.
    centres, spread = fit.centres[real], np.sqrt(fit.variance) * (1 + (len(fit.weights) + real.sum()) / n_fitted)
    edges = np.linspace(centres.min() - _REACH * spread, centres.max() + _REACH * spread, _BINS + 1)
    layered = np.diff(ndtr((edges[:, None] - centres) / spread) @ fit.shares[real]) + TINY
    counts, ratios = np.histogram(scores, edges)[0], []
    for peak in np.searchsorted(edges, centres).clip(1, _BINS - 1):
        rising, falling = isotonic_regression(layered[:peak]), isotonic_regression(layered[peak:], increasing=False)
        ratios.append(counts @ np.log(_STRAYS + (1 - _STRAYS) * layered / np.append(rising.x, falling.x)))
    return float(min(ratios))


def weigh_layers(problem: Problem, normalize: str, fit_layers: Callable[[Problem], Mixture] = _fit_layers) -> Layers:
    """The problem's objects must come in an order that neither rows nor units can change. No seed plays a part."""
    random = np.random.default_rng(0)
    columns = problem.columns.take(random.permutation(problem.size)[:_MOST_TESTED], axis=1)
    graded = np.array([count_grades(column, problem.n_strata) > 0 for column in columns])
    heaps = np.array([_in_a_heap(column) for column in columns])
    graded |= heaps.mean(axis=1) > 0.5  # to set its heap aside would leave the other criteria too few objects
    upper, heaped = np.where(graded, problem.lower, problem.upper), heaps[~graded].any(axis=0)
    if (~heaped).sum() < FEWEST_OBJECTS or upper.sum() < 1:
        return Layers(normalize, problem.n_strata)
    columns = np.array([_unrounded(column[~heaped], random) for column in columns])

    def judged(fitted: Floats, scored: Floats) -> tuple[float, Floats]:
        fitted = fitted[:, :_MOST_FITTED]
        centre = fitted.mean(axis=1, keepdims=True)
        fit = fit_layers(replace(problem, columns=np.ascontiguousarray(fitted - centre), upper=upper))
        return _log_ratio(fit, fitted.shape[1], fit.weights @ (scored - centre)), fit.weights

    if not np.ptp(columns, axis=1).all():  # all that a criterion varies by is in a heap
        return Layers(normalize, problem.n_strata)
    at_best, weights = judged(columns, columns)
    found = Layers(normalize, problem.n_strata, columns.shape[1], at_best)
    if at_best < np.log(NEEDED_RATIO):
        return found
    fold = np.arange(columns.shape[1]) % _FOLDS
    held_out = sum(judged(columns[:, fold != k], columns[:, fold == k])[0] for k in range(_FOLDS))
    return replace(found, log_ratio=held_out, held_out=True, start=weights if graded.any() or heaped.any() else None)
