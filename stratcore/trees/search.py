"""The best split of each candidate, from either geometry's products. p is a candidate; a and b are its levels."""

from dataclasses import dataclass

import numpy as np

from stratcore.compute import TINY, Bools, Floats, Ints
from stratcore.kernels import kernel, vector_kernel
from stratcore.trees.predictors import POSITION, Columns

MOST_LEVELS_TRIED_IN_FULL = 15  # 16,383 subsets
_POWER_STEPS = 50  # the order is only a start, so it need not converge


@kernel
def _best_thresholds(
    prefixes: Floats, sorted_keys: Ints, weights: Floats, least: float, tie: float, gains: Floats, cuts: Ints
) -> None:
    whole = 0.0
    for weight in weights:
        whole += weight
    for p in range(len(sorted_keys)):
        keys, size = sorted_keys[p], 0.0
        for k in range(len(keys) - 1):
            size += weights[keys[k] & POSITION]
            if size >= least and whole - size >= least and keys[k] | POSITION != keys[k + 1] | POSITION:
                gain = prefixes[p, k] * whole / (size * (whole - size))
                if gain > gains[p] + tie:
                    gains[p], cuts[p] = gain, k


@kernel
def _principal_order(table: Floats, sizes: Floats, present: Ints, moves: Ints) -> None:
    """Order levels along the first principal axis of their centres, by power iteration."""
    count = len(present)
    axis, image = np.empty(count), np.empty(count)
    for a in range(count):
        axis[a] = np.sin(1.0 + a * a)
    for _ in range(_POWER_STEPS):
        longest = TINY
        for a in range(count):
            image[a] = 0.0
            for b in range(count):
                image[a] += table[present[a], present[b]] * axis[b] / sizes[present[a]]
            longest = abs(image[a]) if abs(image[a]) > longest else longest
        for a in range(count):
            axis[a] = image[a] / longest
    for a in range(count):
        place = 0
        for b in range(count):
            place += axis[b] < axis[a] or (axis[b] == axis[a] and b < a)
        moves[place] = a


@kernel
def _best_subsets(pairs: Floats, level_sizes: Floats, least: float, tie: float, gains: Floats, sides: Bools) -> None:
    """Walk through subsets by moving one level at a time across the split.

    Few levels: every subset, in Gray code. Many: each cut of their principal order, then single moves
    from the best subset for as long as one helps.
    """
    most = pairs.shape[1]
    towards, inside = np.empty(most), np.empty(most, np.bool_)
    present, moves = np.empty(most, np.int64), np.empty(most, np.int64)
    for p in range(len(pairs)):
        table, sizes, count, whole = pairs[p], level_sizes[p], 0, 0.0
        for a in range(most):
            towards[a], inside[a] = 0.0, False
            present[count] = a
            count += sizes[a] > 0
            whole += sizes[a]
        in_full = count <= MOST_LEVELS_TRIED_IN_FULL
        if not in_full:
            _principal_order(table, sizes, present[:count], moves)
        size, norm, step, since_better = 0.0, 0.0, 0, 0
        while step < (1 << (count - 1)) - 1 if in_full else since_better <= 2 * count:
            step += 1
            if in_full:
                move = 0
                while not (step >> move) & 1:
                    move += 1
            elif step < count:
                move = moves[step - 1]
            else:
                # First return to the best subset, and only then try a new move.
                move, strayed = 0, False
                for b in range(count):
                    if inside[present[b]] != sides[p, present[b]]:
                        move, strayed = b, True
                if not strayed:
                    move = moves[0] = (moves[0] + 1) % count
                    since_better += 1
            a = present[move]
            sign = -1.0 if inside[a] else 1.0
            inside[a] = not inside[a]
            size += sign * sizes[a]
            norm += table[a, a] + 2 * sign * towards[a]
            for b in present[:count]:
                towards[b] += sign * table[a, b]
            if size >= least and whole - size >= least:
                gain = norm * whole / (size * (whole - size))
                if gain > gains[p] + tie:
                    gains[p], since_better = gain, 0
                    for b in present[:count]:
                        sides[p, b] = inside[b]


@dataclass(frozen=True)
class Candidates:
    gains: Floats
    """Ordered candidates first. 0 where there is no useful split."""
    cuts: Ints
    """For an ordered candidate, the last position on the left."""
    sides: Bools
    """For an unordered one, the levels on the left."""

    def left_of(self, candidate: int, columns: Columns) -> Bools:
        if candidate < len(self.cuts):
            return columns.keys[candidate] <= columns.sorted_keys[candidate, self.cuts[candidate]]
        return self.sides[candidate - len(self.cuts)][columns.levels[candidate - len(self.cuts)]]


@vector_kernel
def level_weights(levels: Ints, weights: Floats, most: int) -> Floats:
    sizes = np.zeros((len(levels), most))
    for p in range(len(levels)):
        own, size = levels[p], sizes[p]
        for level in range(most if most <= 4 else 0):  # a pass for each of a few levels runs in SIMD
            total = 0.0
            for i in range(len(weights)):
                total += weights[i] * (own[i] == level)
            size[level] = total
        for i in range(len(weights) if most > 4 else 0):
            size[own[i]] += weights[i]
    return sizes


def search(products: tuple[Floats, Floats], weights: Floats, columns: Columns, least: float, tie: float) -> Candidates:
    """Gains within `tie` of each other are equal, and the first is kept."""
    prefixes, pairs = products
    ordered = len(prefixes)
    found = Candidates(np.zeros(ordered + len(pairs)), np.zeros(ordered, np.int64), np.zeros(pairs.shape[:2], bool))
    if ordered:
        _best_thresholds(prefixes, columns.sorted_keys, weights, least, tie, found.gains, found.cuts)
    if len(pairs):
        sizes = level_weights(columns.levels, weights, pairs.shape[1])
        _best_subsets(pairs, sizes, least, tie, found.gains[ordered:], found.sides)
    return found
