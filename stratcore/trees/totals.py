"""Keeps differences in sampling effort from passing as differences between communities."""

from dataclasses import replace

import numpy as np

from stratcore.compute import TINY, Bools, Floats, Ints
from stratcore.dissimilarities.counts import row_totals
from stratcore.dissimilarities.matrix import Response
from stratcore.dissimilarities.responses import measure, measured_among
from stratcore.trees.cases import Cases, dimensions_of, sum_of_squares
from stratcore.trees.matrix_geometry import MatrixGeometry
from stratcore.trees.predictors import Design
from stratcore.trees.search import chance_gain, mean_gain, search

_SAMPLED = 1_000
_EVEN = 1.1  # totals whose greatest is within this of their least cannot matter
_CLEAR = 2  # times what noise would gain
_READS = 1_000
_PLAINLY = 5  # standard errors
_LEAST_SIDE = 3  # cases


def _equalized(response: Response) -> Response:
    return replace(response, options=response.options.model_copy(update={"totals": "equalize"}))


def _gain_at_random(geometry: MatrixGeometry, weights: Floats) -> float:
    return mean_gain(weights, sum_of_squares(geometry, weights, np.arange(len(weights))))


def _depths_differ(totals: Floats, left: Bools) -> bool:
    """Whether the totals are as great as those of reads, and plainly differ between the sides."""
    values = np.log(totals.clip(TINY))
    variance = sum(values[side].var() / max(int(side.sum()) - 1, 1) for side in (left, ~left))
    gap = values[left].mean() - values[~left].mean()
    return bool(np.median(totals) >= _READS and gap**2 > _PLAINLY**2 * variance)


def _driven_split(cases: Cases, response: Response, sample: Ints, totals: Floats) -> str:
    """Describes the strongest first split that, at equal totals, loses over half of its gain or fades into noise."""
    tested = [own for own in cases.predictors.groupings if own.name not in cases.predictors.frame]
    design = Design([own.iloc[cases.chosen] for own in tested], len(cases.at))
    at, everyone, weights = cases.at[sample], np.arange(len(sample)), cases.weights[sample]
    given = measured_among(cases.dissimilarity, response, at)
    geometry, found = MatrixGeometry(given.values, everyone, weights), []
    at_random, dimensions = (
        _gain_at_random(geometry, weights),
        dimensions_of(geometry, np.argsort(cases.id_rank[sample])),
    )
    for own in filter(lambda each: each.predictors, (cases.design, design)):
        sums = geometry.sums(everyone, columns := own.columns.of(sample))
        splits = search(geometry.products(sums, everyone, columns), weights, columns, _LEAST_SIDE * weights.mean(), 0.0)
        for k, (gain, breadth) in enumerate(zip(splits.gains, splits.breadths, strict=True)):
            times, clear, left = gain / at_random, _CLEAR * chance_gain(breadth, dimensions), splits.left_of(k, columns)
            if times > clear or (gain > 0 and _depths_differ(totals, left)):
                found.append((times, clear, own.predictors[own.owners[k]].name, left))
    if not found:
        return ""
    found.sort(key=lambda each: -each[0])
    sides = np.array([weights * left / (weights @ left) - weights * ~left / (weights @ ~left) for *_, left in found])
    equal = MatrixGeometry(measure(_equalized(response.of(at))).values, everyone, weights)
    kept = equal.squared_norms(everyone, sides) / geometry.squared_norms(everyone, sides)
    against_noise = at_random / max(_gain_at_random(equal, weights), TINY)
    for (times, clear, name, left), share in zip(found, kept, strict=True):
        then = times * share * against_noise
        fades = then < min(clear, times) and _depths_differ(totals, left)
        if share < 0.5 or fades:
            low, high = sorted(float(f"{np.median(totals[side]):.3g}") for side in (left, ~left))
            return (
                f"Samples' totals differ with {name!r} (medians of {low:,.9g} and {high:,.9g}), and "
                f"{1 - min(share, then / times):.0%} of that difference between communities vanishes at equal totals."
            )
    return ""


def with_fair_totals(cases: Cases) -> Cases:
    """The cases, measured on shares if their totals would drive the result and the user has not said that they may."""
    response = cases.dissimilarity.response
    if not response or not response.options.leaves_totals_open:
        return cases
    sample = np.sort(cases.sample(_SAMPLED))
    totals = row_totals(response.frame.take(cases.at[sample]))
    if totals.max() <= _EVEN * totals.min() or not (finding := _driven_split(cases, response, sample, totals)):
        return cases
    remedy = "So shares were compared. If totals are meaningful, as with equal effort, add --totals meaningful."
    return replace(cases, dissimilarity=measure(_equalized(response)), notes=[f"{finding} {remedy}", *cases.notes])
