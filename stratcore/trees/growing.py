"""Grows a tree by splitting each node where the sum of squares falls most.

Large nodes are split here, where threads share each one and a matrix is read only in part. Their subtrees are then
grown side by side in compiled code, by the same search.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stratcore.compute import TINY, Bools, Floats, Ints, in_threads
from stratcore.trees import subtrees
from stratcore.trees.cases import Cases
from stratcore.trees.geometry import Geometry
from stratcore.trees.model import TreeModel
from stratcore.trees.options import TreeOptions
from stratcore.trees.permutations import p_value
from stratcore.trees.predictors import POSITION, Columns
from stratcore.trees.routes import END, PREDICTOR, SIDES, Routes, write_split
from stratcore.trees.search import Candidates, choose, search
from stratcore.trees.splits import Split
from stratcore.trees.subtrees import DEPTH, FACTS, GAIN, PARENT, SAW_MISSING, SUM_OF_SQUARES, WEIGHT

_COMPILED_IN_A_MATRIX = 200  # cases: past this, reading only the smaller child's rows saves more than Python costs
_COMPILED_AS_POINTS = 1_500, 16_000  # cases: fewer are not worth threads, and more could not be interrupted soon
_SUBTREES = 4  # at least, so that every thread gets one


@dataclass
class _Waiting:
    parent: int
    """Among the parts."""
    depth: int
    cases: Ints
    weight: float
    sum_of_squares: float
    sums: Floats | None


@dataclass
class _Part:
    """A node, or a whole subtree."""

    routes: Routes
    facts: Floats
    members: Ints
    """The cases of its leaves, in their order."""
    p: float = np.nan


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

    @cached_property
    def _most_compiled(self) -> int:
        if self.options.prune == "permutation":
            return 0
        if self.cases.dissimilarity.needs_matrix:
            return _COMPILED_IN_A_MATRIX
        return min(max(len(self.everyone) // _SUBTREES, _COMPILED_AS_POINTS[0]), _COMPILED_AS_POINTS[1])

    @cached_property
    def _dimensions(self) -> float:
        """0 where gains count as they are."""
        return self.cases.dimensions if self.options.is_cross_validated else 0.0

    def prepare(self) -> None:
        """Settle what threads would otherwise each work out."""
        self.total, self._dimensions, self._most_compiled  # noqa: B018

    def _root(self, train: Bools | None) -> _Waiting:
        geometry, cases, sums = self.geometry, self.everyone, self.root_sums
        if train is None:
            return _Waiting(-1, 0, cases, geometry.weights.sum(), self.total, sums)
        if len(kept := cases[train]) <= self._most_compiled:
            return _Waiting(-1, 0, kept, np.nan, np.nan, None)
        sums, weights = geometry.divide(sums, cases, self.design.columns, train)[0], geometry.weights[kept]
        return _Waiting(-1, 0, kept, weights.sum(), float(weights @ geometry.from_centre(sums, kept)), sums)

    def grow(self, train: Bools | None = None) -> tuple[TreeModel, Ints]:
        """The unpruned tree on the cases `train`, or on all, and each case's leaf node (0 for the others)."""
        self.prepare()
        waiting, parents = [self._root(train)], list[int]()
        parts, small = dict[int, _Part](), dict[int, _Waiting]()
        while waiting:
            node, number = waiting.pop(), len(parents)
            parents.append(node.parent)
            if len(node.cases) <= self._most_compiled:
                small[number] = node
            else:
                parts[number], children = self._split(node, number, in_a_fold=train is not None)
                waiting += reversed(children)
        largest_first = sorted(small, key=lambda number: -len(small[number].cases))
        parts |= zip(largest_first, in_threads(self._compiled, map(small.__getitem__, largest_first)), strict=True)
        return self._joined([parts[number] for number in range(len(parents))], parents)

    def _compiled(self, node: _Waiting) -> _Part:
        cases, design, order = node.cases, self.design, np.arange(len(node.cases))
        columns = design.columns.of(cases)
        routes, facts = subtrees.grown(
            self.geometry,
            (self.cases.at[cases], self.geometry.weights[cases], design.values.take(cases, axis=1), design.widths),
            order,
            columns.sorted_keys & POSITION,
            columns,
            design.owners,
            (len(design.predictors), self.options.max_depth - node.depth, 1),
            (float(self.least), self.tie(0), self._dimensions),
            with_facts=True,
        )
        facts[:, DEPTH] += node.depth
        return _Part(routes, facts, cases[order])

    def _joined(self, parts: list[_Part], parents: list[int]) -> tuple[TreeModel, Ints]:
        first, sides, members = 0, 0, 0
        firsts, leaf = np.empty(len(parts), np.int64), np.zeros(len(self.everyone), np.int64)
        for k, (part, parent) in enumerate(zip(parts, parents, strict=True)):
            nodes, firsts[k] = part.routes[0], first
            nodes[:, SIDES] += sides * (nodes[:, SIDES] >= 0)
            nodes[:, END] += members
            part.facts[:, PARENT] += first
            part.facts[0, PARENT] = firsts[parent] if k else -1
            first, sides, members = first + len(nodes), sides + len(part.routes[2]), members + len(part.members)
        nodes, thresholds, all_sides = (
            np.concatenate(own) for own in zip(*(part.routes for part in parts), strict=True)
        )
        facts, p = np.concatenate([part.facts for part in parts]).T.copy(), np.full(first, np.nan)
        p[firsts] = [part.p for part in parts]
        leaf[np.concatenate([part.members for part in parts])] = np.repeat(
            np.arange(first), np.diff(nodes[:, END], prepend=0)
        )
        shape = facts[PARENT].astype(int), facts[DEPTH].astype(int), facts[WEIGHT], facts[SUM_OF_SQUARES], facts[GAIN]
        return TreeModel(
            self.design.predictors, (nodes, thresholds, all_sides), facts[SAW_MISSING] > 0, *shape, p
        ), leaf

    def candidates(self, sums: Floats, cases: Ints, columns: Columns, tie: float) -> Candidates:
        products = self.geometry.products(sums, cases, columns)
        return search(products, self.geometry.weights[cases], columns, self.least, tie)

    def best(self, found: Candidates, cases: Ints, sum_of_squares: float) -> int | None:
        weights, tie = self.geometry.weights[cases], self.tie(sum_of_squares)
        best = choose(found.gains, found.breadths, self.design.owners, weights, sum_of_squares, tie, self._dimensions)
        return None if best < 0 else best

    def _routes(self, candidate: int, cases: Ints, left: Bools) -> tuple[Routes, bool]:
        """Of one split, and whether it saw a missing value."""
        j, nodes = self.design.owners[candidate], np.zeros((1, END + 1), np.int64)
        width, values = self.design.widths[j], self.design.values[j, cases]
        nodes[0, PREDICTOR], nodes[0, SIDES], sides = j, 0 if width > 0 else -1, np.empty(max(width, 0), np.int8)
        threshold, saw_missing = write_split(values, left, self.geometry.weights[cases], width, nodes[0], sides)
        return (nodes, np.array([threshold]), sides), saw_missing

    def rule(self, found: Candidates, candidate: int, cases: Ints, columns: Columns) -> Split:
        routes, saw_missing = self._routes(candidate, cases, found.left_of(candidate, columns))
        return Split.at(routes, 0, self.design.predictors, saw_missing)

    def _split(self, node: _Waiting, number: int, in_a_fold: bool) -> tuple[_Part, list[_Waiting]]:
        geometry, cases, sums = self.geometry, node.cases, node.sums
        nodes, facts = np.full((1, END + 1), -1), np.zeros((1, FACTS))
        nodes[0, END], facts[0, [DEPTH, WEIGHT, SUM_OF_SQUARES]] = (
            len(cases),
            (node.depth, node.weight, node.sum_of_squares),
        )
        as_a_leaf = _Part((nodes, np.zeros(1), np.empty(0, np.int8)), facts, cases)
        if sums is None or not self._may_split(node):
            return as_a_leaf, []
        columns, tie = self.design.columns.of(cases), self.tie(node.sum_of_squares)
        found = self.candidates(sums, cases, columns, tie)
        if (best := self.best(found, cases, node.sum_of_squares)) is None:
            return as_a_leaf, []
        gain = float(found.gains[best])
        if self.options.prune == "permutation":
            as_a_leaf.p = self._test(sums, cases, columns, gain, tie, number, in_a_fold)
            if as_a_leaf.p > self.options.alpha:
                return as_a_leaf, []

        routes, facts[0, SAW_MISSING] = self._routes(best, cases, left := found.left_of(best, columns))
        facts[0, GAIN] = gain
        weights = geometry.weights[cases]
        sizes, children = np.bincount(left, weights).tolist(), []
        spreads = np.bincount(left, weights * geometry.from_centre(sums, cases)).tolist()
        for side, members in ((1, cases[left]), (0, cases[~left])):
            sum_of_squares = spreads[side] - gain * (1 - sizes[side] / node.weight)
            children.append(_Waiting(number, node.depth + 1, members, sizes[side], sum_of_squares, None))
        if any(len(child.cases) > self._most_compiled and self._may_split(child) for child in children):
            children[0].sums, children[1].sums = geometry.divide(sums, cases, columns, left)
        return _Part(routes, facts, cases[:0], as_a_leaf.p), children

    def _test(
        self, sums: Floats, cases: Ints, columns: Columns, gain: float, tie: float, number: int, in_a_fold: bool
    ) -> float:
        """Repeats the whole search on each permutation, since the split was the best of many. No fold's p is shown."""

        def gains(shuffled: Columns) -> Floats:
            products = self.geometry.shuffled_products(sums, cases, shuffled)
            return search(products, self.geometry.weights[cases], shuffled, self.least, tie).gains

        options = self.options
        shuffler = self.cases.shuffler(cases, columns, self.cases.between_blocks)
        seed = [options.seed, number]
        return p_value(gains, gain - tie, shuffler, options.permutations, seed, options.alpha, verdict_only=in_a_fold)
