"""Evidence for the number of strata."""

from dataclasses import dataclass, replace

import numpy as np

from stratcore.strata.mixture import fit_mixture, mixture_at, refine
from stratcore.strata.problem import Problem

_WEIGHED_OBJECTS = 30_000


@dataclass(frozen=True)
class Evidence:
    n_strata: int
    log_likelihood: float
    bic: float
    separation: float | None
    """The least gap between neighbouring centres, in standard deviations of a stratum."""


def weigh_strata_counts(problem: Problem, most: int) -> list[Evidence]:
    """The mixture's BIC for 1 to `most` strata. The least is best."""
    problem = problem.thinned(_WEIGHED_OBJECTS)
    n, m = problem.size, len(problem.lower)
    no_layers = -n * (np.log(2 * np.pi) + 1) / 2
    evidence = [Evidence(1, no_layers, -2 * no_layers, None)]
    sized = [replace(problem, n_strata=k) for k in range(2, max(2, min(most, n // 3)) + 1)]
    directions = [fit_mixture(each).weights for each in sized]
    for index, each in enumerate(sized):
        # Layers found for a neighbouring count are a start that this count's own search can miss.
        nearby = directions[max(0, index - 1) : index + 2]
        fits = [refine(each, mixture_at(each, weights), priors=False) for weights in nearby]
        fit = max(fits, key=lambda fit: fit.log_likelihood)
        parameters = m - 1 + 2 * (each.n_strata - 1)
        gaps = -np.diff(fit.centres) / np.sqrt(fit.variance)
        bic = parameters * np.log(n) - 2 * fit.log_likelihood
        evidence.append(Evidence(each.n_strata, fit.log_likelihood, bic, gaps.min() if len(gaps) else None))
    return evidence
