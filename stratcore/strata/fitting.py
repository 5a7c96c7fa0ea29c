"""From checked objects to a model, by any method."""

from dataclasses import replace

import numpy as np

from stratcore.compute import Floats
from stratcore.errors import InputError, listed
from stratcore.options import StrataOptions
from stratcore.strata.certificate import prove
from stratcore.strata.evidence import weigh_strata_counts
from stratcore.strata.linstrat import descend, evolve, local_minima
from stratcore.strata.mixture import Mixture, fit_mixture, mixture_at, refine, without_empty_strata
from stratcore.strata.model import StrataModel
from stratcore.strata.pareto import merged_layer_boundaries
from stratcore.strata.partition import best_boundaries
from stratcore.strata.problem import Problem
from stratcore.strata.scaling import Scaling, fit_scaling, named_criteria
from stratcore.strata.screening import screen

MOST_OBJECTS = {"pareto": 300_000, "linstrat-evolution": 300_000}


def fit_model(
    values: Floats,
    criteria: list[str],
    options: StrataOptions,
    scaling: Scaling | None = None,
    near: StrataModel | None = None,
) -> tuple[StrataModel, Floats]:
    """The model and the objects' scores. A fit `near` another starts from its weights and proves nothing."""
    if values.shape[1] > MOST_OBJECTS.get(options.method, np.inf):
        raise InputError(
            f"{options.method} takes at most {MOST_OBJECTS[options.method]:,} objects. Use linstrat, or --by."
        )
    scaling = scaling or fit_scaling(values, criteria, options)
    model = StrataModel(options.method, criteria, scaling, near.n_strata if near else 0)
    if not near:
        model.n_strata = _choose_strata(model, options) if options.strata == "auto" else options.strata

    if options.learns_weights:
        _learn_weights(model, options, near)
    elif options.method == "authority":
        # The walk is reversible, so it rests on each criterion in proportion to the criterion's total.
        totals = scaling.apply(values).sum(axis=1)
        model.weights = totals / totals.sum()
    elif options.method in ("borda", "fixed"):
        model.weights = _fixed_weights(criteria, options.weights)

    scores = model.scores(values)
    model.decimals = 11 - int(np.floor(np.log10(max(np.abs(scores).max(), 1e-200))))
    scores = np.round(scores, model.decimals)
    if options.method == "pareto":
        layer = (-scores).astype(np.int64)
        model.boundaries = merged_layer_boundaries(scaling.apply(values), layer, model.n_strata)
    elif model.mixture:
        model.mixture["centres"] = [centre + scores.mean() for centre in model.mixture["centres"]]
        model.boundaries += scores.mean()
    else:
        model.boundaries = best_boundaries(scores, model.n_strata)
    return model, scores


def _fixed_weights(criteria: list[str], given: dict[str, float]) -> Floats:
    named_criteria("weights", list(given), criteria)
    if given and (absent := [name for name in criteria if name not in given]):
        raise InputError(f"weights: {listed(absent)} has none. Give each criterion a weight, 0 included.")
    weights = np.array([given.get(name, 1.0) for name in criteria])
    if not weights.sum():
        raise InputError("weights: they are all 0. Give one criterion a positive weight.")
    return weights / weights.sum()


def _choose_strata(model: StrataModel, options: StrataOptions) -> int:
    normalized = model.scaling.apply(model.scaling.reference)
    problem = screen(normalized, model.criteria, options, options.max_strata).problem(normalized, 2)
    if model.method == "fixed":
        scores = _fixed_weights(model.criteria, options.weights) @ normalized
        problem = Problem((scores - scores.mean())[None], np.zeros(1), np.ones(1), 2)
    model.evidence = weigh_strata_counts(problem, options.max_strata)
    best = min(model.evidence[1:], key=lambda row: row.bic)
    if model.evidence[0].bic < best.bic:
        model.notes.append("The scores show no layers: one stratum fits best. These strata only divide a continuum.")
    elif best is model.evidence[-1] and best.n_strata < options.max_strata:
        model.notes.append(f"There are too few objects to weigh more than {best.n_strata} strata.")
    elif best is model.evidence[-1]:
        model.notes.append(
            f"The evidence was still improving at {best.n_strata} strata, the most that were tried. Skewed "
            "criteria do that: try --normalize log, or choose the number that you need."
        )
    return best.n_strata


def _learn_weights(model: StrataModel, options: StrataOptions, near: StrataModel | None) -> None:
    normalized = model.scaling.apply(model.scaling.reference)
    screening = screen(normalized, model.criteria, options, model.n_strata)
    problem = screening.problem(normalized, model.n_strata)
    model.notes += screening.notes
    starts = None
    if near and near.weights is not None:
        starts = problem.feasible(np.array([screening.merged(np.array(w)) for w in [near.weights, *near.rivals]]))

    if options.method == "mixture":
        if starts is None:
            fit = fit_mixture(problem)
        else:
            fit = without_empty_strata(problem, refine(problem, _resumed(problem, starts[0], near)))
        weights, model.boundaries = fit.weights, fit.boundaries
        model.mixture = {"centres": fit.centres.tolist(), "shares": fit.shares.tolist(), "variance": fit.variance}
    elif starts is not None:
        found, reached = descend(problem, starts, tolerance=1e-7)
        weights = found[reached.argmin()]
    elif options.method == "linstrat-evolution":
        weights = evolve(problem, options.seed)
    else:
        minima = local_minima(problem)
        proof = prove(problem, minima[0], options.proof_effort)
        weights, model.lower_bound, model.splits = proof.weights, proof.lower_bound, proof.splits
        close = problem.objective(minima) < 1.25 * problem.objective(weights[None])
        others = np.abs(minima - weights).max(axis=1) > 0.02
        model.rivals = [screening.shared_out(rival).tolist() for rival in minima[close & others]]

    model.weights = screening.shared_out(np.where(weights > 1e-14, weights, 0))
    if problem.total(weights[None])[0] <= 1e-9 * (weights**2 @ np.diag(problem.scatter)):
        raise InputError(
            f"The criteria {listed(np.array(model.criteria)[model.weights > 1e-9])} cancel each other: one "
            "weighting gives every object the same score. Drop or --minimize one of them, or add objects."
        )


def _resumed(problem: Problem, weights: Floats, near: StrataModel | None) -> Mixture:
    start = mixture_at(problem, weights)
    if not (near and near.mixture):
        return start
    centres, shares = np.array(near.mixture["centres"]), np.array(near.mixture["shares"])
    return replace(start, centres=centres - centres @ shares, shares=shares, variance=near.mixture["variance"])
