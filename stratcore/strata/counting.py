"""Chooses the number of strata, by the mixture's BIC."""

from dataclasses import replace
from typing import Any

import numpy as np

from stratcore.strata.mixture import fit_mixture, mixture_at, refine
from stratcore.strata.model import Sample, StrataModel
from stratcore.strata.options import StrataOptions
from stratcore.strata.problem import Problem
from stratcore.strata.screening import screen

_WEIGHED_OBJECTS = 30_000  # more would only sharpen a verdict that is already clear
_LEAST_STRATUM = 3  # objects for each stratum weighed: fewer cannot show a centre and a spread


def _weigh_counts(problem: Problem, most: int) -> list[dict[str, Any]]:
    """A row for each count from 1 to `most`. The least BIC is best."""
    problem = problem.thinned(_WEIGHED_OBJECTS)
    n_criteria, n_objects = problem.columns.shape
    no_layers = -n_objects * (np.log(2 * np.pi) + 1) / 2
    rows = [{"n_strata": 1, "log_likelihood": no_layers, "bic": -2 * no_layers, "separation": None}]
    most = max(2, min(most, n_objects // _LEAST_STRATUM))
    sized = [replace(problem, n_strata=count) for count in range(2, most + 1)]
    directions = [fit_mixture(each).weights for each in sized]
    for index, each in enumerate(sized):
        # Layers found for a neighbouring count are a start that this count's own search can miss.
        nearby = directions[max(0, index - 1) : index + 2]
        fits = [refine(each, mixture_at(each, weights), priors=False) for weights in nearby]
        fit = max(fits, key=lambda fit: fit.log_likelihood)
        parameters = n_criteria - 1 + 2 * (each.n_strata - 1)
        bic = parameters * np.log(n_objects) - 2 * fit.log_likelihood
        separation = min(-np.diff(fit.centres) / np.sqrt(fit.variance), default=None)
        rows.append(dict(zip(rows[0], (each.n_strata, fit.log_likelihood, bic, separation), strict=True)))
    return rows


def likeliest_count(problem: Problem, most: int) -> int:
    return int(min(_weigh_counts(problem, most)[1:], key=lambda row: row["bic"])["n_strata"])


def choose_strata(model: StrataModel, options: StrataOptions, sample: Sample) -> None:
    normalized, method = model.normalized(), model.entry
    problem = screen(normalized, model.criteria, options, options.max_strata).problem(normalized, 2)
    if method.weigh and "weights" in method.options:  # the user has settled the direction
        scores = method.weigh(model, options, sample) @ normalized
        problem = Problem((scores - scores.mean())[None], np.zeros(1), np.ones(1), 2)
    model.evidence = _weigh_counts(problem, options.max_strata)
    best = min(model.evidence[1:], key=lambda row: row["bic"])
    model.n_strata = best["n_strata"]
    if model.evidence[0]["bic"] < best["bic"]:
        model.notes.append("The scores show no layers: one stratum fits best. These strata only divide a continuum.")
    elif best is model.evidence[-1] and model.n_strata < options.max_strata:
        model.notes.append(f"There are too few objects to weigh more than {model.n_strata} strata.")
    elif best is model.evidence[-1]:
        model.notes.append(
            f"The evidence was still improving at {model.n_strata} strata, the most that were tried. Skewed "
            "criteria do that: try --method auto, or choose the number that you need."
        )
