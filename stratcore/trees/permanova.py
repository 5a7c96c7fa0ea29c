"""One-way permutational analysis of variance."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stratcore.compute import Floats
from stratcore.errors import InputError
from stratcore.frames import as_text
from stratcore.trees.cases import Cases
from stratcore.trees.options import TreeOptions
from stratcore.trees.permutations import p_value
from stratcore.trees.predictors import Columns, Design
from stratcore.trees.search import level_weights


@dataclass(frozen=True)
class Permanova:
    """A test of whether groups differ in location. `r2` is the share of the sum of squares between them."""

    grouping: str
    groups: int
    pseudo_f: float
    r2: float
    p: float
    permutations: int


def _analyse(cases: Cases, labels: pd.Series, options: TreeOptions) -> Permanova:
    """Degrees of freedom count cases, whatever their weights."""
    everyone, labels = np.flatnonzero(labels.notna()), labels.dropna()
    columns = Design([labels], len(labels)).columns
    geometry, weights, groups = cases.geometry, cases.weights[everyone], int(columns.level_starts[-1])
    if not 2 <= groups < len(labels):
        raise InputError(f"PERMANOVA needs two groups or more, and a group of two cases. {labels.name!r} has {groups}.")
    sums = geometry.sums(everyone, Columns.none(len(labels)))

    def between(shuffled: Columns) -> Floats:
        squared_sums = np.diagonal(geometry.shuffled_products(sums, everyone, shuffled)[1], axis1=1, axis2=2)
        return (squared_sums / level_weights(shuffled.levels, weights, groups)).sum(axis=1)

    total = float(weights @ geometry.from_centre(sums, everyone))
    if total <= 0:
        raise InputError("All the dissimilarities are 0, so there is nothing to explain.")
    observed = float(between(columns)[0])
    reached = observed - 1e-10 * total  # a tie on paper reaches it
    p = p_value(between, reached, cases.shuffler(everyone, columns), options.permutations, [options.seed])
    within = (total - observed) / (len(labels) - groups)
    pseudo_f = observed / (groups - 1) / within if within > 0 else np.inf
    return Permanova(str(labels.name), groups, pseudo_f, observed / total, p, options.permutations)


def analyse_groupings(cases: Cases, options: TreeOptions) -> list[Permanova]:
    """The stage that tests each of the predictors' groupings."""
    return [_analyse(cases, as_text(column.iloc[cases.chosen]), options) for column in cases.predictors.groupings]
