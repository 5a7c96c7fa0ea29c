"""Keeps differences in sampling effort from passing as differences between communities."""

from dataclasses import replace

import numpy as np

from stratcore.compute import Floats, Ints
from stratcore.dissimilarities.counts import row_totals
from stratcore.dissimilarities.matrix import Response
from stratcore.dissimilarities.responses import measure, measured_among
from stratcore.trees.cases import Cases, dimensions_of
from stratcore.trees.matrix_geometry import MatrixGeometry
from stratcore.trees.predictors import Design
from stratcore.trees.search import chance_gain, mean_gain, search

_SAMPLED = 1_000
_EVEN = 1.1  # totals whose greatest is within this of their least cannot matter
_CLEAR = 2  # times what noise would gain
_LEAST_SIDE = 3  # cases


def _equalized(response: Response) -> Response:
    return replace(response, options=response.options.model_copy(update={"totals": "equalize"}))


def _driven_split(cases: Cases, response: Response, sample: Ints, totals: Floats) -> str:
    """Describes the strongest first split that loses over half of its gain at equal totals, if there is one."""
    tested = [own for own in cases.predictors.groupings if own.name not in cases.predictors.frame]
    design = Design([own.iloc[cases.chosen] for own in tested], len(cases.at))
    at, everyone, weights = cases.at[sample], np.arange(len(sample)), cases.weights[sample]
    given = measured_among(cases.dissimilarity, response, at)
    geometry, found = MatrixGeometry(given.values, everyone, weights), []
    for own in filter(lambda each: each.predictors, (cases.design, design)):
        sums = geometry.sums(everyone, columns := own.columns.of(sample))
        total, dimensions = (
            float(weights @ geometry.from_centre(sums, everyone)),
            dimensions_of(geometry, np.argsort(cases.id_rank[sample])),
        )
        splits = search(geometry.products(sums, everyone, columns), weights, columns, _LEAST_SIDE * weights.mean(), 0.0)
        for k, (gain, breadth) in enumerate(zip(splits.gains, splits.breadths, strict=True)):
            if gain > _CLEAR * mean_gain(weights, total) * chance_gain(breadth, dimensions):
                found.append((gain, own.predictors[own.owners[k]].name, splits.left_of(k, columns)))
    if not found:
        return ""
    found.sort(key=lambda each: -each[0])
    sides = np.array([weights * left / (weights @ left) - weights * ~left / (weights @ ~left) for _, _, left in found])
    equal = MatrixGeometry(measure(_equalized(response.of(at))).values, everyone, weights)
    kept = equal.squared_norms(everyone, sides) / geometry.squared_norms(everyone, sides)
    for (_, name, left), share in zip(found, kept, strict=True):
        if share < 0.5:
            low, high = sorted(float(f"{np.median(totals[side]):.3g}") for side in (left, ~left))
            return (
                f"Samples' totals differ with {name!r} (medians of {low:,.9g} and {high:,.9g}), and "
                f"{min(1 - share, 1):.0%} of that difference between communities vanishes at equal totals."
            )
    return ""


def with_fair_totals(cases: Cases) -> Cases:
    """The cases, measured on shares if their totals would drive the result and the user has not said that they may."""
    response = cases.dissimilarity.response
    if not response or response.options.totals != "auto" or "totals" in response.options.idle():
        return cases
    sample = np.sort(cases.sample(_SAMPLED))
    totals = row_totals(response.frame.take(cases.at[sample]))
    if totals.max() <= _EVEN * totals.min() or not (finding := _driven_split(cases, response, sample, totals)):
        return cases
    remedy = "So shares were compared. If totals are meaningful, as with equal effort, add --totals meaningful."
    return replace(cases, dissimilarity=measure(_equalized(response)), notes=[f"{finding} {remedy}", *cases.notes])
