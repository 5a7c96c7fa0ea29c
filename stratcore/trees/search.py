"""The best split of each candidate, from either geometry's products. p is a candidate; a and b are its levels."""

from dataclasses import dataclass

import numpy as np

from stratcore.compute import TINY, Bools, Floats, Ints
from stratcore.kernels import kernel, vector_kernel
from stratcore.trees.predictors import POSITION, Columns

MOST_LEVELS_TRIED_IN_FULL = 15  # 16,383 subsets
_POWER_STEPS = 50  # the order is only a start, so it need not converge


@kernel
def chance_gain(breadth: float, dimensions: float) -> float:
    """The gain that a search of this breadth passes in one of seven tables of noise, as a multiple of one split's mean.

    The constants here and in the breadths were fitted to simulations; tests check that noise predictors win alike.
    """
    reach = np.sqrt(breadth / dimensions)
    return 1 + 1.6 * reach + 0.45 * reach**2


@kernel
def best_thresholds(
    prefixes: Floats,
    sorted_keys: Ints,
    weights: Floats,
    least: float,
    tie: float,
    gains: Floats,
    cuts: Ints,
    breadths: Floats,
) -> None:
    whole = 0.0
    for weight in weights:
        whole += weight
    for p in range(len(sorted_keys)):
        keys, size, tried = sorted_keys[p], 0.0, 0
        for k in range(len(keys) - 1):
            size += weights[keys[k] & POSITION]
            if size >= least and whole - size >= least and keys[k] | POSITION != keys[k + 1] | POSITION:
                gain, tried = prefixes[p, k] * whole / (size * (whole - size)), tried + 1
                if gain > gains[p] + tie:
                    gains[p], cuts[p] = gain, k
        breadths[p] = 0.6 + 0.82 * np.log(max(tried, 1))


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
def best_subsets(
    pairs: Floats, level_sizes: Floats, least: float, tie: float, gains: Floats, sides: Bools, breadths: Floats
) -> None:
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
        in_full, breadths[p] = count <= MOST_LEVELS_TRIED_IN_FULL, max(count, 2) - 1.4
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
    breadths: Floats
    """How much choice each had, in degrees of freedom."""

    def left_of(self, candidate: int, columns: Columns) -> Bools:
        if candidate < len(self.cuts):
            return columns.keys[candidate] <= columns.sorted_keys[candidate, self.cuts[candidate]]
        return self.sides[candidate - len(self.cuts)][columns.levels[candidate - len(self.cuts)]]


@vector_kernel
def level_weights(levels: Ints, weights: Floats, sizes: Floats) -> None:
    most = sizes.shape[1]
    for p in range(len(levels)):
        own, size = levels[p], sizes[p]
        for level in range(most if most <= 4 else 0):  # a pass for each of a few levels runs in SIMD
            total = 0.0
            for i in range(len(weights)):
                total += weights[i] * (own[i] == level)
            size[level] = total
        for i in range(len(weights) if most > 4 else 0):
            size[own[i]] += weights[i]


def search(products: tuple[Floats, Floats], weights: Floats, columns: Columns, least: float, tie: float) -> Candidates:
    """Gains within `tie` of each other are equal, and the first is kept."""
    prefixes, pairs = products
    ordered = len(prefixes)
    gains, breadths = np.zeros((2, ordered + len(pairs)))
    found = Candidates(gains, np.zeros(ordered, np.int64), np.zeros(pairs.shape[:2], bool), breadths)
    if ordered:
        best_thresholds(prefixes, columns.sorted_keys, weights, least, tie, gains, found.cuts, breadths)
    if len(pairs):
        level_weights(columns.levels, weights, sizes := np.zeros(pairs.shape[:2]))
        best_subsets(pairs, sizes, least, tie, gains[ordered:], found.sides, breadths[ordered:])
    return found


@kernel
def mean_gain(weights: Floats, sum_of_squares: float) -> float:
    """Of one split at random."""
    whole = squares = 0.0
    for weight in weights:
        whole, squares = whole + weight, squares + weight**2
    return sum_of_squares * squares / max(whole**2 - squares, TINY)


@kernel
def choose(
    gains: Floats, breadths: Floats, owners: Ints, weights: Floats, sum_of_squares: float, tie: float, dimensions: float
) -> int:
    """The candidate with the greatest gain, or -1. The predictor's name breaks ties.

    Given the response's `dimensions`, a gain counts less what noise with as many splits would gain.
    """
    at_random = mean_gain(weights, sum_of_squares)
    scores, top, best = np.empty(len(gains)), -np.inf, -1
    for c in range(len(gains)):
        scores[c] = gains[c] - (at_random * chance_gain(breadths[c], dimensions) if dimensions else 0.0)
        top = scores[c] if gains[c] > 0 and scores[c] > top else top
    for c in range(len(gains)):
        if gains[c] > 0 and scores[c] >= top - tie and (best < 0 or owners[c] < owners[best]):
            best = c
    return best
