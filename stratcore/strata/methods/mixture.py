"""The probabilistic model as a method."""

from dataclasses import replace

import numpy as np

from stratcore.compute import Floats
from stratcore.strata.method import BOUNDED, METHODS, Method
from stratcore.strata.mixture import fit_mixture, mixture_at, refine, without_empty_strata
from stratcore.strata.model import Sample, StrataModel
from stratcore.strata.options import StrataOptions
from stratcore.strata.screening import Learning

_APART = 2.5  # standard deviations; two layers any closer leave hardly a dip between them


def _weigh(model: StrataModel, options: StrataOptions, sample: Sample) -> Floats:
    learning = Learning.for_model(model, options)
    problem, near = learning.problem, sample.near
    if sample.untested:
        problem = replace(problem, lower=problem.most_equal(), upper=problem.most_equal())
        fit = without_empty_strata(problem, refine(problem, mixture_at(problem, problem.lower)))
        model.notes.append("It has too few objects or distinct values to test for layers, so its weights are equal.")
    elif near and near.mixture:
        centres, shares = np.array(near.mixture["centres"]), np.array(near.mixture["shares"])
        resumed = {"centres": centres - centres @ shares, "shares": shares, "variance": near.mixture["variance"]}
        start = replace(mixture_at(problem, learning.starts(near)[0]), **resumed)
        fit = without_empty_strata(problem, refine(problem, start))
    elif sample.start is not None:
        fit = without_empty_strata(
            problem, refine(problem, mixture_at(problem, learning.screening.merged(sample.start)))
        )
    else:
        fit = fit_mixture(problem)
    for k in np.flatnonzero(-np.diff(fit.centres) < _APART * np.sqrt(fit.variance)) + 1:
        model.notes.append(f"Strata {k} and {k + 1} have no gap between them. --strata auto counts the layers.")
    model.boundaries = fit.boundaries
    model.mixture = {"centres": fit.centres.tolist(), "shares": fit.shares.tolist(), "variance": fit.variance}
    return learning.finish(fit.weights)


def _cut(model: StrataModel, scores: Floats) -> Floats:
    """The mixture was fitted to centred scores."""
    assert model.mixture
    model.mixture["centres"] = [centre + scores.mean() for centre in model.mixture["centres"]]
    return model.boundaries + scores.mean()


_ABOUT = "a weighted sum that follows a Gaussian mixture with one variance, and put in its most probable stratum"
_FEWER = "no object belongs to the others"
METHODS.add(Method("mixture", _ABOUT, _weigh, cut=_cut, options=BOUNDED, needs_layers=True, why_fewer_strata=_FEWER))
