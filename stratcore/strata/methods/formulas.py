"""Methods whose weights or scores are a formula."""

import numpy as np

from stratcore.compute import Floats
from stratcore.strata.method import METHODS, WEIGHTED, Method
from stratcore.strata.model import StrataModel
from stratcore.strata.weights import given_weights


def _authority(model: StrataModel, *_: object) -> Floats:
    """The walk is reversible, so it rests on each criterion in proportion to the criterion's total."""
    totals = model.normalized().sum(axis=1)
    return totals / totals.sum()


def _ng(normalized: Floats, *_: object) -> Floats:
    total, best = np.zeros(normalized.shape[1]), np.full(normalized.shape[1], -np.inf)
    for count, criterion in enumerate(normalized, start=1):
        total += criterion
        np.maximum(best, total / count, out=best)
    return best


METHODS.add(Method("fixed", "a weighted sum with fixed weights", given_weights, options=WEIGHTED))
METHODS.add(Method("borda", "the sum of its ranks on the criteria (Borda)", given_weights, options=(), scaling="count"))
_WALK = "a weighted sum, with the stationary weights of a walk between criteria and objects (authority ranking)"
METHODS.add(Method("authority", _WALK, _authority, scaling="range"))
_RUNNING_MEAN = "the largest running mean of its criteria, in their order of importance (Ng)"
METHODS.add(Method("ng", _RUNNING_MEAN, score=_ng, scaling="range"))
