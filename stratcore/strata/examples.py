"""Learns weights and boundaries from objects whose grades are known. Grade 1 is the best, and 0 is none."""

from dataclasses import replace

import numpy as np

from stratcore.compute import TINY, Floats, Ints
from stratcore.errors import InputError, listed
from stratcore.strata.model import Sample, StrataModel
from stratcore.strata.options import StrataOptions
from stratcore.strata.problem import Problem
from stratcore.strata.screening import Learning

_PRIOR_SPREAD = 1.0  # of a slope about the mean slope, in log-odds for each standard deviation of a criterion
_PRIOR_STEEPNESS = 30.0  # of the slopes' sum: it only keeps them finite where the grades separate perfectly
_LEAST = 1e-3  # of the slopes' sum, and between two thresholds
_TIED = 1e-9  # of the scores' range
_FOLDS = 10


def _ordinal_logit(problem: Problem, grades: Ints) -> Floats:
    """The weights in P(grade <= k) = logistic(slopes.x - threshold k), shrunk to equal where it explains little."""
    from scipy.optimize import LinearConstraint, minimize
    from scipy.special import expit, logit

    equal, present = problem.most_equal(), np.unique(grades[grades > 0])
    if len(present) < 2:
        return equal
    x = problem.columns[:, grades > 0] / np.sqrt(np.diag(problem.scatter).mean() / problem.size)
    level, count = np.searchsorted(present, grades[grades > 0]), len(equal)

    def prior(slopes: Floats) -> float:
        excess = slopes - slopes.sum() * equal
        return float(excess @ excess / _PRIOR_SPREAD**2 + (slopes.sum() / _PRIOR_STEEPNESS) ** 2) / 2

    def cost(parameters: Floats) -> tuple[float, Floats]:
        slopes, thresholds = parameters[:count], np.concatenate([[np.inf], parameters[count:], [-np.inf]])
        scores, excess = slopes @ x, slopes - slopes.sum() * equal
        better, as_good = expit(scores - thresholds[level]), expit(scores - thresholds[level + 1])
        chance = np.maximum(as_good - better, 1e-12)  # a far outlier's difference is lost in rounding
        above, below = better * (1 - better) / chance, as_good * (1 - as_good) / chance
        by_threshold = np.bincount(level + 1, below, len(thresholds)) - np.bincount(level, above, len(thresholds))
        by_slope = x @ (above - below) + (excess - excess @ equal) / _PRIOR_SPREAD**2
        by_slope += slopes.sum() / _PRIOR_STEEPNESS**2
        return (prior(slopes) - np.log(chance).sum()) / len(level), np.append(by_slope, by_threshold[1:-1]) / len(level)

    # Each weight is within its bounds, the slopes are not all 0, and the thresholds fall.
    on_slopes = np.vstack(
        [
            np.eye(count) - problem.lower[:, None],
            (problem.upper[:, None] - np.eye(count))[problem.upper < 1],
            np.ones(count),
        ]
    )
    falling = -np.diff(np.eye(len(present) - 1), axis=0)
    rows = np.vstack([np.pad(on_slopes, ((0, 0), (0, falling.shape[1]))), np.pad(falling, ((0, 0), (count, 0)))])
    limits = LinearConstraint(rows, np.where(np.arange(len(rows)) < len(on_slopes) - 1, 0, _LEAST))
    start = np.append(equal, (equal @ x).mean() - logit(np.cumsum(np.bincount(level))[:-1] / len(level)))
    found = minimize(cost, start, jac=True, method="SLSQP", constraints=limits, tol=1e-11, options={"maxiter": 500})
    slopes, sizes = found.x[:count], np.bincount(level)
    # Slopes near 0 cost the prior nothing, whatever their ratios, so the weights must also earn their distance.
    gain = max(0.0, prior(slopes) - found.fun * len(level) - sizes @ np.log(sizes / len(level)))
    learned = problem.feasible(slopes[None] / max(slopes.sum(), TINY))[0]
    return equal + (learned - equal) * gain**2 / (gain**2 + count**2)


def _boundaries(scores: Floats, grades: Ints) -> Floats:
    """Midway between examples, so that each stratum holds as many of them as have its grade, to within ties."""
    falling = -np.sort(-scores[grades > 0])
    gaps = np.flatnonzero(-np.diff(falling) > _TIED * np.ptp(falling))
    if not len(gaps):
        raise InputError("examples: they all have the same score. Add examples that differ on the criteria.")
    above = np.cumsum(np.bincount(grades)[1:-1])
    nearest = gaps[np.abs(gaps + 1 - above[:, None]).argmin(axis=1)]
    return (falling[nearest] + falling[nearest + 1]) / 2


def teach(samples: list[Sample], criteria: list[str], options: StrataOptions, learn: bool = True) -> list[StrataModel]:
    """A model for each group. Without `learn`, the weights are equal and only the boundaries are learned."""
    names, grades = options.grades, [sample.grades for sample in samples]
    counts = np.array([np.bincount(own, minlength=len(names) + 1)[1:] for own in grades])
    if absent := [name for name, count in zip(names, counts.sum(axis=0), strict=True) if not count]:
        raise InputError(f"examples: no complete object has the grade {listed(absent)}. Add one, or drop the grade.")
    models = [StrataModel(options.method, criteria, sample.scaling, len(names)) for sample in samples]
    normalized = [model.normalized() for model in models]

    for members in [range(len(models))] if options.shared_weights else np.arange(len(models))[:, None]:
        learning = Learning(np.hstack([normalized[k] for k in members]), criteria, options)
        own = np.concatenate([grades[k] for k in members])
        weights = _ordinal_logit(learning.problem, own) if learn else learning.problem.most_equal()
        # One of several groups may have all its scores tied, since the others still give it boundaries.
        weights = learning.finish(weights, may_tie=len(members) < len(models))
        if len(np.unique(own[own > 0])) < 2:
            learning.notes.append("It lacks examples of two grades, so its weights are equal, not learned.")
        for k in members:
            models[k].weights, models[k].notes = weights, list(learning.notes)

    scores = [model.scores(model.scaling.reference) for model in models]
    pooled = _boundaries(np.concatenate(scores), np.concatenate(grades))
    tied = _TIED * np.ptp(np.concatenate(scores))
    for model, own_scores, own, own_counts in zip(models, scores, grades, counts, strict=True):
        if own_counts.all() and np.ptp(own_scores[own > 0]) > tied:
            model.boundaries = _boundaries(own_scores, own)
        else:
            model.boundaries = pooled
            model.notes.append("It lacks examples of some grade, so its boundaries are those of all groups' examples.")
    return models


def held_out(samples: list[Sample], criteria: list[str], options: StrataOptions, learn: bool) -> list[Floats]:
    """For each group, the score and the stratum that each example gets from a fit that never saw its grade.

    They are NaN for other objects, and for the only example of a grade.
    """
    grades = np.concatenate([sample.grades for sample in samples])
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero((grades > 0) & (np.bincount(grades)[grades] > 1)))
    folds, ends = np.full(len(grades), -1), np.cumsum([len(sample.grades) for sample in samples])[:-1]
    folds[shuffled[np.argsort(grades[shuffled], kind="stable")]] = np.arange(len(shuffled)) % _FOLDS
    found = [np.full((2, len(sample.grades)), np.nan) for sample in samples]
    for fold in range(folds.max() + 1):
        hidden = np.split(folds == fold, ends)
        rest = [replace(sample, grades=sample.grades * ~mask) for sample, mask in zip(samples, hidden, strict=True)]
        try:
            models = teach(rest, criteria, options, learn)
        except InputError:
            continue
        for model, mask, own in zip(models, hidden, found, strict=True):
            scores = model.scores(model.scaling.reference[:, mask])
            own[:, mask] = scores, model.strata(scores)
    return found


def concordance(scores: Floats, grades: Ints) -> float:
    """Among pairs of different grades, the share in which the better grade scores higher. For two grades, the AUC."""
    agreeing = pairs = 0.0
    for grade in np.unique(grades):
        own, worse = scores[grades == grade], np.sort(scores[grades > grade])
        agreeing += (np.searchsorted(worse, own, "left") + np.searchsorted(worse, own, "right")).sum() / 2
        pairs += len(own) * len(worse)
    return agreeing / pairs if pairs else np.nan
