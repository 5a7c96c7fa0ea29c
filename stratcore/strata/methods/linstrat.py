"""Orlov and Mirkin's linear stratification: the weights that make the thinnest strata."""

from typing import Any

import numpy as np

from stratcore.compute import Floats
from stratcore.strata.certificate import prove
from stratcore.strata.descent import SAME_WEIGHTS, descend, local_minima
from stratcore.strata.method import BOUNDED, METHODS, Method
from stratcore.strata.model import Sample, StrataModel
from stratcore.strata.options import StrataOptions
from stratcore.strata.screening import Learning

_RIVAL_MARGIN = 1.25  # a local minimum with an f up to this many times the least may win in a resample
_DRAW_TOLERANCE = 1e-7  # far finer than the differences between draws
_POPULATION, _GENERATIONS, _STEP = 300, 100, 0.01  # the authors' settings


def _refit(learning: Learning, near: StrataModel) -> Floats:
    found, reached = descend(learning.problem, learning.starts(near), _DRAW_TOLERANCE)
    return learning.finish(found[reached.argmin()])


def _proven(model: StrataModel, options: StrataOptions, sample: Sample) -> Floats:
    learning = Learning.for_model(model, options)
    if sample.near:
        return _refit(learning, sample.near)
    problem = learning.problem
    minima = local_minima(problem)
    proof = prove(problem, minima[0], options.proof_effort)
    model.lower_bound, model.splits = proof.lower_bound, proof.splits
    close = problem.objective(minima) < _RIVAL_MARGIN * problem.objective(proof.weights[None])
    others = np.abs(minima - proof.weights).max(axis=1) > SAME_WEIGHTS
    model.rivals = [learning.screening.shared_out(rival).tolist() for rival in minima[close & others]]
    return learning.finish(proof.weights)


def _evolved(model: StrataModel, options: StrataOptions, sample: Sample) -> Floats:
    """Gaussian mutation, with the best vector kept."""
    learning = Learning.for_model(model, options)
    if sample.near:
        return _refit(learning, sample.near)
    problem, random = learning.problem, np.random.default_rng(options.seed)
    weights = problem.feasible(random.dirichlet(np.ones(len(problem.lower)), _POPULATION))
    best, least = weights[0], np.inf
    for _ in range(_GENERATIONS):
        values = problem.objective(weights)
        if values.min() < least:
            best, least = weights[values.argmin()].copy(), values.min()
        weights[values.argmax()] = best
        weights = problem.feasible(weights + random.normal(0, _STEP, weights.shape))
    return learning.finish(best)


_AIM = "a weighted sum, with the weights that minimize the squared distances from scores to their stratum's centre"
_OPTIONS = (*BOUNDED, "proof_effort")
METHODS.add(Method("linstrat", f"{_AIM} (Orlov and Mirkin)", _proven, options=_OPTIONS, needs_layers=True))
_ABOUT = f"{_AIM}, as an evolutionary search finds them"
_SLOW: dict[str, Any] = {"most_objects": 300_000, "refit_by": "linstrat"}
METHODS.add(Method("linstrat-evolution", _ABOUT, _evolved, options=_OPTIONS, needs_layers=True, **_SLOW))
