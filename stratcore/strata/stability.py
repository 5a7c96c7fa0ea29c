"""How much the strata depend on the sample, on each criterion and on the normalization."""

from collections.abc import Iterable

import numpy as np

from stratcore.compute import Floats
from stratcore.errors import InputError
from stratcore.strata.coherence import distance_between
from stratcore.strata.fitting import Draws, Fit, fit_model
from stratcore.strata.method import METHODS
from stratcore.strata.model import StrataModel
from stratcore.strata.options import StrataOptions
from stratcore.strata.scaling import fit_scaling

_USUAL_DRAWS, _FEWEST_DRAWS = 200, 20
_OBJECTS_DRAWN = 10_000_000  # in all draws together, unless that leaves too few
_REFIT_EFFORT = 1 / 50  # of the proof: a refit needs good weights, not a certificate


def usual_draws(model: StrataModel) -> int:
    if model.n_objects > model.entry.most_bootstrapped:
        return 0
    return int(np.clip(_OBJECTS_DRAWN // model.n_objects, _FEWEST_DRAWS, _USUAL_DRAWS))


def draw(options: StrataOptions, run: tuple[Fit, int]) -> tuple[Floats, np.ndarray] | None:
    """Refit on one numbered draw of objects. Returns its weights, and the strata that it gives the original ones."""
    model, number = run[0].model, run[1]
    values, count = model.scaling.reference, model.n_objects
    chosen = np.random.default_rng([options.seed, number]).integers(count, size=count)
    drawn = np.repeat(values, np.bincount(chosen, minlength=count), axis=1)
    if (drawn.min(axis=1) == drawn.max(axis=1)).all():
        return None
    try:
        other, _ = fit_model(fit_scaling(drawn, model.criteria, options), model.criteria, options, near=model)
    except InputError:
        return None  # in a tiny table, the few objects drawn can cancel out
    weights = np.full(len(values), np.nan) if other.weights is None else other.weights
    return weights, other.strata(other.scores(values)).astype(np.int8)


def tally(model: StrataModel, draws: Iterable[tuple[Floats, np.ndarray] | None]) -> Draws:
    weights, counts = [], np.zeros((model.n_strata, model.n_objects), np.int32)
    for own, strata in filter(None, draws):
        weights.append(own)
        counts += strata == np.arange(1, model.n_strata + 1, dtype=np.int8)[:, None]
    return Draws(np.reshape(weights, (-1, len(model.criteria))), counts)


def variants(criteria: list[str], options: StrataOptions) -> list[tuple[str, str]]:
    """Without each criterion, and under each other normalization."""
    method = METHODS[options.method]
    current = method.scaling if options.normalize == "auto" else options.normalize
    others = [
        other for other in ("zscore", "range", "log", "rank") if other != current and "normalize" in method.options
    ]
    return [("drop", name) for name in criteria if len(criteria) > 1] + [("normalize", other) for other in others]


def refit(options: StrataOptions, run: tuple[Fit, tuple[str, str]]) -> tuple[str, str, int, float] | None:
    """The variant, the objects that it moves, and its distance from the fit."""
    fit, (change, what) = run
    model = fit.model
    names = [name for name in model.criteria if (change, what) != ("drop", name)]
    values = model.scaling.reference[np.isin(model.criteria, names)]
    if not np.ptp(values, axis=1).any() or ((change, what) == ("normalize", "log") and values.min() < 0):
        return None
    settled = {"strata": model.n_strata, "proof_effort": options.proof_effort * _REFIT_EFFORT}
    options = options.model_copy(update=settled | {"method": model.entry.refit_by or model.method})
    options = options.without(what) if change == "drop" else options.model_copy(update={"normalize": what})
    try:
        other, scores = fit_model(fit_scaling(values, names, options), names, options)
    except InputError:
        return None
    strata = other.strata(scores)
    return change, what, int((strata != fit.strata).sum()), distance_between(fit.strata, strata)
