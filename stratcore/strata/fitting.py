"""From one group's scaling to its model, by any method."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from stratcore.compute import Floats, Ints
from stratcore.errors import InputError
from stratcore.strata.coherence import distances_to_criteria
from stratcore.strata.evidence import choose_strata
from stratcore.strata.model import StrataModel
from stratcore.strata.options import StrataOptions
from stratcore.strata.partition import best_boundaries, within_strata
from stratcore.strata.scaling import Scaling

PROVEN_GAP = 1e-6
_DIGITS = 12  # scores keep this many, so that sums which are equal on paper tie


@dataclass(frozen=True)
class Draws:
    weights: Floats
    """A row for each bootstrap draw that could be fitted."""
    counts: np.ndarray
    """For each stratum, the draws that put each object in it."""


@dataclass(frozen=True)
class Fit:
    positions: Ints
    """Of the placed objects in the whole table. Every array on objects follows their order."""
    model: StrataModel
    scores: Floats
    draws: Draws | None = None
    refits: pd.DataFrame | None = None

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


def fit_model(
    scaling: Scaling, criteria: list[str], options: StrataOptions, near: StrataModel | None = None
) -> tuple[StrataModel, Floats]:
    """The model and the objects' scores. A fit `near` another starts from its weights and proves nothing."""
    model = StrataModel(options.method, criteria, scaling, near.n_strata if near else options.least_strata)
    method = model.entry
    if model.n_objects > method.most_objects:
        raise InputError(f"{method.name} takes at most {method.most_objects:,} objects. Use another method, or --by.")
    if options.strata == "auto" and not near:
        choose_strata(model, options)
    if method.weigh:
        model.weights = method.weigh(model, options, near)
    scores = model.scores(scaling.reference)
    magnitude = int(np.floor(np.log10(np.abs(scores).max(initial=1e-200))))
    model.decimals = _DIGITS - 1 - magnitude
    scores = np.round(scores, model.decimals)
    model.boundaries = method.cut(model, scores) if method.cut else best_boundaries(scores, model.n_strata)
    return model, scores
