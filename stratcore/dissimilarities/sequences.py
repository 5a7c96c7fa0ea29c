"""Measures for sequences of states. Kernels align one sequence with many at once, one to a SIMD lane."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from stratcore.compute import Floats, Ints
from stratcore.dissimilarities.matrix import MOST_IN_MEMORY, Dissimilarity, Response, Tile
from stratcore.errors import InputError, listed
from stratcore.kernels import vector_kernel
from stratcore.options import MeasureOptions

GAP = "(gap)"
MOST_STATES = 500
LANES = 32


def _natural(text: str) -> list[str | int]:
    return [int(part) if k % 2 else part.casefold() for k, part in enumerate(re.split(r"(\d+)", text))]


def _gaps_kept(known: np.ndarray, options: MeasureOptions) -> np.ndarray:
    started, unfinished = known.cumsum(axis=1) > 0, known[:, ::-1].cumsum(axis=1)[:, ::-1] > 0
    return ~known & (
        (~started & unfinished & (options.leading_gaps == "state"))
        | (started & unfinished & (options.interior_gaps == "state"))
        | (~unfinished & (options.trailing_gaps == "state"))
    )


def _all_cells(frame: pd.DataFrame) -> pd.Series:
    """Column after column. Text stays in Arrow, where it needs no Python objects."""
    if all(isinstance(dtype, pd.StringDtype) for dtype in frame.dtypes):
        columns = [pa.array(column.array) for _, column in frame.items()]
        return pa.chunked_array([chunk for cells in columns for chunk in getattr(cells, "chunks", [cells])]).to_pandas()
    return pd.Series(frame.to_numpy(object).ravel("F"), dtype=object)


def encode(frame: pd.DataFrame, options: MeasureOptions) -> Response:
    """States as codes in their own time positions, with -1 for gaps that are dropped."""
    codes, found = _all_cells(frame).factorize()
    # A column with a gap turns whole numbers into floats, and 1.0 is the state 1.
    names = [str(int(state)) if isinstance(state, float) and state.is_integer() else str(state) for state in found]
    states = sorted(set(names), key=lambda name: (_natural(name), name))
    if len(states) > MOST_STATES:
        raise InputError(
            f"The sequences have {len(states):,} states, such as {listed(states, 3)}, and the limit is "
            f"{MOST_STATES}. Name the state columns with --columns, or use dtw for numeric series."
        )
    codes = np.array([*map(states.index, names), -1])[codes].reshape(frame.shape[::-1]).T.copy()
    if (codes < 0).any() and (kept := _gaps_kept(codes >= 0, options)).any():
        codes[kept] = len(states)
        states.append(GAP)
    return Response("states", [str(name) for name in frame.columns], codes, states=states)


def _substitution_costs(response: Response, options: MeasureOptions, supplied: pd.DataFrame | None) -> Floats:
    states, codes = list(response.states), response.values
    real = [state for state in states if state != GAP]
    by_rates = options.substitution == "transition-rates"
    costs = np.full((len(states), len(states)), 2.0 if by_rates else options.substitution)
    if supplied is not None:
        checked = Dissimilarity.from_matrix(supplied).to_frame().rename(index=str, columns=str)
        if absent := [state for state in real if state not in checked.index]:
            raise InputError(f"The substitution costs lack the states {listed(absent)}. Add them.")
        given = states if GAP in checked.index else real
        costs[:] = checked.to_numpy().max()
        costs[: len(given), : len(given)] = checked.loc[given, given]
    elif by_rates:
        before, after = codes[:, :-1].ravel(), codes[:, 1:].ravel()
        seen = (np.minimum(before, after) >= 0) & (np.maximum(before, after) < len(real))
        moves = np.bincount(before[seen] * len(real) + after[seen], minlength=len(real) ** 2).reshape(len(real), -1)
        rates = moves / np.maximum(moves.sum(axis=1, keepdims=True), 1)
        costs[: len(real), : len(real)] -= rates + rates.T
    np.fill_diagonal(costs, 0)
    return costs


@vector_kernel
def _align(rows: Ints, row_lengths: Ints, columns: Ints, column_lengths: Ints, savings: Floats, out: Floats) -> None:
    """The most that substitutions can save over deleting one sequence and inserting the other."""
    width = columns.shape[1]
    profile = np.empty((len(savings), width * LANES))
    # One table row for each prefix of the row's sequence. Sorted neighbours share prefixes.
    depth = rows.shape[1] if rows.shape[1] * width <= 100_000 else 1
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
                x = full ^ unmatched[w, j]
                x -= (x >> 1) & 0x5555555555555555
                x = (x & 0x3333333333333333) + ((x >> 2) & 0x3333333333333333)
                out[i, j] += (((x + (x >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101) >> 56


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


def _tile_of(packed: Ints, metric: str, indel: float, costs: Floats) -> Tile:
    lengths, narrow = (packed >= 0).sum(axis=1), packed.astype(np.int16)
    never_substitutes = (costs + 2 * indel * np.eye(len(costs)) >= 2 * indel).all()

    def tile(rows: slice, columns: slice) -> Floats:
        out = np.empty((rows.stop - rows.start, columns.stop - columns.start))
        if metric == "hamming":
            _mismatches(narrow[rows], narrow[columns].T.copy(), out)
            return out
        rebuilt = indel * (lengths[rows, None] + lengths[columns])
        if never_substitutes:
            _common_lengths(packed[rows], lengths[rows], packed[columns], len(costs), out)
            out *= 2 * indel
        else:
            _align(packed[rows], lengths[rows], packed[columns], lengths[columns], 2 * indel - costs, out)
        return np.where(out < rebuilt * (1 - 1e-13), rebuilt - out, 0)

    return tile


def sequence_measure(response: Response, options: MeasureOptions, costs: pd.DataFrame | None) -> Tile:
    packed = response.values
    if (packed < 0).any():
        packed = np.take_along_axis(packed, np.argsort(packed < 0, axis=1, kind="stable"), axis=1)
    if options.metric == "om":
        indel, table = options.indel, _substitution_costs(response, options, costs)
    else:
        indel, table = 1.0, 2 - 2 * np.eye(len(response.states))
    if options.metric == "hamming":  # too cheap for the search for copies to pay
        return _tile_of(packed, options.metric, indel, table)
    as_bytes = np.ascontiguousarray((packed + 1).astype(">u2")).view(f"V{2 * packed.shape[1]}").ravel()
    _, first, copy_of = np.unique(as_bytes, return_index=True, return_inverse=True)
    if len(first) > MOST_IN_MEMORY:
        return _tile_of(packed, options.metric, indel, table)
    tile = _tile_of(packed[first], options.metric, indel, table)
    distinct = Dissimilarity(pd.RangeIndex(len(first)), tiler=lambda: tile).values

    def looked_up(rows: slice, columns: slice) -> Floats:
        return distinct.ravel().take(copy_of[rows, None] * len(first) + copy_of[columns])

    return looked_up
