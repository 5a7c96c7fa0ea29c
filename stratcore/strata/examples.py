"""Learns weights and boundaries from objects whose grades are known. Grade 1 is the best, and 0 is none."""

from dataclasses import replace
from functools import cache

import numpy as np

from stratcore.compute import Floats, Ints
from stratcore.errors import InputError, listed
from stratcore.strata.model import Sample, StrataModel
from stratcore.strata.options import StrataOptions
from stratcore.strata.ordinal import learned_weights
from stratcore.strata.partition import TIED, boundaries_below
from stratcore.strata.screening import Learning
from stratcore.strata.weights import given_weights

_FOLDS = 10


def _boundaries(scores: Floats, grades: Ints) -> Floats:
    """Midway between examples, so that each stratum holds as many of them as have its grade, to within ties."""
    if (found := boundaries_below(scores[grades > 0], np.cumsum(np.bincount(grades)[1:-1]))) is None:
        raise InputError("examples: they all have the same score. Add examples that differ on the criteria.")
    return found


def teach(samples: list[Sample], criteria: list[str], options: StrataOptions, learn: bool = True) -> list[StrataModel]:
    """A model for each group. Without `learn`, the weights are equal and only the boundaries are learned."""
    names, grades = options.grades, [sample.grades for sample in samples]
    counts = np.array([np.bincount(own, minlength=len(names) + 1)[1:] for own in grades])
    if absent := [name for name, count in zip(names, counts.sum(axis=0), strict=True) if not count]:
        raise InputError(f"examples: no complete object has the grade {listed(absent)}. Add one, or drop the grade.")
    models = [StrataModel(options.method, criteria, sample.scaling, len(names)) for sample in samples]
    normalized = [model.normalized() for model in models]

    for members in [range(len(models))] if options.shared_weights else np.arange(len(models))[:, None]:
        if learn and options.pillar_weights:
            models[members[0]].weights = given_weights(models[members[0]], options)
            continue
        learning = Learning(np.hstack([normalized[k] for k in members]), criteria, options)
        own = np.concatenate([grades[k] for k in members])
        weights = learned_weights(learning.problem, own) if learn else learning.problem.most_equal()
        # One of several groups may have all its scores tied, since the others still give it boundaries.
        weights = learning.finish(weights, may_tie=len(members) < len(models))
        if len(np.unique(own[own > 0])) < 2:
            learning.notes.append("It lacks examples of two grades, so its weights are equal, not learned.")
        for k in members:
            models[k].weights, models[k].notes = weights, list(learning.notes)

    scores = [model.weights @ own for model, own in zip(models, normalized, strict=True)]  # type: ignore[operator]
    pooled = cache(lambda: _boundaries(np.concatenate(scores), np.concatenate(grades)))
    tied = TIED * np.ptp(np.concatenate(scores))
    for model, own_scores, own, own_counts in zip(models, scores, grades, counts, strict=True):
        if own_counts.all() and np.ptp(own_scores[own > 0]) > tied:
            model.boundaries = _boundaries(own_scores, own)
        else:
            model.boundaries = pooled()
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
