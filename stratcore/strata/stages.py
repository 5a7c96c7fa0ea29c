"""The stages of a stratification, in their order. Each takes the value that the one before it returns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, product
from typing import Any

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
_THREADED_OBJECTS = 5_000  # smaller fits are mostly Python, which threads only slow down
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
    found = in_batches(map_work, work, groups, [_batch_share(len(positions), tries) for positions, _ in groups])
    outcomes = normalized.skipped | dict(zip(normalized.groups, found, strict=True))
    fits = {group: fit for group in criteria.by_group if isinstance(fit := outcomes[group], Fit)}
    skipped = {group: reason for group in criteria.by_group if isinstance(reason := outcomes[group], str)}
    if not fits:
        group, reason = next(iter(skipped.items()))
        raise InputError(reason if group is None else f"No group could be stratified. Group {group!r}: {reason}")
    return Fitted(criteria, options, fits, skipped)


def _refit_each(
    fitted: Fitted, work: Callable[..., Any], runs: list[tuple[Fit, Any]], fits: float, map_work: MapWork
) -> Iterator[Any]:
    """`fits` is how many fits' work a run is."""
    sizes = [len(fit.positions) for fit, _ in runs]
    shares, threaded = [_batch_share(size, fits) for size in sizes], max(sizes, default=0) > _THREADED_OBJECTS
    return in_batches(map_work, partial(work, fitted.options), runs, shares, threaded)


def bootstrap(fitted: Fitted, draws: int | str = "auto", map_work: MapWork = map) -> Fitted:
    """Add each group's bootstrap."""
    counts = [stability.usual_draws(fit.model) if draws == "auto" else int(draws) for fit in fitted.fits.values()]
    runs = [(fit, number) for fit, count in zip(fitted.fits.values(), counts, strict=True) for number in range(count)]
    found, fits = _refit_each(fitted, stability.draw, runs, 1 / _DRAWS_PER_FIT, map_work), {}
    for (group, fit), count in zip(fitted.fits.items(), counts, strict=True):
        fits[group] = replace(fit, draws=stability.tally(fit.model, islice(found, count)))
    return replace(fitted, fits=fits)


def sensitivity(fitted: Fitted, map_work: MapWork = map) -> Fitted:
    """Add each group's refits without each criterion, and under other normalizations."""
    variants = stability.variants(fitted.criteria.names, fitted.options)
    found = _refit_each(fitted, stability.refit, list(product(fitted.fits.values(), variants)), 1, map_work)
    columns, fits = ["change", "what", "moved", "distance"], {}
    for group, fit in fitted.fits.items():
        fits[group] = replace(fit, refits=pd.DataFrame(filter(None, islice(found, len(variants))), columns=columns))
    return replace(fitted, fits=fits)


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
