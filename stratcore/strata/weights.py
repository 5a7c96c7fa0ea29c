"""Weights that users set, for criteria or for pillars. A pillar's score is a weighted mean of its own criteria."""

import numpy as np

from stratcore.compute import Floats
from stratcore.errors import InputError, listed
from stratcore.strata.model import StrataModel
from stratcore.strata.options import StrataOptions
from stratcore.strata.scaling import is_constant


def makeup(values: Floats, criteria: list[str], options: StrataOptions) -> Floats:
    """A row for each pillar, with each criterion's share of it. A constant criterion has none."""
    varies = np.array([not is_constant(row.min(), row.max()) for row in values])
    shares = [[options.weights.get(name, 1.0) * (name in own) for name in criteria] for own in options.pillars.values()]
    totals = (varying := np.array(shares) * varies).sum(axis=1, keepdims=True)
    return varying / np.where(totals, totals, 1)


def given_weights(model: StrataModel, options: StrataOptions, _: object = None) -> Floats:
    """Equal where none are given."""
    if options.pillars:
        of_pillars = np.array([options.pillar_weights.get(name, 1.0) for name in options.pillars])
        weights = of_pillars @ makeup(model.scaling.reference, model.criteria, options)
    elif options.weights and (absent := [name for name in model.criteria if name not in options.weights]):
        raise InputError(f"weights: {listed(absent)} has none. Give each criterion a weight, 0 included.")
    else:
        weights = np.array([options.weights.get(name, 1.0) for name in model.criteria])
    if not weights.sum():
        raise InputError("weights: they are all 0. Give a positive weight to something that varies.")
    return weights / weights.sum()
