"""Measures for sequences of states. Kernels align one sequence with many at once, one to a SIMD lane."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from stratcore.compute import TINY, Floats, Ints
from stratcore.dissimilarities.measure import MEASURES, Checked, Measure, Tile
from stratcore.dissimilarities.tiles import MOST_IN_MEMORY, square
from stratcore.errors import InputError, listed
from stratcore.kernels import vector_kernel

GAP, CHANNEL_MARK = "(gap)", "+"
GAPS = ("leading_gaps", "interior_gaps", "trailing_gaps")
COSTS = ("indel", "substitution", "costs")
NORMS = ("maxlength", "gmean", "maxdist", "yujianbo")
LANES = 32
_MOSTLY_DISTINCT = 0.7  # of the sequences, and so half of the pairs
_MOST_KEPT_CELLS = 100_000  # of an alignment table, for each lane; longer sequences keep two rows only


def transition_rates(codes: Ints, count: int, weights: Floats) -> Floats:
    """p(a to b) + p(b to a). The last state is the gap: moves into it count among a state's moves, but have no rate."""
    before, after = codes[:, :-1], codes[:, 1:]
    seen = np.minimum(before, after) >= 0
    each = np.broadcast_to(weights[:, None], seen.shape)[seen]
    moves = np.bincount(before[seen] * count + after[seen], each, count**2).reshape(count, count)
    rates = moves / np.maximum(moves.sum(axis=1, keepdims=True), TINY)
    return np.pad((rates + rates.T)[:-1, :-1], (0, 1))


def over_channels(response: Checked, costs_of: Callable[[Ints, int], Floats]) -> Floats:
    """The costs between joint states, as the sum of each channel's. `costs_of` gets its codes, with the gap last."""
    count, codes = len(response.options.channels) or 1, packed(response.values)
    parts = [[state] * count if state == GAP or count == 1 else state.split(CHANNEL_MARK) for state in response.states]
    costs = []
    for channel in zip(*parts, strict=True):
        alphabet = [*sorted(set(channel) - {GAP}), GAP]
        own = np.array([*map(alphabet.index, channel), -1])
        costs.append(costs_of(own[codes], len(alphabet))[..., own[:-1, None], own[:-1]])
    return np.sum(costs, axis=0) if costs else np.zeros((0, 0))


def edit_costs(response: Checked) -> tuple[float, Floats]:
    """The indel, and the costs of substitution."""
    cost, indel = response.options.substitution, response.options.indel * (len(response.options.channels) or 1)
    if response.costs is not None:
        known = zip(response.states, np.diag(response.costs), strict=True)
        if absent := [state for state, own in known if np.isnan(own)]:
            raise InputError(f"The substitution costs lack the states {listed(absent)}. Add them.")
        return indel, response.costs * (1 - np.eye(len(response.costs)))  # a gap matches a gap

    def costs_of(codes: Ints, count: int) -> Floats:
        costs = 2 - transition_rates(codes, count, response.weights) if isinstance(cost, str) else cost
        return costs * (1 - np.eye(count))

    return indel, over_channels(response, costs_of)


@vector_kernel
def _align(
    rows: tuple[Ints, Ints],
    columns: tuple[Ints, Ints],
    order: Ints,
    savings: Floats,
    extras: tuple[Floats, Floats] | None,
    out: Floats,
) -> None:
    (row_states, row_lengths), (column_states, column_lengths) = rows, columns
    width = column_states.shape[1]
    profile, matched = np.empty((len(savings), width * LANES)), np.empty((len(savings), width * LANES))
    # One table row for each prefix of the row's sequence. Sorted neighbours share prefixes.
    depth = row_states.shape[1] if row_states.shape[1] * width <= _MOST_KEPT_CELLS else 1
    table = np.zeros((depth + 1, (width + 1) * LANES))
    for first in range(0, len(order), LANES):
        lanes = order[first : first + LANES]
        longest = column_lengths[lanes[-1]]
        for state in range(len(savings)):
            for t in range(longest):
                for lane in range(LANES):
                    j = lanes[min(lane, len(lanes) - 1)]
                    other = column_states[j, t]
                    profile[state, t * LANES + lane] = savings[state, other] if other >= 0 else 0.0
                    if extras is not None:
                        matched[state, t * LANES + lane] = extras[1][j, t] if other == state else 0.0
        for i in range(len(out)):
            done = 0
            if depth > 1 and i:
                while done < row_lengths[i] and row_states[i, done] == row_states[i - 1, done]:
                    if extras is not None and extras[0][i, done] != extras[0][i - 1, done]:
                        break
                    done += 1
            elif depth == 1:
                for cell in range(table.shape[1]):
                    table[0, cell] = 0.0
            for t in range(done, row_lengths[i]):
                state, own = row_states[i, t], 0.0 if extras is None else extras[0][i, t]
                above, current = (table[t], table[t + 1]) if depth > 1 else (table[t & 1], table[~t & 1])
                saving, theirs = profile[state], matched[state]
                for cell in range(np.uint64(longest * LANES)):
                    ahead = cell + np.uint64(LANES)
                    best, up, left = above[cell] + saving[cell], above[ahead], current[cell]
                    if extras is not None:
                        best += theirs[cell] if theirs[cell] < own else own
                    best = up if up > best else best
                    current[ahead] = left if left > best else best
            last = table[row_lengths[i] if depth > 1 else row_lengths[i] & 1, longest * LANES :]
            for lane in range(len(lanes)):
                out[i, lanes[lane]] = last[lane]


def aligned(codes: Ints, savings: Floats, extras: Floats | None = None) -> Tile:
    """The most that substitutions can save over deleting one sequence and inserting the other.

    Two places in the same state also save the lesser of their `extras`.
    """
    lengths = (codes >= 0).sum(axis=1)

    def tile(rows: slice, columns: slice) -> Floats:
        out = np.empty((len(codes[rows]), len(codes[columns])))
        order = lengths[columns].argsort(kind="stable")  # lanes wait for their longest
        both = None if extras is None else (extras[rows], extras[columns])
        _align((codes[rows], lengths[rows]), (codes[columns], lengths[columns]), order, savings, both, out)
        return out

    return tile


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


def packed(codes: Ints) -> Ints:
    """Each sequence with its dropped gaps moved to the end."""
    return np.take_along_axis(codes, np.argsort(codes < 0, axis=1, kind="stable"), axis=1) if codes.min() < 0 else codes


def with_gaps_at_the_end(response: Checked) -> Checked:
    states = [*response.states, *[GAP] * bool(GAP not in response.states and response.values.min() < 0)]
    codes = packed(response.values)
    return replace(response, values=np.where(codes < 0, len(states) - 1, codes), states=states)


def _norm_of(response: Checked) -> str:
    return response.options.measure.norms[0] if response.options.norm == "auto" else response.options.norm


def normalized(tile: Tile, response: Checked, lengths: np.ndarray, most: Callable[[Floats, Floats], Any]) -> Tile:
    """`most` gives the greatest distance that sequences of two lengths can have."""
    if (way := _norm_of(response)) == "none":
        return tile

    def divided(rows: slice, columns: slice) -> Floats:
        raw, a, b = tile(rows, columns), lengths[rows, None], lengths[columns]
        if way == "gmean":
            values = np.where(a * b > 0, 1 - (most(a, b) - raw) / np.maximum(2 * np.sqrt(a * b), TINY), 1)
        else:
            scale = {"maxlength": np.maximum(a, b), "maxdist": most(a, b), "yujianbo": (raw + most(a, b)) / 2}[way]
            values = raw / np.maximum(scale, TINY)
        if (values[raw > 0] < 0).any():
            raise InputError(f"norm: with these costs, {way} gives distances below 0. Use maxdist.")
        return np.where(raw > 0, values, 0)

    return divided


def normalized_edits(tile: Tile, response: Checked, codes: Ints, indel: float, costs: Floats) -> Tile:
    """A length counts as the cost of deleting it. Yujian and Bo's bound deletes both sequences."""
    dearest = 2 if _norm_of(response) == "yujianbo" else min(costs.max(initial=0) / indel, 2)
    return normalized(
        tile, response, indel * (codes >= 0).sum(axis=1), lambda a, b: abs(a - b) + dearest * np.minimum(a, b)
    )


def less_savings(rebuilt: Floats, saved: Floats) -> Floats:
    return np.where(saved < rebuilt * (1 - 1e-13), rebuilt - saved, 0)  # equal sequences, but for rounding


def among_distinct(response: Checked, tile_of: Callable[[Ints], Tile], is_quick: bool = False) -> Tile:
    """Each distinct sequence is measured once. If a pair `is_quick`, that second matrix pays only for many repeats."""
    codes = packed(response.values)
    as_bytes = np.ascontiguousarray((codes + 1).astype(">u2")).view(f"V{2 * codes.shape[1]}").ravel()
    _, first, copy_of = np.unique(as_bytes, return_index=True, return_inverse=True)
    if len(first) > MOST_IN_MEMORY or (is_quick and len(first) > _MOSTLY_DISTINCT * len(codes)):
        return tile_of(codes)
    distinct = square(tile_of(codes[first]), len(first)).ravel()
    return lambda rows, columns: distinct.take(copy_of[rows, None] * len(first) + copy_of[columns])


def _alignments(response: Checked, indel: float, costs: Floats, codes: Ints) -> Tile:
    lengths = (codes >= 0).sum(axis=1)
    never_substitutes = (costs + 2 * indel * np.eye(len(costs)) >= 2 * indel).all()
    savings = aligned(codes, 2 * indel - costs)

    def tile(rows: slice, columns: slice) -> Floats:
        if never_substitutes:
            saved = np.empty((rows.stop - rows.start, columns.stop - columns.start))
            _common_lengths(codes[rows], lengths[rows], codes[columns], len(costs), saved)
            saved *= 2 * indel
        else:
            saved = savings(rows, columns)
        return less_savings(indel * (lengths[rows, None] + lengths[columns]), saved)

    return normalized_edits(tile, response, codes, indel, costs)


def _edit_distances(response: Checked) -> Tile:
    """lcs is om at the default costs, and takes no others."""
    return among_distinct(response, partial(_alignments, response, *edit_costs(response)))


@vector_kernel
def _add_costs(rows: Ints, columns: Ints, costs: Floats, out: Floats) -> None:
    """A row's steps in one state recur in others, so each step's costs to the columns are looked up once a state."""
    towards = np.empty((costs.shape[1], columns.shape[1]))
    for t in range(rows.shape[1]):
        known = np.zeros(costs.shape[1], np.bool_)
        for i in range(len(rows)):
            total, own = out[i], towards[rows[i, t]]
            if not known[rows[i, t]]:
                known[rows[i, t]] = True
                for j in range(len(total)):
                    own[j] = costs[t, rows[i, t], columns[t, j]]
            for j in range(len(total)):
                total[j] += own[j]


def by_position(response: Checked, costs: Floats, codes: Ints) -> Tile:
    """The sum over steps, each with its own table of `costs`, for sequences of one length."""
    costs = np.ascontiguousarray(costs)

    def tile(rows: slice, columns: slice) -> Floats:
        out = np.zeros((rows.stop - rows.start, columns.stop - columns.start))
        _add_costs(codes[rows], codes[columns].T.copy(), costs, out)
        return out

    most = costs.max(axis=(1, 2)).sum()
    return normalized(tile, response, np.full(len(codes), most), lambda *_: most)


def _hamming(response: Checked) -> Tile:
    if response.options.channels:
        filled = with_gaps_at_the_end(response)
        costs = over_channels(filled, lambda codes, count: np.tile(1 - np.eye(count), (codes.shape[1], 1, 1)))
        return by_position(filled, costs, filled.values)
    narrow = packed(response.values).astype(np.int16)

    def tile(rows: slice, columns: slice) -> Floats:
        out = np.empty((rows.stop - rows.start, columns.stop - columns.start))
        _mismatches(narrow[rows], narrow[columns].T.copy(), out)
        return out

    return normalized(tile, response, 1.0 * (narrow >= 0).sum(axis=1), np.maximum)


for name, about, tiler, options, norms in (
    ("om", "optimal matching distances", _edit_distances, COSTS, NORMS),
    ("lcs", "longest common subsequence distances", _edit_distances, (), ("gmean", *NORMS)),
    ("hamming", "Hamming distances", _hamming, (), NORMS),
):
    MEASURES.add(Measure(name, about, "states", tiler, options=(*options, "norm", *GAPS), norms=norms))
