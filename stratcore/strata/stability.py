"""How much the strata depend on the sample, on each criterion and on the normalization."""

from typing import Any

import numpy as np
import pandas as pd

from stratcore.compute import in_threads
from stratcore.errors import InputError
from stratcore.strata.coherence import distance_between
from stratcore.strata.fitting import Draws, Fit, fit_model
from stratcore.strata.model import StrataModel
from stratcore.strata.options import StrataOptions
from stratcore.strata.scaling import fit_scaling

_USUAL_DRAWS, _FEWEST_DRAWS = 200, 20
_OBJECTS_DRAWN = 10_000_000  # in all draws together, unless that leaves too few
_OBJECTS_AT_ONCE = 2_000_000  # drawn by one thread between chances to interrupt it
_THREADED_OBJECTS = 5_000  # smaller fits are mostly Python, which threads only slow down
_REFIT_EFFORT = 1 / 50  # of the proof: a refit needs good weights, not a certificate


def usual_draws(model: StrataModel) -> int:
    if model.n_objects > model.entry.most_bootstrapped:
        return 0
    return int(np.clip(_OBJECTS_DRAWN // model.n_objects, _FEWEST_DRAWS, _USUAL_DRAWS))


def no_draws(model: StrataModel) -> Draws:
    return Draws(np.empty((0, len(model.criteria))), np.zeros((model.n_strata, model.n_objects), np.int32))


def resample(options: StrataOptions, run: tuple[StrataModel, range]) -> Draws:
    """Refit on each numbered draw of objects, then place the original ones. A draw depends on its number alone."""
    model, numbers = run
    values, n_objects = model.scaling.reference, model.n_objects

    def refit_on(some: range) -> Draws:
        weights, counts = [], no_draws(model).counts
        for number in some:
            chosen = np.random.default_rng([options.seed, number]).integers(n_objects, size=n_objects)
            drawn = np.repeat(values, np.bincount(chosen, minlength=n_objects), axis=1)
            if (drawn.min(axis=1) == drawn.max(axis=1)).all():
                continue
            try:
                refit, _ = fit_model(fit_scaling(drawn, model.criteria, options), model.criteria, options, near=model)
            except InputError:
                continue  # in a tiny table, the few objects drawn can cancel out
            counts += refit.strata(refit.scores(values)) == np.arange(1, model.n_strata + 1)[:, None]
            weights.append(np.full(len(values), np.nan) if refit.weights is None else refit.weights)
        return Draws(np.reshape(weights, (-1, len(values))), counts)

    step = int(np.clip(_OBJECTS_AT_ONCE // n_objects, 1, 10))
    parts = [numbers[first : first + step] for first in range(0, len(numbers), step)]
    return sum(in_threads(refit_on, parts, n_objects > _THREADED_OBJECTS), no_draws(model))


def refits(options: StrataOptions, fit: Fit) -> pd.DataFrame:
    """Refit without each criterion, and under each other normalization."""
    model, method = fit.model, fit.model.entry
    settled = {"strata": model.n_strata, "proof_effort": options.proof_effort * _REFIT_EFFORT}
    options = options.model_copy(update=settled | {"method": method.refit_by or method.name})

    def attempt(variant: tuple[str, str]) -> dict[str, Any] | None:
        change, what = variant
        names = [name for name in model.criteria if (change, what) != ("drop", name)]
        values = model.scaling.reference[np.isin(model.criteria, names)]
        changed = options.without(what) if change == "drop" else options.model_copy(update={"normalize": what})
        if not np.ptp(values, axis=1).any() or (variant == ("normalize", "log") and values.min() < 0):
            return None
        try:
            refit, scores = fit_model(fit_scaling(values, names, changed), names, changed)
        except InputError:
            return None
        strata = refit.strata(scores)
        moved, distance = int((strata != fit.strata).sum()), distance_between(fit.strata, strata)
        return {"change": change, "what": what, "moved": moved, "distance": distance}

    variants = [("drop", name) for name in model.criteria if len(model.criteria) > 1]
    if "normalize" in method.options:
        current = method.scaling if options.normalize == "auto" else options.normalize
        variants += [("normalize", other) for other in ("zscore", "range", "log", "rank") if other != current]
    rows = in_threads(attempt, variants, model.n_objects > _THREADED_OBJECTS)
    return pd.DataFrame(filter(None, rows), columns=["change", "what", "moved", "distance"])
