"""Split scores from a dissimilarity matrix, which is read in place and never copied.

One pass over some rows adds up, for every case, its squared dissimilarities to all those rows, to
those before it in each predictor's order, and to those of each level. A child's sums are its
parent's less its sibling's, so only the smaller child's rows are read. Below, n counts a node's cases,
p is a candidate predictor, and a and b are its levels.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from stratcore.compute import Bools, Floats, Ints, in_threads, spans, thread_count
from stratcore.dissimilarities.tiles import MOST_IN_MEMORY, release_pages
from stratcore.kernels import kernel, vector_kernel
from stratcore.trees.geometry import Mixes, NodeArrays
from stratcore.trees.level_products import MOST_LEVELS_MULTIPLIED, lower_blocks, multiply_levels
from stratcore.trees.predictors import POSITION, Columns

_WIDTH = 256  # columns of eight rows at a time, which stay in the processor's first cache
_BYTES_BETWEEN_RELEASES = 1 << 29  # bounds the resident part of a matrix on disk
_THREADED_CELLS = 2_000_000  # fewer are done before a thread has started
_COLUMNS_AT_ONCE, _ROWS_AT_ONCE = 2048, 250  # in one kernel call, which cannot be interrupted


@vector_kernel
def accumulate(
    matrix: Floats,
    at: Ints,
    weights: Floats,
    keys: Floats,
    levels: Ints,
    level_starts: Ints,
    rows: Ints,
    first: int,
    last: int,
    out: Floats,
) -> None:
    """Add the node's `rows` to the sums of its cases first..last. `at` is each case's place in the matrix."""
    tile, row = np.empty((8, _WIDTH)), np.empty(8, np.int64)
    t0, t1, t2, t3, t4, t5, t6, t7 = tile[0], tile[1], tile[2], tile[3], tile[4], tile[5], tile[6], tile[7]
    for top in range(0, len(rows), 8):
        height = min(8, len(rows) - top)
        for left in range(first, last, _WIDTH):
            width = min(_WIDTH, last - left)
            places = at[left : left + width]
            unbroken = places[width - 1] - places[0] == width - 1
            for r in range(8):
                row[r] = rows[top + min(r, height - 1)]
                weight, line, source = weights[row[r]] * (r < height), tile[r], matrix[at[row[r]]]
                if unbroken:
                    run = source[places[0] :]
                    for c in range(width):
                        line[c] = weight * np.float64(run[c]) ** 2
                else:
                    for c in range(width):
                        line[c] = weight * np.float64(source[np.uint64(places[c])]) ** 2
            total = out[0, left:]
            for c in range(width):
                total[c] += t0[c] + t1[c] + t2[c] + t3[c] + t4[c] + t5[c] + t6[c] + t7[c]
            for p in range(len(keys)):
                own, key, total = keys[p], keys[p, left:], out[1 + p, left:]
                k0, k1, k2, k3 = own[row[0]], own[row[1]], own[row[2]], own[row[3]]
                k4, k5, k6, k7 = own[row[4]], own[row[5]], own[row[6]], own[row[7]]
                for c in range(width):
                    k, v0, v1, v2, v3 = key[c], t0[c], t1[c], t2[c], t3[c]
                    v4, v5, v6, v7 = t4[c], t5[c], t6[c], t7[c]
                    total[c] += (
                        (v0 if k0 < k else 0.0) + (v1 if k1 < k else 0.0) + (v2 if k2 < k else 0.0)
                        + (v3 if k3 < k else 0.0) + (v4 if k4 < k else 0.0) + (v5 if k5 < k else 0.0)
                        + (v6 if k6 < k else 0.0) + (v7 if k7 < k else 0.0)
                    )  # fmt: skip
            for p in range(len(levels)):
                for r in range(height):
                    level = levels[p, row[r]]
                    if level:  # the commonest level's sum is what the others leave
                        total, line = out[len(keys) + level_starts[p] - p + level, left:], tile[r]
                        for c in range(width):
                            total[c] += line[c]


@kernel
def products_from_sums(
    sums: Floats, weights: Floats, sorted_keys: Ints, levels: Ints, level_starts: Ints, prefixes: Floats, pairs: Floats
) -> None:
    n, whole, all_pairs = len(weights), 0.0, 0.0
    for i in range(n):
        whole += weights[i]
        all_pairs += weights[i] * sums[0, i]
    mean = all_pairs / whole**2
    for p in range(len(sorted_keys)):
        inside = reach = size = 0.0
        for k in range(n):
            i = sorted_keys[p, k] & POSITION
            inside += weights[i] * sums[1 + p, i]
            reach += weights[i] * sums[0, i]
            size += weights[i]
            prefixes[p, k] = size * (reach / whole - size * mean / 2) - inside
    sizes, reaches = np.empty(pairs.shape[1]), np.empty(pairs.shape[1])
    present = np.empty(pairs.shape[1], np.int64)
    for p in range(len(levels)):
        count, table, n_present = level_starts[p + 1] - level_starts[p], pairs[p], 0
        for a in range(count):
            sizes[a] = reaches[a] = 0.0
        for i in range(n):
            sizes[levels[p, i]] += weights[i]
            reaches[levels[p, i]] += weights[i] * sums[0, i]
        for a in range(count):
            present[n_present] = a
            n_present += sizes[a] > 0
        for b in present[:n_present]:
            to_level = sums[len(sorted_keys) + level_starts[p] - p + b]
            for i in range(n if b else 0):
                table[b, levels[p, i]] += weights[i] * to_level[i]
        for a in present[:n_present]:
            table[0, a] = reaches[a]
            for b in present[:n_present]:
                table[0, a] -= table[b, a] if b else 0.0
        for a in present[:n_present]:
            for b in present[:n_present]:
                reach = (sizes[a] * reaches[b] + sizes[b] * reaches[a]) / whole
                table[a, b] = (reach - sizes[a] * sizes[b] * mean - table[a, b]) / 2


@kernel
def _mean_along_paths(
    matrix: Floats,
    train_at: Ints,
    weights: Floats,
    train_leaf: Ints,
    test_at: Ints,
    test_leaf: Ints,
    parent: Ints,
    depth: Ints,
    node_weight: Floats,
    sum_of_squares: Floats,
    out: Floats,
) -> None:
    totals = np.empty(len(parent))
    for i in range(len(test_at)):
        source = matrix[test_at[i]]
        for node in range(len(parent)):
            totals[node] = 0.0
        for h in range(len(train_at)):
            totals[np.uint64(train_leaf[h])] += weights[h] * np.float64(source[np.uint64(train_at[h])]) ** 2
        for node in range(len(parent) - 1, 0, -1):
            totals[parent[node]] += totals[node]
        node = test_leaf[i]
        while node >= 0:
            out[i, depth[node]] = (totals[node] - sum_of_squares[node]) / node_weight[node]
            node = parent[node]


@vector_kernel
def _mean_squared(source: Floats, places: Ints, shares: Floats) -> float:
    total = 0.0
    for h in range(len(places)):
        total += shares[h] * np.float64(source[np.uint64(places[h])]) ** 2
    return total


@kernel
def _from_mixes(
    matrix: Floats, asked: Ints, which: Ints, starts: Ints, places: Ints, shares: Floats, out: Floats
) -> None:
    spreads = np.full(len(starts) - 1, np.nan)
    for i in range(len(asked)):
        mix = which[i]
        own, parts = places[starts[mix] : starts[mix + 1]], shares[starts[mix] : starts[mix + 1]]
        if np.isnan(spreads[mix]):
            spreads[mix] = 0.0
            for h in range(1, len(own)):
                spreads[mix] += parts[h] * _mean_squared(matrix[own[h]], own[:h], parts[:h])
        out[i] = _mean_squared(matrix[asked[i]], own, parts) - spreads[mix]


class MatrixGeometry:
    def __init__(self, matrix: np.ndarray, at: Ints, weights: Floats) -> None:
        """`at` holds each case's row in the matrix, rising."""
        self.matrix, self.at, self.weights = matrix, at, weights
        self.readable = np.asarray(matrix).view()
        self.readable.flags.writeable = False  # one compiled kernel serves arrays and mapped files
        self._rows_at_once = 8 * max(1, _BYTES_BETWEEN_RELEASES // (8 * matrix.strides[0]))

    def _sums_over(self, rows: Ints, cases: Ints, columns: Columns) -> Floats:
        n, starts = len(cases), columns.level_starts
        out = np.zeros((1 + len(columns.ranks) + starts[-1] - len(columns.levels), n))
        node = (self.readable, self.at[cases], self.weights[cases], columns.keys.astype(float), columns.levels, starts)
        threaded = len(rows) * n * (3 + len(columns.ranks) + len(columns.levels)) > _THREADED_CELLS

        def add_rows(some: Ints, part: slice) -> None:
            accumulate(*node, some, part.start, part.stop, out)

        # Threads own columns, so their number cannot change a sum.
        pieces = thread_count() * -(-n // (_COLUMNS_AT_ONCE * thread_count())) if threaded else 1
        for block in spans(len(rows), self._rows_at_once):
            in_threads(partial(add_rows, rows[block]), spans(n, -(-n // pieces)))
            release_pages(self.matrix)
        return out

    def sums(self, cases: Ints, columns: Columns) -> Floats:
        return self._sums_over(np.arange(len(cases)), cases, columns)

    def divide(self, sums: Floats, cases: Ints, columns: Columns, left: Bools) -> tuple[Floats, Floats]:
        left_is_small = 2 * np.count_nonzero(left) <= len(left)
        small = left if left_is_small else ~left
        part = self._sums_over(np.flatnonzero(small), cases, columns)
        of_small, of_large = part.compress(small, axis=1), (sums - part).compress(~small, axis=1)
        return (of_small, of_large) if left_is_small else (of_large, of_small)

    def from_centre(self, sums: Floats, cases: Ints) -> Floats:
        weights = self.weights[cases]
        whole = weights.sum()
        return (sums[0] - (weights * sums[0]).sum() / (2 * whole)) / whole

    def from_group_centres(self, group: Ints) -> Floats:
        out = np.empty(len(group))
        for members in np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1]):
            out[members] = self.from_centre(self.sums(members, Columns.none(len(members))), members)
        return out

    def products(self, sums: Floats, cases: Ints, columns: Columns) -> tuple[Floats, Floats]:
        prefixes, pairs = columns.empty_products()
        products_from_sums(
            sums, self.weights[cases], columns.sorted_keys, columns.levels, columns.level_starts, prefixes, pairs
        )
        return prefixes, pairs

    def shuffled_products(self, sums: Floats, cases: Ints, columns: Columns) -> tuple[Floats, Floats]:
        prefixes, pairs = columns.empty_products()
        if not 0 < pairs.shape[1] <= MOST_LEVELS_MULTIPLIED or len(self.matrix) > MOST_IN_MEMORY:
            return self.products(self.sums(cases, columns), cases, columns)
        if len(prefixes):
            ordered = replace(Columns.none(len(cases)), ranks=columns.ranks)
            prefixes, _ = self.products(self.sums(cases, ordered), cases, ordered)
        node = self.readable, self.at[cases], self.weights[cases], self.from_centre(sums, cases)
        multiply_levels(*node, columns.levels, columns.level_starts, pairs)
        return prefixes, pairs

    def path_errors(self, train: Ints, train_leaf: Ints, test: Ints, test_leaf: Ints, nodes: NodeArrays) -> Floats:
        out = np.zeros((len(test), nodes.depth.max() + 1))
        known = self.readable, self.at[train], self.weights[train], train_leaf
        shape = nodes.parent, nodes.depth, nodes.weight, nodes.sum_of_squares

        def fill(s: slice) -> None:
            _mean_along_paths(*known, self.at[test[s]], test_leaf[s], *shape, out[s])
            release_pages(self.matrix)

        in_threads(fill, spans(len(test), _ROWS_AT_ONCE))
        return out

    def squared_block(self, cases: Ints) -> Floats:
        return np.square(self.matrix[np.ix_(self.at[cases], self.at[cases])], dtype=float)

    def squared_norms(self, cases: Ints, contrasts: Floats) -> Floats:
        out = np.zeros(len(contrasts))
        for rows, block in lower_blocks(self.readable, self.at[cases], np.zeros(len(cases))):
            out += 2 * np.einsum("ki,ki->k", contrasts[:, : rows.stop] @ block.T, contrasts[:, rows])
            release_pages(self.matrix)
        return out

    def from_mixes(self, asked: Ints, which: Ints, mixes: Mixes) -> Floats:
        out, rows = np.empty(len(asked)), (mixes.starts, self.at[mixes.members], mixes.shares)
        threaded = np.square(np.diff(mixes.starts)).sum() > _THREADED_CELLS
        parts = spans(len(asked), -(-len(asked) // (thread_count() if threaded else 1)))
        in_threads(lambda own: _from_mixes(self.readable, self.at[asked[own]], which[own], *rows, out[own]), parts)
        release_pages(self.matrix)
        return out
