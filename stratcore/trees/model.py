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
from stratcore.trees.splits import Range, Split

_ARRAYS = {"parent": int, "depth": int, "weight": float, "sum_of_squares": float, "gain": float, "p": float}


@dataclass(repr=False)
class TreeModel:
    predictors: list[Predictor]
    splits: list[Split | None]
    parent: Ints
    depth: Ints
    weight: Floats
    sum_of_squares: Floats
    gain: Floats
    """What the node's split removes from the sum of squares; 0 in a leaf."""
    p: Floats
    """Of the permutation test at the node; NaN where there was none."""

    @cached_property
    def is_leaf(self) -> Bools:
        return np.array([split is None for split in self.splits])

    @cached_property
    def right(self) -> Ints:
        """Each node's right child. Its left child is the next node."""
        right = np.zeros(len(self.parent), np.int64)
        np.maximum.at(right, self.parent[1:], np.arange(1, len(self.parent)))
        return right

    @cached_property
    def end(self) -> Ints:
        """Where each node's subtree ends."""
        end, right = list(range(1, len(self.parent) + 1)), self.right.tolist()
        for node in np.flatnonzero(~self.is_leaf)[::-1].tolist():
            end[node] = end[right[node]]
        return np.array(end)

    @property
    def leaf_number(self) -> Ints:
        """1, 2, ... from left to right, for the nodes that are leaves."""
        return np.cumsum(self.is_leaf)

    def route(self, values: Floats) -> Ints:
        """The leaf node of each column of encoded predictor values."""
        leaf = np.zeros(values.shape[1], np.int64)
        waiting = [(0, np.arange(values.shape[1]))]
        while waiting:
            node, cases = waiting.pop()
            if (split := self.splits[node]) is None or not len(cases):
                leaf[cases] = node
            else:
                left = split.goes_left(values[split.predictor, cases])
                waiting += [(node + 1, cases[left]), (self.right[node], cases[~left])]
        return leaf

    @property
    def used(self) -> list[int]:
        return sorted({split.predictor for split in self.splits if split})

    def encode(self, frame: pd.DataFrame) -> Floats:
        return encoded(self.predictors, self.used, frame)

    def expectation(self, nodes: Ints, weights: Floats) -> Callable[[pd.DataFrame], tuple[Mixes, Ints]]:
        """Given the training cases' leaf `nodes`, a function from new cases to the leaves' mixes, and each one's."""
        order, sizes = np.argsort(nodes, kind="stable"), np.bincount(nodes, minlength=len(self.parent))
        mixes = Mixes(np.append(0, np.cumsum(sizes)), order, (weights / np.bincount(nodes, weights)[nodes])[order])
        return lambda frame: (mixes, self.route(self.encode(frame)))

    def keeping(self, split: Bools) -> "TreeModel":
        """The subtree in which only the nodes `split` are split."""
        kept = np.flatnonzero(np.append(True, split[self.parent[1:]]))
        arrays = {name: getattr(self, name)[kept] for name in _ARRAYS}
        arrays["parent"] = np.append(-1, np.searchsorted(kept, arrays["parent"][1:]))
        arrays["gain"] = arrays["gain"] * split[kept]
        return TreeModel(self.predictors, [self.splits[k] if split[k] else None for k in kept], **arrays)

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
    def from_data(cls, data: dict[str, Any]) -> "TreeModel":
        predictors = [Predictor(**predictor) for predictor in data["predictors"]]
        splits = [split and Split(**split) for split in data["splits"]]
        return cls(predictors, splits, **{name: np.array(data[name], kind) for name, kind in _ARRAYS.items()})
