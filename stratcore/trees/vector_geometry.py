"""Split scores from coordinates, in time and memory linear in the cases. s counts a point's coordinates."""

import numpy as np

from stratcore.compute import TINY, Bools, Floats, Ints, in_threads, spans
from stratcore.dissimilarities.vectors import squared_euclidean
from stratcore.kernels import vector_kernel
from stratcore.trees.geometry import Mixes, NodeArrays
from stratcore.trees.predictors import POSITION, Columns

_THREADED_CELLS = 100_000  # fewer are done before a thread has started


@vector_kernel
def group_sums(points: Floats, at: Ints, weights: Floats, group: Ints, out: Floats) -> None:
    for i in range(len(at)):
        point, total = points[at[i]], out[group[i]]
        for s in range(len(point)):
            total[s] += weights[i] * point[s]


@vector_kernel
def squared_distances(points: Floats, at: Ints, centres: Floats, group: Ints, out: Floats) -> None:
    for i in range(len(at)):
        point, centre, total = points[at[i]], centres[group[i]], 0.0
        for s in range(len(point)):
            total += (point[s] - centre[s]) ** 2
        out[i] = total


@vector_kernel
def prefix_norms(points: Floats, at: Ints, weights: Floats, centre: Floats, sorted_keys: Ints, out: Floats) -> None:
    running, places, sizes = np.empty(len(centre)), np.empty(len(at), np.uint64), np.empty(len(at))
    for p in range(len(sorted_keys)):
        for k in range(len(at)):
            places[k], sizes[k] = at[sorted_keys[p, k] & POSITION], weights[sorted_keys[p, k] & POSITION]
        for s in range(len(centre)):
            running[s] = 0.0
        for k in range(len(at)):
            case, weight, norm = places[k], sizes[k], 0.0
            for s in range(len(centre)):
                running[s] += weight * (points[case, s] - centre[s])
                norm += running[s] ** 2
            out[p, k] = norm


@vector_kernel
def level_products(points: Floats, at: Ints, weights: Floats, centre: Floats, levels: Ints, pairs: Floats) -> None:
    offsets, present = np.empty((pairs.shape[1], len(centre))), np.empty(pairs.shape[1], np.int64)
    for p in range(len(levels)):
        seen, count = np.zeros(pairs.shape[1], np.bool_), 0
        for i in range(len(at)):
            point, total = points[at[i]], offsets[levels[p, i]]
            if not seen[levels[p, i]]:
                seen[levels[p, i]], present[count] = True, levels[p, i]
                count += 1
                for s in range(len(centre)):
                    total[s] = 0.0
            for s in range(len(centre)):
                total[s] += weights[i] * (point[s] - centre[s])
        for k in range(count):
            for b in present[: k + 1]:
                one, other, product = offsets[present[k]], offsets[b], 0.0
                for s in range(len(centre)):
                    product += one[s] * other[s]
                pairs[p, present[k], b] = pairs[p, b, present[k]] = product


def group_means(points: Floats, at: Ints, weights: Floats, group: Ints, count: int) -> tuple[Floats, Floats]:
    """The weighted mean of the points `at` in each group, and the group's weight."""
    sums, sizes = np.zeros((count, points.shape[1])), np.bincount(group, weights, count).astype(float)
    group_sums(points, at, weights, group, sums)
    return sums / np.maximum(sizes, TINY)[:, None], sizes


@vector_kernel
def _add_to_parents(parent: Ints, sums: Floats, sizes: Floats) -> None:
    for node in range(len(parent) - 1, 0, -1):
        own, total = sums[node], sums[parent[node]]
        sizes[parent[node]] += sizes[node]
        for s in range(len(own)):
            total[s] += own[s]


def pooled_upwards(means: Floats, sizes: Floats, nodes: NodeArrays) -> tuple[Floats, Floats]:
    """Means and weights of every node, from those of the leaves."""
    sums, sizes = means * sizes[:, None], sizes.copy()
    _add_to_parents(nodes.parent, sums, sizes)
    return sums / sizes[:, None], sizes


class VectorGeometry:
    def __init__(self, points: Floats, at: Ints, weights: Floats) -> None:
        self.points, self.at, self.weights = points, at, weights

    def _centre(self, cases: Ints) -> Floats:
        return group_means(self.points, self.at[cases], self.weights[cases], np.zeros(len(cases), np.int64), 1)[0]

    def sums(self, cases: Ints, columns: Columns) -> Floats:
        return self._centre(cases)

    def divide(self, sums: Floats, cases: Ints, columns: Columns, left: Bools) -> tuple[Floats, Floats]:
        centres, _ = group_means(self.points, self.at[cases], self.weights[cases], left.astype(np.int64), 2)
        return centres[1:], centres[:1]

    def from_centre(self, sums: Floats, cases: Ints) -> Floats:
        out = np.empty(len(cases))
        squared_distances(self.points, self.at[cases], sums, np.zeros(len(cases), np.int64), out)
        return out

    def from_group_centres(self, group: Ints) -> Floats:
        centres = group_means(self.points, self.at, self.weights, group, int(group.max()) + 1)[0]
        out = np.empty(len(group))
        squared_distances(self.points, self.at, centres, group, out)
        return out

    def products(self, sums: Floats, cases: Ints, columns: Columns) -> tuple[Floats, Floats]:
        prefixes, pairs = columns.empty_products()
        node, keys = (self.points, self.at[cases], self.weights[cases]), columns.sorted_keys
        parts = spans(len(keys), 1 if len(cases) * self.points.shape[1] > _THREADED_CELLS else len(keys))
        in_threads(lambda part: prefix_norms(*node, sums[0], keys[part], prefixes[part]), parts)
        if len(pairs):
            level_products(*node, sums[0], columns.levels, pairs)
        return prefixes, pairs

    shuffled_products = products

    def path_errors(self, train: Ints, train_leaf: Ints, test: Ints, test_leaf: Ints, nodes: NodeArrays) -> Floats:
        of_leaves = group_means(self.points, self.at[train], self.weights[train], train_leaf, len(nodes.parent))
        centres, _ = pooled_upwards(*of_leaves, nodes)
        out, node = np.zeros((nodes.depth.max() + 1, len(test))), test_leaf
        for depth in range(len(out) - 1, -1, -1):
            node = np.where(nodes.depth[node] > depth, nodes.parent[node], node)
            squared_distances(self.points, self.at[test], centres, node, out[depth])
        return out.T

    def squared_block(self, cases: Ints) -> Floats:
        everything = slice(0, len(cases))
        return squared_euclidean(self.points[self.at[cases]])(everything, everything)

    def squared_norms(self, cases: Ints, contrasts: Floats) -> Floats:
        return np.square(contrasts @ self.points[self.at[cases]]).sum(axis=1)

    def from_mixes(self, asked: Ints, which: Ints, mixes: Mixes) -> Floats:
        count, out = len(mixes.starts) - 1, np.empty(len(asked))
        centres, mix = np.zeros((count, self.points.shape[1])), np.repeat(np.arange(count), np.diff(mixes.starts))
        group_sums(self.points, self.at[mixes.members], mixes.shares, mix, centres)
        squared_distances(self.points, self.at[asked], centres, which, out)
        return out
