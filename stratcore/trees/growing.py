"""Grows a tree by splitting each node where the sum of squares falls most."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stratcore.compute import TINY, Bools, Floats, Ints
from stratcore.trees.cases import Cases
from stratcore.trees.geometry import Geometry
from stratcore.trees.model import TreeModel
from stratcore.trees.options import TreeOptions
from stratcore.trees.permutations import p_value
from stratcore.trees.predictors import Columns
from stratcore.trees.search import Candidates, chance_gain, mean_gain, search
from stratcore.trees.splits import Split


@dataclass
class _Waiting:
    parent: int
    depth: int
    cases: Ints
    weight: float
    sum_of_squares: float
    sums: Floats | None


class Grower:
    def __init__(self, cases: Cases, options: TreeOptions) -> None:
        self.cases, self.design, self.options = cases, cases.design, options
        self.everyone = np.arange(len(cases.ids))
        self.least = options.min_leaf * (1 - 1e-9)  # fractional weights do not add up exactly

    @property
    def geometry(self) -> Geometry:
        return self.cases.geometry

    @cached_property
    def root_sums(self) -> Floats:
        return self.geometry.sums(self.everyone, self.design.columns)

    @cached_property
    def total(self) -> float:
        """The sum of squares of all cases."""
        return float(self.geometry.weights @ self.geometry.from_centre(self.root_sums, self.everyone))

    def tie(self, sum_of_squares: float) -> float:
        """Gains closer than this differ only by rounding."""
        return max(1e-10 * sum_of_squares, 1e-13 * self.total, TINY)  # the root's rounding is handed down

    def _may_split(self, node: _Waiting) -> bool:
        deep, small = node.depth >= self.options.max_depth, node.weight < 2 * self.least
        return not (deep or small) and node.sum_of_squares > self.tie(0)

    def grow(self, train: Bools | None = None) -> tuple[TreeModel, Ints]:
        """The unpruned tree on the cases `train`, or on all, and each case's leaf node (0 for the others)."""
        geometry, cases, sums = self.geometry, self.everyone, self.root_sums
        if train is not None:
            cases, sums = cases[train], geometry.divide(sums, cases, self.design.columns, train)[0]
        weights = geometry.weights[cases]
        waiting = [_Waiting(-1, 0, cases, weights.sum(), float(weights @ geometry.from_centre(sums, cases)), sums)]
        splits: list[Split | None] = []
        rows: list[tuple[float, ...]] = []
        leaf = np.zeros(len(self.everyone), np.int64)
        while waiting:
            node, number = waiting.pop(), len(rows)
            split, gain, p, children = self._split(node, number) if self._may_split(node) else (None, 0.0, np.nan, [])
            splits.append(split)
            rows.append((node.parent, node.depth, node.weight, node.sum_of_squares, gain, p))
            waiting += reversed(children)
            if not split:
                leaf[node.cases] = number
        return TreeModel(self.design.predictors, splits, *map(np.array, zip(*rows, strict=True))), leaf

    def candidates(self, sums: Floats, cases: Ints, columns: Columns, tie: float) -> Candidates:
        products = self.geometry.products(sums, cases, columns)
        return search(products, self.geometry.weights[cases], columns, self.least, tie)

    def best(self, found: Candidates, cases: Ints, sum_of_squares: float) -> int | None:
        """The candidate with the greatest gain; under cross-validation, less what noise with as many splits would gain.

        The predictor's name breaks ties.
        """
        scores = found.gains.tolist()
        useful = [candidate for candidate, gain in enumerate(scores) if gain > 0]
        if self.options.is_cross_validated and len(set(breadths := found.breadths.tolist())) > 1:
            unit, dimensions = mean_gain(self.geometry.weights[cases], sum_of_squares), self.cases.dimensions
            scores = [gain - unit * chance_gain(own, dimensions) for gain, own in zip(scores, breadths, strict=True)]
        least = max((scores[candidate] for candidate in useful), default=0) - self.tie(sum_of_squares)
        return min((each for each in useful if scores[each] >= least), key=self.design.owners.__getitem__, default=None)

    def rule(self, found: Candidates, candidate: int, cases: Ints, columns: Columns) -> tuple[Split, Bools]:
        owner, left = int(self.design.owners[candidate]), found.left_of(candidate, columns)
        values, weights = self.design.values[owner, cases], self.geometry.weights[cases]
        return Split.making(owner, self.design.predictors[owner], values, left, weights), left

    def _split(self, node: _Waiting, number: int) -> tuple[Split | None, float, float, list[_Waiting]]:
        geometry, cases, sums = self.geometry, node.cases, node.sums
        assert sums is not None
        columns, tie = self.design.columns.of(cases), self.tie(node.sum_of_squares)
        found = self.candidates(sums, cases, columns, tie)
        best = self.best(found, cases, node.sum_of_squares)
        if best is None:
            return None, 0.0, np.nan, []
        gain, p = float(found.gains[best]), np.nan
        if self.options.prune == "permutation":
            p = self._test(sums, cases, columns, gain, tie, number)
            if p > self.options.alpha:
                return None, 0.0, p, []

        split, left = self.rule(found, best, cases, columns)
        weights = geometry.weights[cases]
        sizes, children = np.bincount(left, weights).tolist(), []
        spreads = np.bincount(left, weights * geometry.from_centre(sums, cases)).tolist()
        for side, members in ((1, cases[left]), (0, cases[~left])):
            sum_of_squares = spreads[side] - gain * (1 - sizes[side] / node.weight)
            children.append(_Waiting(number, node.depth + 1, members, sizes[side], sum_of_squares, None))
        if any(map(self._may_split, children)):
            children[0].sums, children[1].sums = geometry.divide(sums, cases, columns, left)
        return split, gain, p, children

    def _test(self, sums: Floats, cases: Ints, columns: Columns, gain: float, tie: float, number: int) -> float:
        """Repeats the whole search on each permutation, since the split was the best of many."""

        def gains(shuffled: Columns) -> Floats:
            products = self.geometry.shuffled_products(sums, cases, shuffled)
            return search(products, self.geometry.weights[cases], shuffled, self.least, tie).gains

        options = self.options
        shuffler = self.cases.shuffler(cases, columns, self.cases.between_blocks)
        return p_value(gains, gain - tie, shuffler, options.permutations, [options.seed, number], options.alpha)
