"""A grown forest as plain arrays. It predicts a case as a mix of the training cases that share its leaves."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stratcore.compute import Bools, Floats, Ints, in_threads
from stratcore.trees.geometry import Mixes
from stratcore.trees.predictors import Predictor, encoded
from stratcore.trees.routes import END, OTHERS_LEFT, PREDICTOR, RIGHT, SIDES, Sides, follow


@dataclass(frozen=True)
class ForestTree:
    nodes: Ints
    thresholds: Floats
    sides: Sides
    leaves: Mixes
    """A mix for each node, which is empty unless it is a leaf."""

    def reached(self, values: Floats, cases: Ints, swapped: int = -1, donors: Ints | None = None) -> Ints:
        out = np.empty(len(cases), np.int64)
        follow(
            (self.nodes, self.thresholds, self.sides), values, cases, swapped, cases if donors is None else donors, out
        )
        return out


def as_mixes(rows: sparse.csr_array) -> Mixes:
    return Mixes(rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data)


@dataclass(repr=False)
class ForestModel:
    predictors: list[Predictor]
    trees: list[ForestTree]
    n_cases: int

    @cached_property
    def used(self) -> list[int]:
        return sorted({j for tree in self.trees for j in np.unique(tree.nodes[:, PREDICTOR]).tolist()} - {-1})

    @cached_property
    def _leaves(self) -> tuple[sparse.csr_array, Ints]:
        """The mixes of all trees' nodes, and each tree's first row among them."""
        sizes = np.concatenate([np.diff(tree.leaves.starts) for tree in self.trees])
        members, shares = (np.concatenate([tree.leaves[k] for tree in self.trees]) for k in (1, 2))
        rows = sparse.csr_array((shares, members, np.append(0, np.cumsum(sizes))), (len(sizes), self.n_cases))
        return rows, np.cumsum([0, *(len(tree.nodes) for tree in self.trees[:-1])])

    def mixes(self, values: Floats, asking: Bools | None = None, pooled: int = 1) -> sparse.csr_array:
        """A row of shares for each row of `values`, or for each `pooled` of them together.

        `asking` has a row for each tree, and marks the cases that it may predict.
        """
        (leaves, firsts), everyone = self._leaves, np.arange(len(values))
        reached = np.full((len(self.trees), len(values)), -1)

        def fill(k: int) -> None:
            cases = everyone if asking is None else everyone[asking[k]]
            reached[k, cases] = firsts[k] + self.trees[k].reached(values, cases)

        in_threads(fill, range(len(self.trees)), len(values) > 2_000)
        reached = reached.T.reshape(-1, pooled * len(self.trees))
        counts = (reached >= 0).sum(axis=1)
        votes = np.repeat(1 / np.maximum(counts, 1), counts), reached[reached >= 0], np.append(0, np.cumsum(counts))
        return sparse.csr_array(votes, (len(reached), leaves.shape[0])) @ leaves

    def encode(self, frame: pd.DataFrame) -> Floats:
        """A row for each new case."""
        return encoded(self.predictors, self.used, frame).T.copy()

    def expect(self, frame: pd.DataFrame) -> tuple[Mixes, Ints]:
        return as_mixes(self.mixes(self.encode(frame)).sorted_indices()), np.arange(len(frame))

    def to_frames(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A row for each node, and a row for each member of a leaf. Numbers count from 1."""
        sizes = [len(tree.nodes) for tree in self.trees]
        nodes, leaves = np.concatenate([tree.nodes for tree in self.trees]), self._leaves[0]
        keys = pd.DataFrame({"tree": np.repeat(np.arange(len(sizes)), sizes) + 1})
        keys["node"] = keys.groupby("tree").cumcount() + 1
        split, by_level = nodes[:, PREDICTOR] >= 0, nodes[:, SIDES] >= 0
        letters = [np.where(tree.sides & 1, b"L", b"R").tobytes().decode() for tree in self.trees]
        sides, widths = np.full(len(nodes), None), [len(predictor.levels) for predictor in self.predictors]
        own = zip(keys["tree"][by_level], nodes[by_level, SIDES], nodes[by_level, PREDICTOR], strict=True)
        sides[by_level] = [letters[tree - 1][start : start + widths[j]] for tree, start, j in own]
        names = pd.array([predictor.name for predictor in self.predictors], "str")
        table = keys.assign(
            predictor=names.take(nodes[:, PREDICTOR], allow_fill=True),
            threshold=np.where(split & ~by_level, np.concatenate([tree.thresholds for tree in self.trees]), np.nan),
            sides=sides,
            others_go_left=pd.Series(nodes[:, OTHERS_LEFT] == 1, dtype="boolean").where(split),
            right=pd.Series(nodes[:, RIGHT] + 1, dtype="Int64").where(split),
        )
        members = keys.loc[keys.index.repeat(np.diff(leaves.indptr))].reset_index(drop=True)
        return table, members.assign(case=leaves.indices + 1, share=leaves.data)

    @classmethod
    def from_frames(cls, data: dict[str, Any], table: pd.DataFrame, members: pd.DataFrame) -> ForestModel:
        predictors, trees = [Predictor(**predictor) for predictor in data["predictors"]], []
        names = pd.Index([predictor.name for predictor in predictors])
        for (_, own), (_, inside) in zip(table.groupby("tree"), members.groupby("tree"), strict=True):
            nodes, widths = np.zeros((len(own), END + 1), np.int64), own["sides"].str.len().fillna(0).to_numpy(int)
            nodes[:, PREDICTOR], nodes[:, RIGHT] = names.get_indexer(own["predictor"]), own["right"].fillna(1) - 1
            nodes[:, SIDES] = np.where(widths, np.cumsum(widths) - widths, -1)
            nodes[:, OTHERS_LEFT] = own["others_go_left"].to_numpy(bool, na_value=False)
            sides = (np.frombuffer("".join(own["sides"].dropna()).encode(), np.uint8) == ord("L")).astype(np.int8)
            starts = np.cumsum(np.bincount(inside["node"].to_numpy(int), minlength=len(own) + 1))
            leaves = Mixes(starts, inside["case"].to_numpy(int) - 1, inside["share"].to_numpy(copy=True))
            trees.append(ForestTree(nodes, own["threshold"].to_numpy(copy=True), sides, leaves))
        return cls(predictors, trees, data["cases"])
