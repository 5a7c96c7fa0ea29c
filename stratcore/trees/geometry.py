"""What the split search needs to know about the response, from a matrix or from coordinates.

Dissimilarities place cases as points, if need be with imaginary parts. Let S(A) be the weighted sum
over the cases A of their offsets from the node's centre. Splitting A from the rest removes
|S(A)|^2 * W / (W_A * (W - W_A)) from the sum of squares, so both geometries supply products of S.
"""

from typing import NamedTuple, Protocol

from stratcore.compute import Bools, Floats, Ints
from stratcore.trees.predictors import Columns


class Geometry(Protocol):
    weights: Floats

    def sums(self, cases: Ints, columns: Columns) -> Floats:
        """What the other methods need to know of a node."""

    def divide(self, sums: Floats, cases: Ints, columns: Columns, left: Bools) -> tuple[Floats, Floats]:
        """The sums of a node's two children."""

    def from_centre(self, sums: Floats, cases: Ints) -> Floats:
        """Each case's squared distance to the node's centre."""

    def from_group_centres(self, group: Ints) -> Floats:
        """Every case's squared distance to the centre of its group. Groups count from 0."""

    def products(self, sums: Floats, cases: Ints, columns: Columns) -> tuple[Floats, Floats]:
        """|S|^2 of each prefix of each ordered candidate, and S.S of each two levels of each other one."""

    def shuffled_products(self, sums: Floats, cases: Ints, columns: Columns) -> tuple[Floats, Floats]:
        """The same for permuted `columns`, which are not those that `sums` were made for."""

    def path_errors(self, train: Ints, train_leaf: Ints, test: Ints, test_leaf: Ints, nodes: NodeArrays) -> Floats:
        """Each test case's squared distance to the centre of the node that it passes at each depth."""

    def squared_block(self, cases: Ints) -> Floats:
        """The squared dissimilarities among a few cases."""

    def squared_norms(self, cases: Ints, contrasts: Floats) -> Floats:
        """The squared length of each row's combination of the cases. A row sums to 0."""

    def from_mixes(self, asked: Ints, which: Ints, mixes: Mixes) -> Floats:
        """The squared distance from each case that is `asked` to the centre of the mix that `which` names."""


class Mixes(NamedTuple):
    """Weighted sets of cases, as the rows of a sparse matrix. A row's shares sum to 1."""

    starts: Ints
    members: Ints
    shares: Floats


class NodeArrays(Protocol):
    parent: Ints
    depth: Ints
    weight: Floats
    sum_of_squares: Floats
