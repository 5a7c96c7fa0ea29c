"""From one group's scaling to its model, by any method."""

from dataclasses import dataclass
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
from stratcore.strata.partition import best_boundaries, within_strata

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
        return self.model.strata(self.scores)

    @cached_property
    def objective(self) -> float:
        return within_strata(self.scores, self.strata)

    @property
    def lower_bound(self) -> float | None:
        return None if self.model.lower_bound is None else min(self.model.lower_bound, self.objective)

    @property
    def gap(self) -> float | None:
        if self.lower_bound is None:
            return None
        only_rounding = self.objective <= 10.0**-_DIGITS * self.scores.var() * len(self.scores)
        return 0.0 if only_rounding else 1 - self.lower_bound / self.objective

    @cached_property
    def distances(self) -> Floats:
        """To the strata of each criterion alone."""
        return distances_to_criteria(self.model.normalized(), self.strata, self.model.n_strata)


def _scored(model: StrataModel) -> Floats:
    scores = model.scores(model.scaling.reference)
    magnitude = int(np.floor(np.log10(np.abs(scores).max(initial=1e-200))))
    model.decimals = _DIGITS - 1 - magnitude
    return np.round(scores, model.decimals)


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
    model.boundaries = method.cut(model, scores) if method.cut else best_boundaries(scores, model.n_strata)
    return Fit(sample, model, scores)


def fit_together(samples: list[Sample], criteria: list[str], options: StrataOptions) -> list[Fit]:
    if not (fit_jointly := METHODS[options.method].fit_jointly):
        return [_fit_alone(sample, criteria, options) for sample in samples]
    models = fit_jointly(samples, criteria, options)
    return [Fit(sample, model, _scored(model)) for sample, model in zip(samples, models, strict=True)]
