"""The stages of a stratification, in their order. Each takes the value that the one before it returns."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from stratcore.compute import Ints, MapWork, in_batches
from stratcore.errors import InputError
from stratcore.rules import enforce
from stratcore.strata import stability
from stratcore.strata.criteria import NO_GROUP, Criteria, enough_objects
from stratcore.strata.fitting import Fit, fit_model
from stratcore.strata.model import StrataModel
from stratcore.strata.options import StrataOptions
from stratcore.strata.scaling import Scaling, fit_scaling

_OBJECTS_IN_A_BATCH = 400_000  # fitting this many is worth a trip to a cluster
_FIT_OVERHEAD = 5_000  # any fit costs as much as this many more objects would
_DRAWS_PER_FIT = 25  # a bootstrap draw starts near its answer, so this many cost one fit


@dataclass(frozen=True)
class Normalized:
    criteria: Criteria
    options: StrataOptions
    groups: dict[str | None, tuple[Ints, Scaling]]
    """The positions of each group's complete objects, and its scaling, which holds their values."""
    skipped: dict[str | None, str]
    """Why each other group cannot be stratified."""


@dataclass(frozen=True)
class Fitted:
    criteria: Criteria
    options: StrataOptions
    fits: dict[str | None, Fit]
    """An ungrouped table has one, under None."""
    skipped: dict[str | None, str]


def normalize(criteria: Criteria, options: StrataOptions) -> Normalized:
    """Choose each group's objects, and put their criteria on one scale."""
    normalized = Normalized(criteria, options.naming(criteria.names), {}, {})
    for group, positions in criteria.by_group.items():
        try:
            if criteria.groups is not None:
                if group is None:
                    raise InputError(NO_GROUP)
                enforce([enough_objects(criteria, positions, options.least_strata)])
            placeable = criteria.placeable(group)
            scaling = fit_scaling(criteria.values.take(placeable, axis=1), criteria.names, normalized.options)
            normalized.groups[group] = placeable, scaling
        except InputError as error:
            normalized.skipped[group] = str(error)
    return normalized


def _batch_share(n_objects: int, fits: float = 1) -> float:
    return fits * (n_objects + _FIT_OVERHEAD) / _OBJECTS_IN_A_BATCH


def _fit_or_reason(names: list[str], options: StrataOptions, group: tuple[Ints, Scaling]) -> Fit | str:
    try:
        return Fit(group[0], *fit_model(group[1], names, options))
    except InputError as error:
        return str(error)


def fit_groups(normalized: Normalized, map_work: MapWork = map) -> Fitted:
    """Weigh, score and cut each group. One that cannot be fitted is skipped, unless all are."""
    criteria, options = normalized.criteria, normalized.options
    tries = options.max_strata if options.strata == "auto" else 1
    work, groups = partial(_fit_or_reason, criteria.names, options), list(normalized.groups.values())
    found = in_batches(map_work, work, groups, lambda group: _batch_share(len(group[0]), tries))
    outcomes = normalized.skipped | dict(zip(normalized.groups, found, strict=True))
    fits = {group: fit for group in criteria.by_group if isinstance(fit := outcomes[group], Fit)}
    skipped = {group: reason for group in criteria.by_group if isinstance(reason := outcomes[group], str)}
    if not fits:
        group, reason = next(iter(skipped.items()))
        raise InputError(reason if group is None else f"No group could be stratified. Group {group!r}: {reason}")
    return Fitted(criteria, options, fits, skipped)


def bootstrap(fitted: Fitted, draws: int | str = "auto", map_work: MapWork = map) -> Fitted:
    """Add each group's bootstrap."""
    groups, runs = [], []
    for group, fit in fitted.fits.items():
        numbers = range(stability.usual_draws(fit.model) if draws == "auto" else int(draws))
        step = int(np.ceil(_DRAWS_PER_FIT / _batch_share(len(fit.positions))))
        own = [(fit.model, numbers[first : first + step]) for first in numbers[::step]]
        groups += [group] * len(own)
        runs += own

    def share(run: tuple[StrataModel, range]) -> float:
        return _batch_share(run[0].n_objects, len(run[1]) / _DRAWS_PER_FIT)

    totals = {group: stability.no_draws(fit.model) for group, fit in fitted.fits.items()}
    found = in_batches(map_work, partial(stability.resample, fitted.options), runs, share)
    for group, part in zip(groups, found, strict=True):
        totals[group] += part
    return replace(fitted, fits={group: replace(fit, draws=totals[group]) for group, fit in fitted.fits.items()})


def sensitivity(fitted: Fitted, map_work: MapWork = map) -> Fitted:
    """Add each group's refits without each criterion, and under other normalizations."""
    work, fits = partial(stability.refits, fitted.options), list(fitted.fits.values())
    found = in_batches(map_work, work, fits, lambda fit: _batch_share(len(fit.positions), len(fit.model.criteria)))
    refitted = [replace(fit, refits=table) for fit, table in zip(fits, found, strict=True)]
    return replace(fitted, fits=dict(zip(fitted.fits, refitted, strict=True)))


def place(models: dict[str | None, StrataModel], criteria: Criteria) -> pd.DataFrame:
    """The stratum, score and reason of new objects, under each group's model as it is."""
    strata, scores = np.full((2, len(criteria)), np.nan)
    skipped = {}
    for group in criteria.by_group:
        if model := models.get(group):
            positions = criteria.placeable(group)
            scores[positions] = model.scores(criteria.values.take(positions, axis=1))
            strata[positions] = model.strata(scores[positions])
        else:
            skipped[group] = NO_GROUP if group is None else "the stored version has no strata for its group"
    columns = {"stratum": pd.array(strata, "Int64"), "score": scores, "reason": criteria.reasons(skipped).array}
    return pd.DataFrame(columns, criteria.rows.ids)
