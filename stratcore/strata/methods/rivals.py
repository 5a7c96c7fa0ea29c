"""The usual methods of composite indicators and of decision analysis."""

import numpy as np

from stratcore.compute import Floats
from stratcore.errors import listed
from stratcore.strata.method import METHODS, WEIGHTED, Method
from stratcore.strata.model import StrataModel
from stratcore.strata.weights import given_weights

_ROUNDING = 1e-9  # of a loading


def _first_component(model: StrataModel, *_: object) -> Floats:
    """Its loadings, turned to point to more and scaled so that their sizes sum to 1."""
    loadings = np.linalg.eigh(np.atleast_2d(np.cov(model.normalized())))[1][:, -1]
    loadings = np.where(np.abs(loadings) > _ROUNDING, loadings, 0)
    if abs(lean := loadings.sum()) <= _ROUNDING:
        name, lean = min((name, loading) for name, loading in zip(model.criteria, loadings, strict=True) if loading)
        model.notes.append(
            f"The first component has no better end. It was turned to favour {name!r}, for its name alone."
        )
    loadings *= np.sign(lean)
    if (loadings < 0).any():
        against = listed(np.array(model.criteria)[loadings < 0])
        model.notes.append(f"The first component gives {against} a negative weight, so being better on it costs.")
    return loadings / np.abs(loadings).sum() + 0.0


def _closeness(normalized: Floats, reference: Floats, weights: Floats) -> Floats:
    """A new object past the ideal on a criterion counts as at it, or being better would cost."""
    to_worst, to_ideal = np.zeros((2, normalized.shape[1]))
    for own, fitted, weight in zip(normalized, reference, weights, strict=True):
        worst, ideal = fitted.min(), fitted.max()
        own = own.clip(worst, ideal)
        to_worst += np.square(weight * (own - worst))
        to_ideal += np.square(weight * (own - ideal))
    to_worst, both = np.sqrt(to_worst), np.sqrt(to_worst) + np.sqrt(to_ideal)
    return np.divide(to_worst, both, out=np.zeros_like(both), where=both > 0)


def _net_flows(normalized: Floats, reference: Floats, weights: Floats) -> Floats:
    """Sorted prefix sums give each object's sum over all others, without visiting pairs."""
    flows, count = np.zeros(normalized.shape[1]), reference.shape[1]
    for own, fitted, weight in zip(normalized, reference, weights, strict=True):
        if threshold := fitted.std():
            own, others = (own - fitted.mean()) / threshold, np.sort(fitted - fitted.mean()) / threshold
            sums = np.append(0, np.cumsum(others))
            beaten, reached = np.searchsorted(others, own - 1), np.searchsorted(others, own + 1)
            partly = own * (reached - beaten) - (sums[reached] - sums[beaten])
            flows += weight * (beaten - (count - reached) + partly)
    return flows / (count - 1)


METHODS.add(Method("pca", "the first principal component of the criteria", _first_component))
_CLOSENESS = "its relative closeness to the ideal object (TOPSIS)"
METHODS.add(Method("topsis", _CLOSENESS, given_weights, _closeness, options=WEIGHTED, scaling="length"))
_FLOW = "its net outranking flow, with preference rising linearly up to one standard deviation (PROMETHEE II)"
METHODS.add(Method("promethee", _FLOW, given_weights, _net_flows, options=WEIGHTED))
