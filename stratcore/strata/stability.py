"""How much the strata depend on the sample, on each criterion and on the normalization."""

from dataclasses import replace
from typing import Any

import numpy as np

from stratcore.compute import Floats
from stratcore.errors import InputError
from stratcore.strata.coherence import distance_between
from stratcore.strata.fitting import Draws, Fit, fit_together
from stratcore.strata.method import METHODS
from stratcore.strata.model import Sample
from stratcore.strata.options import StrataOptions
from stratcore.strata.scaling import fit_scaling

REFIT_COLUMNS = ["change", "what", "moved", "distance", "reason"]
NO_LOG = "a value is negative, so it has no log"
_USUAL_DRAWS, _FEWEST_DRAWS = 200, 20
_OBJECTS_DRAWN = 10_000_000  # in all draws together, unless that leaves too few
_REFIT_EFFORT = 1 / 50  # of the proof: a refit needs good weights, not a certificate


def usual_draws(family: list[Fit]) -> int:
    count = sum(len(fit.positions) for fit in family)
    if count > family[0].model.entry.most_bootstrapped:
        return 0
    return int(np.clip(_OBJECTS_DRAWN // count, _FEWEST_DRAWS, _USUAL_DRAWS))


def _resampled(fit: Fit, options: StrataOptions, number: int) -> Sample:
    count, random = len(fit.sample), np.random.default_rng([options.seed, number])
    while True:  # a tiny group's objects can be drawn all alike, which must not cost the other groups their draw
        repeats = np.bincount(random.integers(count, size=count), minlength=count)
        values = np.repeat(fit.model.scaling.reference, repeats, axis=1)
        if np.ptp(values, axis=1).any():
            break
    grades = np.repeat(fit.sample.grades, repeats) if options.examples else fit.sample.grades
    rules = {}
    if options.share_of or options.margin:
        rules = fit.sample.rules_for(np.append(np.repeat(np.arange(count), repeats), np.arange(count, len(fit.scores))))
    return replace(
        fit.sample, scaling=fit_scaling(values, fit.model.criteria, options), grades=grades, near=fit.model, **rules
    )


def draw(options: StrataOptions, run: tuple[list[Fit], int]) -> list[tuple[Floats, np.ndarray]]:
    """Refit on one numbered draw of objects: each group's weights, and the strata that they give its own objects."""
    family, number = run
    try:
        refits = fit_together([_resampled(fit, options, number) for fit in family], family[0].model.criteria, options)
    except InputError:
        return []  # in a tiny table, the few objects drawn can cancel out, or miss a grade
    found = []
    for fit, model in zip(family, (refit.model for refit in refits), strict=True):
        weights = np.full(len(model.criteria), np.nan) if model.weights is None else model.weights
        found.append((weights, model.strata(model.scores(fit.values), fit.sample.previous).astype(np.int8)))
    return found


def no_draws(fit: Fit) -> Draws:
    return Draws([], np.zeros((fit.model.n_strata, len(fit.positions)), np.int32))


def count_draw(fit: Fit, weights: Floats, strata: np.ndarray) -> None:
    assert fit.draws
    fit.draws.weights.append(weights)
    fit.draws.counts[:] += strata == np.arange(1, fit.model.n_strata + 1, dtype=np.int8)[:, None]


def variants(criteria: list[str], options: StrataOptions) -> list[tuple[str, str]]:
    """Without each criterion, and under each other normalization."""
    method = METHODS[options.method]
    current = method.scaling if options.normalize == "auto" else options.normalize
    others = ("zscore", "range", "log", "rank") if "normalize" in method.options else ()
    dropped = [("drop", name) for name in criteria if len(criteria) > 1]
    return dropped + [("normalize", other) for other in others if other != current]


def refit(options: StrataOptions, run: tuple[list[Fit], tuple[str, str]]) -> list[dict[str, Any]]:
    """For each group, the objects that a variant moves, or the reason that it cannot run."""
    family, (change, what) = run
    model, row = family[0].model, dict.fromkeys(REFIT_COLUMNS) | {"change": change, "what": what}
    names = [name for name in model.criteria if (change, what) != ("drop", name)]
    effort = options.proof_effort * _REFIT_EFFORT
    options = options.using(method=model.entry.refit_by or model.method, strata=model.n_strata, proof_effort=effort)
    options = options.without(what) if change == "drop" else options.using(normalize=what)

    def varied(fit: Fit) -> Sample:
        if change == "normalize" and fit.model.cut_by in ("fixed", "last"):
            raise InputError("the boundaries are scores on one scale")
        values = fit.model.scaling.reference[rows := [name in names for name in model.criteria]]
        gapped = None if fit.sample.gapped is None else fit.sample.gapped[rows]
        if not np.ptp(values, axis=1).any():
            raise InputError("the other criteria are the same for every object")
        if options.normalize == "log" and (fit.values[rows] < 0).any():
            raise InputError(NO_LOG)
        return replace(fit.sample, scaling=fit_scaling(values, names, options), start=None, gapped=gapped)

    try:
        pairs = zip(family, fit_together(list(map(varied, family)), names, options), strict=True)
    except InputError as error:
        return [row | {"reason": str(error)} for _ in family]
    strata = [(fit.steadied[fit.complete], other.steadied[fit.complete]) for fit, other in pairs]
    return [row | {"moved": int((old != new).sum()), "distance": distance_between(old, new)} for old, new in strata]
