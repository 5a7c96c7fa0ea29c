"""Grows a forest's tree, or a subtree of a single one, without leaving compiled code. p is a candidate."""

import numpy as np

from stratcore.compute import Bools, Floats, Ints
from stratcore.kernels import kernel
from stratcore.trees.geometry import Geometry
from stratcore.trees.matrix_geometry import accumulate, products_from_sums
from stratcore.trees.predictors import POSITION, Columns
from stratcore.trees.routes import END, PREDICTOR, RIGHT, SIDES, Routes, write_split
from stratcore.trees.search import best_subsets, best_thresholds, choose, level_weights
from stratcore.trees.vector_geometry import group_sums, level_products, prefix_norms, squared_distances

PARENT, DEPTH, WEIGHT, SUM_OF_SQUARES, GAIN, SAW_MISSING, FACTS = range(7)
"""Columns of what a single tree keeps on each node, and their number."""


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
        first = n - len(rows)  # 0, but for a literal numba would compile a second copy
        accumulate(matrix, at, weights, places, levels, level_starts, rows, first, n, sums)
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
) -> tuple[int, float, float]:
    """The best candidate of the predictors `drawn` or -1, its gain, and the node's sum of squares.

    It marks the cases that go `left`.
    """
    (cases, at, weights, position), (ranks, all_levels, all_starts, owners), (least, tie, dimensions) = (
        node,
        design,
        limits,
    )
    n, tried, count, ordered, most = len(cases), np.empty(len(owners), np.int64), 0, 0, 0
    for p in range(len(owners)):
        if drawn[owners[p]]:
            tried[count], count, ordered = p, count + 1, ordered + (p < len(ranks))
    keys, named = np.empty((ordered, n), np.int64), np.empty(count, np.int64)
    levels: np.ndarray = np.empty((count - ordered, n), np.int16)
    level_starts = np.zeros(count - ordered + 1, np.int64)
    for c in range(ordered):
        in_order, own = by_rank[tried[c], first:], ranks[tried[c]]
        for k in range(n):
            case = np.uint64(in_order[k])
            keys[c, k] = own[case] * (POSITION + 1) + position[case]
    for c in range(count - ordered):
        p = tried[ordered + c] - len(ranks)
        width = all_starts[p + 1] - all_starts[p]
        level_starts[c + 1], most = level_starts[c] + width, max(most, width)
        for i in range(n):
            levels[c, i] = all_levels[p, cases[i]]
    prefixes, pairs = np.empty((ordered, n)), np.zeros((count - ordered, most, most))
    total = _products(points, matrix, at, weights, keys, levels, level_starts, prefixes, pairs)

    gains, breadths, cuts = np.zeros(count), np.empty(count), np.zeros(ordered, np.int64)
    sides, tie = np.zeros((count - ordered, most), np.bool_), max(tie, 1e-10 * total)
    best_thresholds(prefixes, keys, weights, least, tie, gains, cuts, breadths)
    if most:
        sizes = np.zeros((count - ordered, most))
        level_weights(levels, weights, sizes)
        best_subsets(pairs, sizes, least, tie, gains[ordered:], sides, breadths[ordered:])
    for c in range(count):
        named[c] = owners[tried[c]]
    best = choose(gains, breadths, named, weights, total, tie, dimensions)
    for k in range(n if best >= 0 else 0):
        if best < ordered:
            left[keys[best, k] & POSITION] = k <= cuts[best]
        else:
            left[k] = sides[best - ordered, levels[best - ordered, k]]
    return (tried[best], gains[best], total) if best >= 0 else (-1, 0.0, total)


@kernel
def _partition(cases: Ints, goes_left: Bools, room: Ints) -> int:
    """Those that go left come first, each side in its order. Returns their number."""
    on_left = on_right = 0
    for case in cases:
        cases[np.uint64(on_left)], room[np.uint64(on_right)], goes = case, case, goes_left[np.uint64(case)]
        on_left, on_right = on_left + goes, on_right + (not goes)
    for k in range(on_right):
        cases[on_left + k] = room[k]
    return on_left


@kernel
def grow_subtree(
    points: Floats | None,
    matrix: Floats | None,
    data: tuple[Ints, Floats, Floats, Ints],
    members: Ints,
    by_rank: Ints,
    design: tuple[Ints, Ints, Ints, Ints],
    settings: tuple[int, int, int],
    limits: tuple[float, float, float],
    out: Routes,
    facts: Floats,
) -> tuple[int, int]:
    """Sorts the cases, `members`, by leaf. Returns how many nodes and sides it wrote. `facts` may have no rows."""
    (all_at, all_weights, values, widths), (tried, max_depth, state), (nodes, thresholds, sides) = data, settings, out
    owners, count, sides_used = design[3], 0, 0
    position, room = np.empty(len(all_at), np.int64), np.empty(len(members), np.int64)
    goes_left, marks, numbers = (
        np.empty(len(all_at), np.bool_),
        np.empty(len(members), np.bool_),
        np.empty((2, len(members))),
    )
    pool, drawn = np.empty(len(values), np.int64), np.zeros(len(values), np.bool_)
    for j in range(len(pool)):
        pool[j] = j
    waiting = np.zeros((min(max_depth, len(members)) + 2, 4), np.int64)  # first and last member, depth and parent
    waiting[0, 1], waiting[0, 3], height = len(members), -1, 1
    while height:
        height -= 1
        first, last, depth, parent = waiting[height, 0], waiting[height, 1], waiting[height, 2], waiting[height, 3]
        cases, n, whole = members[first:last], last - first, 0.0
        at, weights, left = room[:n], numbers[0, :n], marks[:n]  # no node allocates its own
        for i in range(n):
            at[i], weights[i], position[cases[i]] = all_at[cases[i]], all_weights[cases[i]], i
            whole += weights[i]
        may_split, best, gain, total, used = depth < max_depth and n > 1 and whole >= 2 * limits[0], -1, 0.0, 0.0, 0
        # If none of the drawn predictors can split the node, the next ones are drawn. A leaf is only measured.
        while best < 0 and used < len(pool) and (may_split or len(facts)):
            end = min(used + tried, len(pool))
            for k in range(used, end if may_split else used):
                state = state * 48271 % 2147483647  # Park and Miller's generator
                other = k + state % (len(pool) - k)
                pool[k], pool[other] = pool[other], pool[k]
                drawn[pool[k]] = True
            best, gain, total = _best_split(
                points, matrix, (cases, at, weights, position), by_rank, first, design, drawn, limits, left
            )
            for k in range(used, end):
                drawn[pool[k]] = False
            used = end
        if 0 <= parent < count - 1:
            nodes[parent, RIGHT] = count
        node, saw_missing = nodes[count], False
        node[PREDICTOR], node[SIDES], node[END] = -1, -1, last if best < 0 else first
        if best >= 0:
            j, own = owners[best], numbers[1, :n]
            for i in range(n):
                own[i] = values[j, cases[i]]
            thresholds[count], saw_missing = write_split(own, left, weights, widths[j], node, sides[sides_used:])
            node[PREDICTOR], node[SIDES] = j, sides_used if widths[j] > 0 else -1
            sides_used += max(widths[j], 0)
            on_left = 0.0
            for i in range(n):
                goes_left[cases[i]], on_left = left[i], on_left + weights[i] * left[i]
            are_leaves = max(on_left, whole - on_left) < 2 * limits[0] * (1 - 1e-9)
            for p in range(0 if are_leaves else len(by_rank)):
                _partition(by_rank[p, first:last], goes_left, room)
            middle = first + _partition(cases, goes_left, room)
            for start, stop in ((middle, last), (first, middle)):
                child, height = waiting[height], height + 1
                child[0], child[1], child[2], child[3] = start, stop, depth + 1, count
        if len(facts):
            row = facts[count]
            row[PARENT], row[DEPTH], row[WEIGHT], row[SUM_OF_SQUARES] = parent, depth, whole, total
            row[GAIN], row[SAW_MISSING] = gain, saw_missing
        count += 1
    return count, sides_used


def grown(
    geometry: Geometry,
    data: tuple[Ints, Floats, Floats, Ints],
    members: Ints,
    by_rank: Ints,
    columns: Columns,
    owners: Ints,
    settings: tuple[int, int, int],
    limits: tuple[float, float, float],
    with_facts: bool = False,
) -> tuple[Routes, Floats]:
    """`data` has each case's place in the response, its weight and its predictors' values; then their widths.

    `settings` are the predictors to try at a node, the greatest depth and a seed. `limits` are the least weight of a
    leaf, the least gain, and the dimensions for `choose`.
    """
    most = 2 * len(members)
    sides = np.empty(len(members) * data[3].max(initial=0), np.int8)
    routes, facts = (np.zeros((most, END + 1), np.int64), np.zeros(most), sides), np.empty((most * with_facts, FACTS))
    response = getattr(geometry, "points", None), getattr(geometry, "readable", None)
    design = columns.ranks, columns.levels, columns.level_starts, owners
    count, used = grow_subtree(*response, data, members, by_rank, design, settings, limits, routes, facts)
    return (routes[0][:count].copy(), routes[1][:count].copy(), sides[:used].copy()), facts[:count]
