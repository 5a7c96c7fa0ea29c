"""Products of levels for thousands of permuted predictors at once, by matrix multiplication."""

from collections.abc import Iterator

import numpy as np

from stratcore.compute import Floats, Ints, spans
from stratcore.kernels import vector_kernel

MOST_LEVELS_MULTIPLIED = 10
"""The cost grows with the levels. Past this many, adding up rows is quicker."""
_MOST_CELLS = 20_000_000
_BLOCK = 64  # rows at a time for each thousand cases, which keeps BLAS busy and the block small


@vector_kernel
def _lower_block(matrix: Floats, at: Ints, from_centre: Floats, first: int, out: Floats) -> None:
    """Inner products about the centre, halved on the diagonal block so that they and their mirror make the whole."""
    for r in range(len(out)):
        source, line, own = matrix[at[first + r]], out[r], from_centre[first + r]
        for c in range(len(line)):
            squared = np.float64(source[np.uint64(at[c])]) ** 2
            line[c] = (own + from_centre[c] - squared) * (0.5 if c < first else 0.25)


@vector_kernel
def _members(levels: Ints, level_starts: Ints, weights: Floats, out: Floats) -> None:
    for p in range(len(levels)):
        own = levels[p]
        for level in range(1, level_starts[p + 1] - level_starts[p]):
            line = out[level_starts[p] - p + level - 1]
            for i in range(len(weights)):
                line[i] = weights[i] * (own[i] == level)


@vector_kernel
def _add_pairs(reached: Floats, members: Floats, first: int, level_starts: Ints, pairs: Floats) -> None:
    """Offsets from the centre sum to zero, so level 0's are minus all the others'."""
    for p in range(len(pairs)):
        table, offset, count = pairs[p], level_starts[p] - p - 1, level_starts[p + 1] - level_starts[p]
        for a in range(1, count):
            for b in range(1, count):
                total, one, other = 0.0, reached[offset + a], members[offset + b, first:]
                for i in range(len(one)):
                    total += one[i] * other[i]
                for u, v in ((a, b), (b, a)):
                    table[u, v] += total
                    table[u, 0] -= total
                    table[0, v] -= total
                    table[0, 0] += total


def lower_blocks(matrix: Floats, at: Ints, from_centre: Floats) -> Iterator[tuple[slice, Floats]]:
    for rows in spans(len(at), min(_BLOCK * (1 + len(at) // 1_000), _MOST_CELLS // len(at))):
        _lower_block(matrix, at, from_centre, rows.start, block := np.empty((rows.stop - rows.start, rows.stop)))
        yield rows, block


def multiply_levels(
    matrix: Floats, at: Ints, weights: Floats, from_centre: Floats, levels: Ints, level_starts: Ints, pairs: Floats
) -> None:
    """Fill the zeroed `pairs`, reading only the matrix's lower triangle."""
    members = np.empty((level_starts[-1] - len(levels), len(at)))
    _members(levels, level_starts, weights, members)
    for rows, block in lower_blocks(matrix, at, from_centre):
        _add_pairs(members[:, : rows.stop] @ block.T, members, rows.start, level_starts, pairs)
