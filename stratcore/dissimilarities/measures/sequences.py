"""Measures for sequences of states. Kernels align one sequence with many at once, one to a SIMD lane."""

import numpy as np

from stratcore.compute import Floats, Ints
from stratcore.dissimilarities.measure import MEASURES, Checked, Measure, Tile
from stratcore.dissimilarities.tiles import MOST_IN_MEMORY, square
from stratcore.errors import InputError, listed
from stratcore.kernels import vector_kernel

GAP = "(gap)"
LANES = 32
_MOST_KEPT_CELLS = 100_000  # of an alignment table, for each lane; longer sequences keep two rows only


def _substitution_costs(response: Checked) -> Floats:
    count, codes, cost = len(response.states), response.values, response.options.substitution
    if response.costs is not None:
        costs = response.costs.copy()
        if absent := [state for state, own in zip(response.states, np.diag(costs), strict=True) if np.isnan(own)]:
            raise InputError(f"The substitution costs lack the states {listed(absent)}. Add them.")
    elif cost == "transition-rates":
        real = count - (GAP in response.states)
        before, after = codes[:, :-1].ravel(), codes[:, 1:].ravel()
        seen = (np.minimum(before, after) >= 0) & (np.maximum(before, after) < real)
        moves = np.bincount(before[seen] * real + after[seen], minlength=real**2).reshape(real, -1)
        rates = moves / np.maximum(moves.sum(axis=1, keepdims=True), 1)
        costs = 2 - np.pad(rates + rates.T, (0, count - real))
    else:
        costs = np.full((count, count), cost)
    np.fill_diagonal(costs, 0)
    return costs


@vector_kernel
def _align(rows: Ints, row_lengths: Ints, columns: Ints, column_lengths: Ints, savings: Floats, out: Floats) -> None:
    """The most that substitutions can save over deleting one sequence and inserting the other."""
    width = columns.shape[1]
    profile = np.empty((len(savings), width * LANES))
    # One table row for each prefix of the row's sequence. Sorted neighbours share prefixes.
    depth = rows.shape[1] if rows.shape[1] * width <= _MOST_KEPT_CELLS else 1
    table = np.zeros((depth + 1, (width + 1) * LANES))
    for first in range(0, len(columns), LANES):
        lanes = min(LANES, len(columns) - first)
        longest = 0
        for lane in range(lanes):
            longest = max(longest, column_lengths[first + lane])
        for state in range(len(savings)):
            for t in range(longest):
                for lane in range(LANES):
                    inside = lane < lanes and t < column_lengths[first + lane]
                    profile[state, t * LANES + lane] = savings[state, columns[first + lane, t]] if inside else 0.0
        for i in range(len(rows)):
            done = 0
            if depth > 1 and i:
                while done < row_lengths[i] and rows[i, done] == rows[i - 1, done]:
                    done += 1
            elif depth == 1:
                for cell in range(table.shape[1]):
                    table[0, cell] = 0.0
            for t in range(done, row_lengths[i]):
                above, saving = table[t % (depth + 1)], profile[rows[i, t]]
                current = table[(t + 1) % (depth + 1)]
                for cell in range(np.uint64(longest * LANES)):
                    ahead = cell + np.uint64(LANES)
                    best, up, left = above[cell] + saving[cell], above[ahead], current[cell]
                    best = up if up > best else best
                    current[ahead] = left if left > best else best
            for lane in range(lanes):
                out[i, first + lane] = table[row_lengths[i] % (depth + 1), longest * LANES + lane]


@vector_kernel
def _common_lengths(rows: Ints, row_lengths: Ints, columns: Ints, n_states: int, out: Floats) -> None:
    """Longest common subsequences, 62 positions to a word (Crochemore and others' bit-parallel method)."""
    count, words, full = len(columns), -(-columns.shape[1] // 62), (1 << 62) - 1
    places = np.zeros((n_states, words, count), np.int64)
    for j in range(count):
        for t in range(columns.shape[1]):
            if columns[j, t] >= 0:
                places[columns[j, t], t // 62, j] |= 1 << (t % 62)
    unmatched, carry = np.empty((words, count), np.int64), np.empty(count, np.int64)
    for i in range(len(rows)):
        for w in range(words):
            for j in range(count):
                unmatched[w, j] = full
        for t in range(row_lengths[i]):
            for w in range(words):
                bits, same, carried = unmatched[w], places[rows[i, t], w], 1 if w else 0
                for j in range(count):
                    total = bits[j] + (bits[j] & same[j]) + (carry[j] & carried)
                    bits[j], carry[j] = (total | (bits[j] & ~same[j])) & full, np.uint64(total) >> np.uint64(62)
        for j in range(count):
            out[i, j] = 0.0
            for w in range(words):
                # Count the matched bits, by pairs, then fours, then bytes.
                x = full ^ unmatched[w, j]
                x -= (x >> 1) & 0x5555555555555555
                x = (x & 0x3333333333333333) + ((x >> 2) & 0x3333333333333333)
                x = (x + (x >> 4)) & 0x0F0F0F0F0F0F0F0F
                out[i, j] += (x * 0x0101010101010101) >> 56


@vector_kernel
def _mismatches(rows: np.ndarray, columns: np.ndarray, out: Floats) -> None:
    count = np.empty(columns.shape[1], np.int32)
    for i in range(len(rows)):
        for j in range(len(count)):
            count[j] = 0
        for t in range(rows.shape[1]):
            state, others = rows[i, t], columns[t]
            for j in range(len(count)):
                count[j] += others[j] != state
        for j in range(len(count)):
            out[i, j] = count[j]


def _packed(codes: Ints) -> Ints:
    """Each sequence with its dropped gaps moved to the end."""
    return np.take_along_axis(codes, np.argsort(codes < 0, axis=1, kind="stable"), axis=1) if codes.min() < 0 else codes


def _alignments(packed: Ints, indel: float, costs: Floats) -> Tile:
    lengths = (packed >= 0).sum(axis=1)
    never_substitutes = (costs + 2 * indel * np.eye(len(costs)) >= 2 * indel).all()

    def tile(rows: slice, columns: slice) -> Floats:
        saved = np.empty((rows.stop - rows.start, columns.stop - columns.start))
        rebuilt = indel * (lengths[rows, None] + lengths[columns])
        if never_substitutes:
            _common_lengths(packed[rows], lengths[rows], packed[columns], len(costs), saved)
            saved *= 2 * indel
        else:
            _align(packed[rows], lengths[rows], packed[columns], lengths[columns], 2 * indel - costs, saved)
        return np.where(saved < rebuilt * (1 - 1e-13), rebuilt - saved, 0)  # equal sequences, but for rounding

    return tile


def _edit_distances(response: Checked) -> Tile:
    """Each distinct sequence is aligned once. lcs is om at the default costs, and takes no others."""
    packed, indel, costs = _packed(response.values), response.options.indel, _substitution_costs(response)
    as_bytes = np.ascontiguousarray((packed + 1).astype(">u2")).view(f"V{2 * packed.shape[1]}").ravel()
    _, first, copy_of = np.unique(as_bytes, return_index=True, return_inverse=True)
    if len(first) > MOST_IN_MEMORY:
        return _alignments(packed, indel, costs)
    distinct = square(_alignments(packed[first], indel, costs), len(first)).ravel()
    return lambda rows, columns: distinct.take(copy_of[rows, None] * len(first) + copy_of[columns])


def _hamming(response: Checked) -> Tile:
    narrow = _packed(response.values).astype(np.int16)

    def tile(rows: slice, columns: slice) -> Floats:
        out = np.empty((rows.stop - rows.start, columns.stop - columns.start))
        _mismatches(narrow[rows], narrow[columns].T.copy(), out)
        return out

    return tile


_GAPS = ("leading_gaps", "interior_gaps", "trailing_gaps")
_COSTS = ("indel", "substitution", "costs")
MEASURES.add(Measure("om", "optimal matching distances", "states", _edit_distances, options=(*_COSTS, *_GAPS)))
MEASURES.add(Measure("lcs", "longest common subsequence distances", "states", _edit_distances, options=_GAPS))
MEASURES.add(Measure("hamming", "Hamming distances", "states", _hamming, options=_GAPS))
