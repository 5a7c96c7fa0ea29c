"""From one group's scaling to its model, by any method."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from stratcore.compute import Floats, Ints
from stratcore.errors import InputError
from stratcore.strata.coherence import distances_to_criteria
from stratcore.strata.counting import choose_strata
from stratcore.strata.layers import Layers
from stratcore.strata.method import METHODS
from stratcore.strata.model import Sample, StrataModel
from stratcore.strata.options import StrataOptions
from stratcore.strata.partition import best_boundaries, boundaries_below, within_strata
from stratcore.strata.weights import makeup

PROVEN_GAP = 1e-6
_DIGITS = 12  # scores keep this many, so that sums which are equal on paper tie


@dataclass(frozen=True)
class Draws:
    weights: list[Floats]
    """Of each bootstrap draw that could be fitted."""
    counts: np.ndarray
    """For each stratum, the draws that put each object in it."""


@dataclass(frozen=True)
class Fit:
    sample: Sample
    model: StrataModel
    scores: Floats
    draws: Draws | None = None
    refits: pd.DataFrame | None = None
    layers: Layers | None = None
    slides_weights: Floats | None = None
    held_out: tuple[Floats, Floats] | None = None
    """The examples' scores and strata with their own grades hidden: under learned weights, and under equal ones."""

    @property
    def positions(self) -> Ints:
        return self.sample.positions

    @cached_property
    def strata(self) -> Ints:
        """By the scores alone."""
        return self.model.strata(self.scores)

    @cached_property
    def steadied(self) -> Ints:
        """The strata after any margin."""
        return self.model.strata(self.scores, self.sample.previous)

    @property
    def values(self) -> Floats:
        complete, gapped = self.model.scaling.reference, self.sample.gapped
        return complete if gapped is None else np.hstack([complete, gapped])

    @property
    def complete(self) -> slice:
        return slice(len(self.sample))

    @cached_property
    def objective(self) -> float:
        return within_strata(self.scores[self.complete], self.strata[self.complete])

    @property
    def lower_bound(self) -> float | None:
        """None unless the method made the strata that it proved."""
        proved = self.model.lower_bound if self.model.cut_by == "method" else None
        return None if proved is None else min(proved, self.objective)

    @property
    def gap(self) -> float | None:
        if self.lower_bound is None:
            return None
        only_rounding = self.objective <= 10.0**-_DIGITS * self.scores.var() * len(self.scores)
        return 0.0 if only_rounding else 1 - self.lower_bound / self.objective

    @cached_property
    def distances(self) -> Floats:
        """To the strata of each criterion alone."""
        return distances_to_criteria(self.model.normalized(), self.strata[self.complete], self.model.n_strata)


def _scored(model: StrataModel) -> Floats:
    scores = model.scores(model.scaling.reference)
    magnitude = int(np.floor(np.log10(np.abs(scores).max(initial=1e-200))))
    model.decimals = _DIGITS - 1 - magnitude
    return np.round(scores, model.decimals)


def _cut_by_shares(sample: Sample, model: StrataModel, scores: Floats, options: StrataOptions) -> None:
    """Under a margin, places go by the scores less their handicaps, and the bar shifts as little as that needs."""
    if not (total := len(scores) if sample.sizes is None else sample.sizes.sum()):
        raise InputError(f"share_of: {options.share_of!r} is 0 for every object, so it has no shares.")
    amounts = np.cumsum(options.percentages)[:-1] * total / 100
    if (found := boundaries_below(scores, amounts, sample.sizes)) is None:
        raise InputError("shares: every object has the same score, so none can be cut. Use other criteria.")
    model.cut_by, model.boundaries, bars = "shares", found, found.copy()
    if sample.previous is not None:
        for k, handicap in enumerate(model.handicaps(sample.previous)):
            if (middle := boundaries_below(net := scores - handicap, amounts[[k]], sample.sizes)) is not None:
                low, high = net[net < middle].max(), net[net > middle].min()
                clear = min((high - low) / 2, model.margin / 1000)
                bars[k] = bars[k] if low < bars[k] < high else np.clip(bars[k], low + clear, high - clear)
        model.shifts = (np.minimum.accumulate(bars) - found).tolist()


def _under_the_rules(sample: Sample, model: StrataModel, scores: Floats, options: StrataOptions) -> Fit:
    """Add the objects with gaps, and cut where the options say. Failing those and the method's own, k-means cuts."""
    complete, model.missing = scores, options.missing
    if options.pillars:
        rows = zip(
            options.pillars.items(), makeup(model.scaling.reference, model.criteria, options).tolist(), strict=True
        )
        model.pillars = {key: {name: row[model.criteria.index(name)] for name in own} for (key, own), row in rows}
    if sample.gapped is not None:
        scores = np.append(scores, model.scores(sample.gapped))
        kept = ~np.isnan(scores)
        gapped, scores = sample.gapped[:, kept[len(sample) :]], scores[kept]
        sample = replace(sample, positions=sample.positions[kept], gapped=gapped, **sample.rules_for(kept))
    if sample.previous is not None:
        model.margin = options.margin * float(complete.std())
    if model.entry.fit_jointly:
        model.grade_boundaries = model.boundaries.tolist()
    if options.settled_strata():
        model.n_strata = options.least_strata
    if sample.last_boundaries is not None:
        model.cut_by, model.boundaries = "last", sample.last_boundaries
    elif options.fixed_boundaries:
        model.cut_by, model.boundaries = "fixed", np.array(options.fixed_boundaries)
    elif options.shares:
        _cut_by_shares(sample, model, scores, options)
    elif not (model.entry.cut or model.entry.fit_jointly):
        model.boundaries = best_boundaries(complete, model.n_strata)
    return Fit(sample, model, scores)


def _fit_alone(sample: Sample, criteria: list[str], options: StrataOptions) -> Fit:
    near, method = sample.near, METHODS[options.method]
    model = StrataModel(method.name, criteria, sample.scaling, near.n_strata if near else options.least_strata)
    if len(sample) > method.most_objects:
        raise InputError(f"{method.name} takes at most {method.most_objects:,} objects. Use another method, or --by.")
    if options.strata == "auto" and not near:
        choose_strata(model, options, sample)
    if method.weigh:
        model.weights = method.weigh(model, options, sample)
    scores = _scored(model)
    if method.cut:
        model.boundaries = method.cut(model, scores)
    return _under_the_rules(sample, model, scores, options)


def fit_together(samples: list[Sample], criteria: list[str], options: StrataOptions) -> list[Fit]:
    if not (fit_jointly := METHODS[options.method].fit_jointly):
        return [_fit_alone(sample, criteria, options) for sample in samples]
    models = fit_jointly(samples, criteria, options)
    return [
        _under_the_rules(sample, model, _scored(model), options) for sample, model in zip(samples, models, strict=True)
    ]
