"""The stages of a stratification, in their order. Each takes the value that the one before it returns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from stratcore.compute import Floats, MapWork, in_batches
from stratcore.errors import InputError
from stratcore.rules import enforce
from stratcore.strata import examples, stability
from stratcore.strata.criteria import NO_GROUP, Criteria, enough_objects
from stratcore.strata.evidence import evidence_for_layers, slides_weights, with_other_count
from stratcore.strata.fitting import Fit, fit_together
from stratcore.strata.layers import Layers, are_layered
from stratcore.strata.method import METHODS
from stratcore.strata.model import Sample, StrataModel
from stratcore.strata.options import USUAL_STRATA, StrataOptions
from stratcore.strata.overriding import Overridden, override
from stratcore.strata.scaling import fit_scaling
from stratcore.strata.screening import screen

_OBJECTS_IN_A_BATCH = 400_000  # fitting this many is worth a trip to a cluster
_FIT_OVERHEAD = 5_000  # any fit costs as much as this many more objects would
_THREADED_OBJECTS = 5_000  # smaller fits are mostly Python, which threads only slow down
_DRAWS_PER_FIT = 25  # a bootstrap draw starts near its answer, so this many cost one fit
ALL_EXCLUDED = "all its rows are excluded"
Group = str | None
"""An ungrouped table is one group, called None."""


@dataclass(frozen=True)
class Normalized:
    criteria: Criteria
    asked: StrataOptions
    options: StrataOptions
    """As `asked`, until `choose_method` settles what auto stands for."""
    samples: dict[Group, Sample]
    skipped: dict[Group, str]
    """Why each other group cannot be stratified."""
    layers: dict[Group, Layers] = field(default_factory=dict)


@dataclass(frozen=True)
class Fitted:
    criteria: Criteria
    asked: StrataOptions
    options: StrataOptions
    fits: dict[Group, Fit]
    skipped: dict[Group, str]
    overridden: Overridden | None = None

    def spread(self, of_fit: Callable[[Fit], np.ndarray | float]) -> Floats:
        """A value for each row of the table, NaN for those with no score."""
        values = np.full(len(self.criteria), np.nan)
        for fit in self.fits.values():
            values[fit.positions] = of_fit(fit)
        return values

    def final_strata(self) -> Floats:
        strata = self.spread(lambda fit: fit.steadied)
        if self.overridden:
            strata[self.overridden.rows.index] = self.overridden.rows["stratum"]
        return strata


def _mapped(
    map_work: MapWork, work: Callable[..., Any], items: list[Any], sizes: list[int], fits: float, groups: int = 1
) -> Iterator[Any]:
    """`sizes` are the items' numbers of objects, in so many `groups`. Each item is as much work as `fits` fits."""
    shares = [fits * (size + _FIT_OVERHEAD) / _OBJECTS_IN_A_BATCH for size in sizes]
    threaded = fits <= 1 and np.mean(sizes or 0) > _THREADED_OBJECTS * groups
    return in_batches(map_work, work, items, shares, threaded=bool(threaded))


def _families(groups: dict[Group, Any], options: StrataOptions) -> list[list[Group]]:
    """The groups that are fitted together."""
    return [list(groups)] if groups and METHODS[options.method].fit_jointly else [[group] for group in groups]


def _with_the_rules(sample: Sample, criteria: Criteria, group: Group, options: StrataOptions) -> Sample:
    if options.missing != "unplaced" and len(gapped := criteria.gapped(group)):
        sample = replace(sample, positions=np.append(sample.positions, gapped), gapped=criteria.values[:, gapped])
    if criteria.sizes is not None:
        sample = replace(sample, sizes=criteria.sizes.to_numpy()[sample.positions])
    if (before := criteria.standing.previous_strata) is not None:
        sample = replace(sample, previous=before["stratum"].iloc[sample.positions].to_numpy(int, na_value=0))
    if (last := criteria.standing.previous_boundaries) is not None:
        own = last["boundary"][last["group"].isna() if group is None else last["group"] == group]
        sample = replace(sample, last_boundaries=own.to_numpy() if len(own) else None)
    return sample


def normalize(criteria: Criteria, options: StrataOptions) -> Normalized:
    """Choose each group's objects, and put their criteria on one scale."""
    options = options.naming(criteria.names)
    for key in ("shared_weights", "overall") if criteria.groups is None else ():
        if getattr(options, key) != StrataOptions.model_fields[key].default:
            raise InputError(f"{key}: there are no groups, so it would have no effect. Remove it, or add --by.")
    normalized, grades = Normalized(criteria, options, options, {}, {}), criteria.grades(options.grades)
    for group, positions in criteria.by_group.items():
        try:
            if criteria.groups is not None:
                if not criteria.included[positions].any():
                    raise InputError(ALL_EXCLUDED)
                if group is None:
                    raise InputError(NO_GROUP)
                enforce([enough_objects(criteria, positions, options.least_strata)])
            placed = criteria.placeable(group, by_value=METHODS[options.method].scaling == "deskew", ties=grades)
            scaling = fit_scaling(criteria.values.take(placed, axis=1), criteria.names, options)
            if options.examples:  # the groups are then fitted together, where one group's fault would stop them all
                screen(scaling.apply(scaling.reference), criteria.names, options, 0)
            normalized.samples[group] = _with_the_rules(
                Sample(placed, scaling, grades[placed]), criteria, group, options
            )
        except InputError as error:
            normalized.skipped[group] = str(error)
    return normalized


def choose_method(normalized: Normalized, map_work: MapWork = map) -> Normalized:
    """Settle what the method auto stands for. Any other method is left as it is."""
    options, names, samples = normalized.options, normalized.criteria.names, normalized.samples
    if options.method != "auto" or options.examples:
        return replace(normalized, options=options.using(method="examples")) if options.examples else normalized
    if options.pillar_weights:  # there is nothing to learn
        return replace(
            normalized, options=options.using(method="fixed", normalize=options.normalize.replace("auto", "deskew"))
        )
    # Treating skew bends layers that are straight in the given units, so both scales are tried.
    treated = any(sample.scaling.widths.any() for sample in samples.values())
    scales = [options.normalize] if options.normalize != "auto" else ["zscore", "deskew"][: 1 + treated]
    values, sizes = [each.scaling.reference for each in samples.values()], [len(each) for each in samples.values()]
    verdicts = []
    for scale in scales:
        work = partial(evidence_for_layers, names, options.using(normalize=scale))
        verdicts.append(list(_mapped(map_work, work, values, sizes, fits=10)))
    best = max(verdicts, key=lambda found: (are_layered(found), sum(group.log_ratio for group in found)))
    layers = dict(zip(samples, best, strict=True))
    if not are_layered(best):
        strata = min(USUAL_STRATA, options.max_strata) if options.strata == "auto" else options.strata
        return replace(normalized, options=options.using(method="equal", strata=strata), layers=layers)
    options = options.using(method="mixture", normalize=best[0].normalize)
    samples = {
        group: replace(
            sample,
            scaling=fit_scaling(sample.scaling.reference, names, options),
            start=layers[group].start,
            untested=not layers[group].tested,
        )
        for group, sample in samples.items()
    }
    return replace(normalized, options=options, samples=samples, layers=layers)


def _fits_or_reason(names: list[str], options: StrataOptions, samples: list[Sample]) -> list[Fit] | list[str]:
    try:
        return fit_together(samples, names, options)
    except InputError as error:
        return [str(error)] * len(samples)


def fit_groups(normalized: Normalized, map_work: MapWork = map) -> Fitted:
    """Weigh, score and cut each group. One that cannot be fitted is skipped, unless all are."""
    criteria, options, outcomes = normalized.criteria, normalized.options, dict[Group, Any](normalized.skipped)
    families = _families(normalized.samples, options)
    samples = [[normalized.samples[group] for group in family] for family in families]
    work, sizes = partial(_fits_or_reason, criteria.names, options), [sum(map(len, own)) for own in samples]
    tries = options.max_strata if options.strata == "auto" else 2  # above 1, since each fit runs its own threads
    for family, found in zip(families, _mapped(map_work, work, samples, sizes, tries), strict=True):
        outcomes |= dict(zip(family, found, strict=True))
    skipped = {group: outcomes[group] for group in criteria.by_group if isinstance(outcomes[group], str)}
    fits = {group: outcomes[group] for group in criteria.by_group if group not in skipped}
    if not fits:
        group, reason = min(skipped.items(), key=lambda item: item[1] == ALL_EXCLUDED)
        raise InputError(reason if group is None else f"No group could be stratified. Group {group!r}: {reason}")
    fits = {group: replace(fit, layers=normalized.layers.get(group)) for group, fit in fits.items()}
    return Fitted(criteria, normalized.asked, options, fits, skipped)


def decide(fitted: Fitted) -> Fitted:
    """Apply the committee's decisions."""
    if fitted.criteria.standing.decisions is None:
        return fitted
    n_strata = max(fit.model.n_strata for fit in fitted.fits.values())
    return replace(fitted, overridden=override(fitted.criteria, fitted.final_strata(), n_strata))


def weigh_evidence(fitted: Fitted, map_work: MapWork = map) -> Fitted:
    """Add what a reader needs to judge the weights: layers, held-out examples, and beside auto the slides' weights."""
    options, names, fits = fitted.options, fitted.criteria.names, list(fitted.fits.values())
    values, sizes = [fit.model.scaling.reference for fit in fits], [len(fit.positions) for fit in fits]
    added: dict[str, Any] = {}
    if fitted.asked.method == "auto" and not options.pillar_weights:
        added["slides_weights"] = _mapped(map_work, partial(slides_weights, names, fitted.asked), values, sizes, 2)
    elif METHODS[options.method].needs_layers:
        added["layers"] = _mapped(map_work, partial(evidence_for_layers, names, options), values, sizes, 10)
    if options.examples:
        samples = [fit.sample for fit in fits]
        added["held_out"] = zip(
            *(examples.held_out(samples, names, options, learn) for learn in (True, False)), strict=True
        )
    for key, found in added.items():
        fits = [replace(fit, **{key: own}) for fit, own in zip(fits, found, strict=True)]
    if len(fits) == 1 and fits[0].layers:
        fits = [replace(fits[0], layers=with_other_count(names, fitted.asked, values[0], fits[0].layers))]
    return replace(fitted, fits=dict(zip(fitted.fits, fits, strict=True)))


def _refit_each(
    fitted: Fitted, work: Callable[..., Any], runs: list[tuple[list[Group], Any]], fits: float, map_work: MapWork
) -> Iterator[tuple[Group, Any]]:
    """Each run is a family of groups and what to vary. Yields each group's part of each run's result."""
    items = [([fitted.fits[group] for group in family], varied) for family, varied in runs]
    sizes = [sum(len(fit.positions) for fit in family) for family, _ in items]
    results = _mapped(map_work, partial(work, fitted.options), items, sizes, fits, len(runs[0][0]) if runs else 1)
    for (family, _), found in zip(runs, results, strict=True):
        yield from zip(family, found, strict=False)


def bootstrap(fitted: Fitted, draws: int | str = "auto", map_work: MapWork = map) -> Fitted:
    """Add each group's bootstrap."""
    runs = []
    for family in _families(fitted.fits, fitted.options):
        count = stability.usual_draws([fitted.fits[group] for group in family]) if draws == "auto" else int(draws)
        runs += [(family, number) for number in range(count)]
    fits = {group: replace(fit, draws=stability.no_draws(fit)) for group, fit in fitted.fits.items()}
    for group, (weights, strata) in _refit_each(fitted, stability.draw, runs, 1 / _DRAWS_PER_FIT, map_work):
        stability.count_draw(fits[group], weights, strata)
    return replace(fitted, fits=fits)


def sensitivity(fitted: Fitted, map_work: MapWork = map) -> Fitted:
    """Add each group's refits without each criterion, and under other normalizations."""
    criteria, rows = fitted.criteria, {group: [] for group in fitted.fits}  # type: ignore[var-annotated]
    runs = list(product(_families(fitted.fits, fitted.options), stability.variants(criteria.names, fitted.options)))
    for group, row in _refit_each(fitted, stability.refit, runs, 1, map_work):
        if row["reason"] == stability.NO_LOG:
            row["reason"] = criteria.first_negative(fitted.fits[group].positions) or row["reason"]
        rows[group].append(row)
    tables = {group: pd.DataFrame(own, columns=stability.REFIT_COLUMNS) for group, own in rows.items()}
    return replace(fitted, fits={group: replace(fit, refits=tables[group]) for group, fit in fitted.fits.items()})


def place(models: dict[Group, StrataModel], criteria: Criteria) -> pd.DataFrame:
    """The stratum, score and reason of new objects, under each group's model as it is."""
    strata, scores = np.full((2, len(criteria)), np.nan)
    skipped = {}
    for group in criteria.by_group:
        if model := models.get(group):
            positions = criteria.placeable(group)
            positions = positions if model.missing == "unplaced" else np.append(positions, criteria.gapped(group))
            scores[positions] = model.scores(criteria.values.take(positions, axis=1))
            positions = positions[~np.isnan(scores[positions])]
            strata[positions] = model.strata(scores[positions])
        else:
            skipped[group] = NO_GROUP if group is None else "the stored version has no strata for its group"
    columns = {"stratum": pd.array(strata, "Int64"), "score": scores, "reason": criteria.reasons(skipped).array}
    columns["reason"][~np.isnan(scores)] = None
    if any(model.missing != "unplaced" for model in models.values()):
        columns["missing"] = criteria.lacking().array
    return pd.DataFrame(columns, criteria.rows.ids)
