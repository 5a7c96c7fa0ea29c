"""A grown tree as plain data. Nodes are numbered from 0 in depth-first order, left first."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stratcore.compute import Bools, Floats, Ints
from stratcore.trees.geometry import Mixes
from stratcore.trees.predictors import Predictor, encoded
from stratcore.trees.routes import PREDICTOR, RIGHT, Routes, follow
from stratcore.trees.splits import Range, Split, routes_of

_ARRAYS = {"parent": int, "depth": int, "weight": float, "sum_of_squares": float, "gain": float, "p": float}


@dataclass(repr=False)
class TreeModel:
    predictors: list[Predictor]
    routes: Routes
    saw_missing: Bools
    parent: Ints
    depth: Ints
    weight: Floats
    sum_of_squares: Floats
    gain: Floats
    """What the node's split removes from the sum of squares; 0 in a leaf."""
    p: Floats
    """Of the permutation test at the node; NaN where there was none."""

    def __post_init__(self) -> None:
        later = np.flatnonzero(self.parent[1:] != np.arange(len(self.parent) - 1)) + 1
        self.right[self.parent[later]] = later

    @cached_property
    def is_leaf(self) -> Bools:
        return self.routes[0][:, PREDICTOR] < 0

    @property
    def right(self) -> Ints:
        """Each node's right child. Its left child is the next node."""
        return self.routes[0][:, RIGHT]

    @cached_property
    def splits(self) -> list[Split | None]:
        leaves, missing = self.is_leaf.tolist(), self.saw_missing.tolist()
        return [
            None if leaf else Split.at(self.routes, k, self.predictors, missing[k]) for k, leaf in enumerate(leaves)
        ]

    @cached_property
    def end(self) -> Ints:
        """Where each node's subtree ends."""
        last = np.where(self.is_leaf, np.arange(len(self.parent)), self.right)
        while not self.is_leaf[last].all():
            last = last[last]
        return last + 1

    @property
    def leaf_number(self) -> Ints:
        """1, 2, ... from left to right, for the nodes that are leaves."""
        return np.cumsum(self.is_leaf)

    def route(self, values: Floats) -> Ints:
        """The leaf node of each column of encoded predictor values."""
        leaf, cases = np.empty(values.shape[1], np.int64), np.arange(values.shape[1])
        follow(self.routes, np.array(values.T, order="C"), cases, -1, cases, leaf)
        return leaf

    @property
    def used(self) -> list[int]:
        return np.unique(self.routes[0][~self.is_leaf, PREDICTOR]).tolist()

    def encode(self, frame: pd.DataFrame) -> Floats:
        return encoded(self.predictors, self.used, frame)

    def expectation(self, nodes: Ints, weights: Floats) -> Callable[[pd.DataFrame], tuple[Mixes, Ints]]:
        """Given the training cases' leaf `nodes`, a function from new cases to the leaves' mixes, and each one's."""
        order, sizes = np.argsort(nodes, kind="stable"), np.bincount(nodes, minlength=len(self.parent))
        mixes = Mixes(np.append(0, np.cumsum(sizes)), order, (weights / np.bincount(nodes, weights)[nodes])[order])
        return lambda frame: (mixes, self.route(self.encode(frame)))

    def keeping(self, split: Bools) -> TreeModel:
        """The subtree in which only the nodes `split` are split."""
        kept = np.flatnonzero(np.append(True, split[self.parent[1:]]))
        arrays = {name: getattr(self, name)[kept] for name in _ARRAYS}
        arrays["parent"] = np.append(-1, np.searchsorted(kept, arrays["parent"][1:]))
        arrays["gain"] = arrays["gain"] * split[kept]
        nodes, thresholds, sides = self.routes[0][kept], self.routes[1][kept], self.routes[2]
        nodes[~split[kept], PREDICTOR] = -1
        return TreeModel(self.predictors, (nodes, thresholds, sides), self.saw_missing[kept], **arrays)

    @cached_property
    def conditions(self) -> list[str]:
        """What sends a case from each node's parent to it."""
        conditions = [""] * len(self.parent)
        for node, split in enumerate(self.splits):
            if split:
                for child, left in ((node + 1, True), (self.right[node], False)):
                    conditions[child] = split.in_words(self.predictors[split.predictor], left)
        return conditions

    @cached_property
    def rules(self) -> list[str]:
        """The conditions from the root to each node, less those that a later one implies."""
        paths: list[dict[tuple[int, object], str]] = [{}]
        for node, parent in enumerate(self.parent[1:].tolist(), start=1):
            split, condition = self.splits[parent], self.conditions[node]
            assert split is not None
            side = "levels" if split.left_levels else "missing" if split.threshold is None else node == parent + 1
            worded = f"({condition})" if condition.endswith(" or missing") else condition
            paths.append(paths[parent] | {(split.predictor, side): worded})
        return [" and ".join(path.values()) or "all cases" for path in paths]

    @property
    def merged_rules(self) -> list[str]:
        """For each leaf, with all the conditions on one predictor said as one."""
        paths: list[dict[int, Range]] = [{}]
        for node, parent in enumerate(self.parent[1:].tolist(), start=1):
            split = self.splits[parent]
            assert split is not None
            narrowed = paths[parent].get(split.predictor, Range()).after(split, left=node == parent + 1)
            paths.append(paths[parent] | {split.predictor: narrowed})

        def in_words(path: dict[int, Range]) -> str:
            parts = [own.in_words(self.predictors[j]) for j, own in path.items()]
            return " and ".join(f"({part})" if " or " in part and len(parts) > 1 else part for part in parts)

        return [in_words(paths[node]) or "all cases" for node in np.flatnonzero(self.is_leaf)]

    def to_data(self) -> dict[str, Any]:
        return {
            "predictors": [vars(predictor) for predictor in self.predictors],
            "splits": [split and vars(split) for split in self.splits],
            **{name: [None if x != x else x for x in getattr(self, name).tolist()] for name in _ARRAYS},
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> TreeModel:
        predictors = [Predictor(**predictor) for predictor in data["predictors"]]
        splits = [split and Split(**split) for split in data["splits"]]
        arrays: dict[str, np.ndarray] = {name: np.array(data[name], kind) for name, kind in _ARRAYS.items()}
        saw_missing = np.array([bool(split and split.saw_missing) for split in splits])
        return cls(predictors, routes_of(splits, predictors), saw_missing, **arrays)
