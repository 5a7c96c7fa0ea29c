"""Grows and follows a forest's trees without leaving compiled code. The search is that of a single tree.

A tree's nodes are in depth-first order, so a node's left child is the next one. p is a candidate.
"""

import numpy as np

from stratcore.compute import Bools, Floats, Ints
from stratcore.kernels import kernel
from stratcore.trees.matrix_geometry import accumulate, products_from_sums
from stratcore.trees.predictors import POSITION
from stratcore.trees.search import best_subsets, best_thresholds, chance_gain, level_weights, mean_gain
from stratcore.trees.splits import survey
from stratcore.trees.vector_geometry import group_sums, level_products, prefix_norms, squared_distances

PREDICTOR, RIGHT, SIDES, OTHERS_LEFT, END = range(5)
"""Columns of the nodes: -1 in a leaf; the right child; where the levels' sides start, or -1; where missing values go;
and where the members of the leaves up to it end."""


@kernel
def _products(
    points: Floats | None,
    matrix: Floats | None,
    at: Ints,
    weights: Floats,
    keys: Ints,
    levels: Ints,
    level_starts: Ints,
    prefixes: Floats,
    pairs: Floats,
) -> float:
    """Returns the node's sum of squares. numba compiles only the branch whose response is given."""
    n, whole, total = len(at), 0.0, 0.0
    for weight in weights:
        whole += weight
    if points is not None:
        centre, nowhere, squared = np.zeros((1, points.shape[1])), np.zeros(n, np.int64), np.empty(n)
        group_sums(points, at, weights, nowhere, centre)
        for s in range(points.shape[1]):
            centre[0, s] /= whole
        prefix_norms(points, at, weights, centre[0], keys, prefixes)
        if len(levels):
            level_products(points, at, weights, centre[0], levels, pairs)
        squared_distances(points, at, centre, nowhere, squared)
        for i in range(n):
            total += weights[i] * squared[i]
    if matrix is not None:
        places, rows = np.empty((len(keys), n)), np.empty(n, np.int64)
        for k in range(n):
            rows[k] = k
            for p in range(len(keys)):
                places[p, keys[p, k] & POSITION] = k
        sums = np.zeros((1 + len(keys) + level_starts[-1] - len(levels), n))
        accumulate(matrix, at, weights, places, levels, level_starts, rows, 0, n, sums)
        products_from_sums(sums, weights, keys, levels, level_starts, prefixes, pairs)
        for i in range(n):
            total += weights[i] * sums[0, i] / (2 * whole)
    return total


@kernel
def _best_split(
    points: Floats | None,
    matrix: Floats | None,
    node: tuple[Ints, Ints, Floats, Ints],
    by_rank: Ints,
    first: int,
    design: tuple[Ints, Ints, Ints, Ints],
    drawn: Bools,
    limits: tuple[float, float, float],
    left: Bools,
) -> int:
    """The best candidate of the predictors `drawn`, or -1. It marks the cases that go `left`."""
    (cases, at, weights, position), (ranks, all_levels, all_starts, owners), (least, tie, dimensions) = (
        node,
        design,
        limits,
    )
    n, tried, count, ordered, most = len(cases), np.empty(len(owners), np.int64), 0, 0, 0
    for p in range(len(owners)):
        if drawn[owners[p]]:
            tried[count], count, ordered = p, count + 1, ordered + (p < len(ranks))
    keys = np.empty((ordered, n), np.int64)
    levels: np.ndarray = np.empty((count - ordered, n), np.int16)
    level_starts = np.zeros(count - ordered + 1, np.int64)
    for c in range(ordered):
        for k in range(n):
            case = by_rank[tried[c], first + k]
            keys[c, k] = ranks[tried[c], case] * (POSITION + 1) + position[case]
    for c in range(count - ordered):
        p = tried[ordered + c] - len(ranks)
        width = all_starts[p + 1] - all_starts[p]
        level_starts[c + 1], most = level_starts[c] + width, max(most, width)
        for i in range(n):
            levels[c, i] = all_levels[p, cases[i]]
    prefixes, pairs = np.empty((ordered, n)), np.zeros((count - ordered, most, most))
    total = _products(points, matrix, at, weights, keys, levels, level_starts, prefixes, pairs)

    gains, breadths, cuts = np.zeros(count), np.zeros(count), np.zeros(ordered, np.int64)
    sides, tie = np.zeros((count - ordered, most), np.bool_), max(tie, 1e-10 * total)
    best_thresholds(prefixes, keys, weights, least, tie, gains, cuts, breadths)
    if most:
        sizes = level_weights(levels, weights, most)
        best_subsets(pairs, sizes, least, tie, gains[ordered:], sides, breadths[ordered:])
    best, top, unit = -1, -np.inf, mean_gain(weights, total)
    for c in range(count):
        score = gains[c] - unit * chance_gain(breadths[c], dimensions)
        if gains[c] > 0 and score > top + tie:
            best, top = c, score
    for k in range(n if best >= 0 else 0):
        if best < ordered:
            left[keys[best, k] & POSITION] = k <= cuts[best]
        else:
            left[k] = sides[best - ordered, levels[best - ordered, k]]
    return tried[best] if best >= 0 else -1


@kernel
def _partition(cases: Ints, left: Bools, position: Ints, room: Ints) -> int:
    """Those that go left come first, each side in its order. Returns their number."""
    on_left = on_right = 0
    for case in cases:
        cases[on_left], room[on_right], goes = case, case, left[position[case]]
        on_left, on_right = on_left + goes, on_right + (not goes)
    for k in range(on_right):
        cases[on_left + k] = room[k]
    return on_left


@kernel
def grow_one(
    points: Floats | None,
    matrix: Floats | None,
    data: tuple[Ints, Floats, Floats],
    members: Ints,
    by_rank: Ints,
    design: tuple[Ints, Ints, Ints, Ints],
    settings: tuple[int, int, int],
    limits: tuple[float, float, float],
    out: tuple[Ints, Floats, Bools],
) -> tuple[int, int]:
    """Sorts the drawn cases, `members`, by leaf. Returns how many nodes and sides it wrote."""
    (all_at, all_weights, values), (tried, max_depth, state), (nodes, thresholds, sides) = data, settings, out
    (ranks, _, level_starts, owners), count, sides_used = design, 0, 0
    position, room = np.empty(len(all_at), np.int64), np.empty(len(members), np.int64)
    pool, drawn = np.empty(len(values), np.int64), np.zeros(len(values), np.bool_)
    for j in range(len(pool)):
        pool[j] = j
    waiting, height = np.zeros((max_depth + 2, 4), np.int64), 1  # first and last member, depth, and parent if right
    waiting[0, 1], waiting[0, 3] = len(members), -1
    while height:
        height -= 1
        first, last, depth, parent = waiting[height, 0], waiting[height, 1], waiting[height, 2], waiting[height, 3]
        cases, n, whole = members[first:last], last - first, 0.0
        at, weights, left = np.empty(n, np.int64), np.empty(n), np.empty(n, np.bool_)
        for i in range(n):
            at[i], weights[i], position[cases[i]] = all_at[cases[i]], all_weights[cases[i]], i
            whole += weights[i]
        best, used = -1, 0
        # If none of the drawn predictors can split the node, the next ones are drawn.
        while best < 0 and used < len(pool) and depth < max_depth and n > 1 and whole >= 2 * limits[0]:
            end = min(used + tried, len(pool))
            for k in range(used, end):
                state = state * 48271 % 2147483647  # Park and Miller's generator
                other = k + state % (len(pool) - k)
                pool[k], pool[other] = pool[other], pool[k]
                drawn[pool[k]] = True
            best = _best_split(
                points, matrix, (cases, at, weights, position), by_rank, first, design, drawn, limits, left
            )
            for k in range(used, end):
                drawn[pool[k]] = False
            used = end
        if parent >= 0:
            nodes[parent, RIGHT] = count
        node, count = nodes[count], count + 1
        node[PREDICTOR], node[SIDES], node[END] = -1, -1, last if best < 0 else first
        if best < 0:
            continue

        node[PREDICTOR], own = owners[best], np.empty(n)
        for i in range(n):
            own[i] = values[owners[best], cases[i]]
        low, high, missing, heavier_left = survey(own, left, weights)
        node[OTHERS_LEFT] = heavier_left if missing < 0 else left[missing]
        if best < len(ranks):
            middle = low / 2 + high / 2  # infinite where one side is all missing
            thresholds[count - 1] = middle if middle < high or high == np.inf else low
        else:
            node[SIDES] = sides_used
            sides_used += level_starts[best - len(ranks) + 1] - level_starts[best - len(ranks)]
            for k in range(node[SIDES], sides_used):
                sides[k] = heavier_left
            for i in range(n):
                sides[node[SIDES] + int(own[i])] = left[i]
        for p in range(len(ranks) if n > 2 else 0):  # two cases become leaves
            _partition(by_rank[p, first:last], left, position, room)
        middle_member = first + _partition(cases, left, position, room)
        for start, stop, right_of in ((middle_member, last, count - 1), (first, middle_member, -1)):
            waiting[height, 0], waiting[height, 1], waiting[height, 2], waiting[height, 3] = (
                start,
                stop,
                depth + 1,
                right_of,
            )
            height += 1
    return count, sides_used


@kernel
def follow(
    tree: tuple[Ints, Floats, Bools], values: Floats, cases: Ints, swapped: int, donors: Ints, out: Ints
) -> None:
    """The leaf of each case, with the predictor `swapped` taken from its donor. `values` has a row for each case."""
    nodes, thresholds, sides = tree
    for i in range(len(cases)):
        node = 0
        while nodes[node, PREDICTOR] >= 0:
            j = nodes[node, PREDICTOR]
            value = values[donors[i] if j == swapped else cases[i], j]
            if np.isnan(value):
                left = nodes[node, OTHERS_LEFT] == 1
            else:
                left = sides[nodes[node, SIDES] + int(value)] if nodes[node, SIDES] >= 0 else value <= thresholds[node]
            node = node + 1 if left else nodes[node, RIGHT]
        out[i] = node
