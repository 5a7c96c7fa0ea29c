"""One-way permutational analysis of variance."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stratcore.compute import Floats
from stratcore.dissimilarities.matrix import Dissimilarity
from stratcore.errors import InputError
from stratcore.options import TreeOptions
from stratcore.trees.cases import Cases, join, per_case
from stratcore.trees.permutations import p_value
from stratcore.trees.predictors import Columns, Design
from stratcore.trees.search import level_weights


@dataclass(frozen=True)
class Permanova:
    groups: int
    pseudo_f: float
    r2: float
    p: float
    permutations: int


def analyse_grouping(cases: Cases, grouping: pd.Series, options: TreeOptions) -> Permanova:
    """`grouping` is in the cases' order. Degrees of freedom count cases, whatever their weights."""
    labels = per_case(str(grouping.name), "PERMANOVA", grouping.to_frame(str(grouping.name)))
    columns = Design(labels.astype("str").to_frame()).columns
    geometry, everyone, groups = cases.geometry, np.arange(len(labels)), int(columns.level_starts[-1])
    if not 2 <= groups < len(labels):
        raise InputError(
            f"PERMANOVA needs two groups or more, and a group with two cases. {grouping.name!r} has {groups}."
        )

    sums = geometry.sums(everyone, Columns.none(len(labels)))

    def between(shuffled: Columns) -> Floats:
        _, pairs = geometry.shuffled_products(sums, everyone, shuffled)
        return (np.diagonal(pairs, axis1=1, axis2=2) / level_weights(shuffled.levels, cases.weights, groups)).sum(
            axis=1
        )

    total = float(cases.weights @ geometry.from_centre(sums, everyone))
    if total <= 0:
        raise InputError("All the dissimilarities are 0, so there is nothing to explain.")
    observed = float(between(columns)[0])
    p = p_value(
        between, observed - 1e-10 * total, cases.shuffler(everyone, columns), options.permutations, [options.seed]
    )
    within = (total - observed) / (len(labels) - groups)
    pseudo_f = observed / (groups - 1) / within if within > 0 else np.inf
    return Permanova(groups, pseudo_f, observed / total, p, options.permutations)


def permanova(
    dissimilarity: Dissimilarity | pd.DataFrame,
    groups: pd.Series,
    *,
    permutations: int = 999,
    weights: pd.Series | None = None,
    blocks: pd.Series | None = None,
    seed: int = 0,
) -> Permanova:
    """Test whether the groups, given by ID, differ in location."""
    name = str(groups.name or "groups")
    cases = join(dissimilarity, groups.astype("category").to_frame(name), weights, blocks)
    return analyse_grouping(cases, cases.frame[name], TreeOptions.checked(permutations=permutations, seed=seed))
