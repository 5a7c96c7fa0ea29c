"""A tree as the rows of its output tables."""

import numpy as np
import pandas as pd

from stratcore.store import schemas
from stratcore.store.schemas import Schema
from stratcore.trees.describing import ordination
from stratcore.trees.result import Tree


def _leaves(tree: Tree, responded: pd.Index, described: pd.Index) -> pd.DataFrame:
    axes, squared = ordination(tree.cases), tree.squared_distances
    placed = pd.DataFrame(
        {"leaf": tree.leaves.astype("Int64"), "medoid": tree.leaves.map(tree.medoids), "squared_distance": squared}
    )
    placed = placed.assign(distance=np.sqrt(squared.clip(0)), axis_1=axes[:, 0], axis_2=axes[:, 1])
    if not (len(placed) == len(responded) == len(described)):
        ids = responded.append(described.difference(responded, sort=False))
        placed = placed.reindex(ids)
        reasons = np.select(
            [~ids.isin(responded), ~ids.isin(described)], ["no response", "no predictors"], "its weight is 0"
        )
        placed["reason"] = pd.Series(reasons, ids).where(placed["leaf"].isna())
    return placed.reset_index(names="id")


def tree_tables(tree: Tree, responded: pd.Index, described: pd.Index) -> dict[Schema, pd.DataFrame]:
    """`responded` and `described` are all the IDs of the response and of the predictors."""
    return {
        schemas.LEAVES: _leaves(tree, responded, described),
        schemas.NODES: tree.nodes,
        schemas.CURVE: tree.curve,
        schemas.IMPORTANCE: tree.importance.reset_index(),
        schemas.RUNNERS_UP: tree.runners_up,
        schemas.LEAF_PROFILES: tree.profiles,
        schemas.DRIVERS: tree.drivers,
        schemas.INDICATORS: tree.indicators,
    }
