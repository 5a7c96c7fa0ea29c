"""Measures for sequences that stress the duration of spells, their order, or their timing, as TraMineR defines them."""

from functools import partial

import numpy as np

from stratcore.compute import TINY, Floats, Ints, spans
from stratcore.dissimilarities.measure import MEASURES, Checked, Measure, Tile
from stratcore.dissimilarities.measures import sequences
from stratcore.dissimilarities.measures.sequences import COSTS, GAPS, LANES, NORMS, among_distinct, packed
from stratcore.dissimilarities.vectors import euclidean
from stratcore.errors import InputError
from stratcore.kernels import vector_kernel

_ROUNDING = 1e-14  # which would set equal sequences apart
_MOST_SPELLS = 400  # twice the number of subsequences must be a float


def _spells(codes: Ints) -> tuple[Ints, Ints]:
    """Each spell's state and duration, with -1 and 0 past the last."""
    starts = (codes >= 0) & (codes != np.pad(codes, ((0, 0), (1, 0)), constant_values=-1)[:, :-1])
    spell, width = np.maximum(starts.cumsum(axis=1) - 1, 0), max(1, starts.sum(axis=1).max())
    cells = (spell + width * np.arange(len(codes))[:, None])[codes >= 0]
    states = np.full(len(codes) * width, -1)
    states[cells] = codes[codes >= 0]
    return states.reshape(-1, width), np.bincount(cells, minlength=len(states)).reshape(-1, width)


def _spell_alignments(response: Checked, indel: float, costs: Floats, codes: Ints) -> Tile:
    """Optimal matching of spells, each of which also costs `expansion` for every step past its first."""
    (states, durations), expansion = _spells(codes), response.options.expansion
    lengthening = expansion * (durations - 1.0).clip(0)
    whole = indel * (states >= 0).sum(axis=1) + lengthening.sum(axis=1)
    saved = sequences.aligned(states, 2 * indel - costs, 2 * lengthening)

    def tile(rows: slice, columns: slice) -> Floats:
        return sequences.less_savings(whole[rows, None] + whole[columns], saved(rows, columns))

    return sequences.normalized_edits(tile, response, codes, indel, costs)


def _om_spell(response: Checked) -> Tile:
    return among_distinct(
        response, partial(_spell_alignments, response, *sequences.edit_costs(response)), is_quick=True
    )


@vector_kernel
def _shared_subsequences(rows: Ints, row_times: Floats, columns: Ints, column_times: Floats, out: Floats) -> None:
    """Over all pairs of equal subsequences of spells, the product of their durations. `columns` has a lane for each.

    Four sums run over the matches so far: of 1, of each side's duration, and of the product.
    """
    before, run = np.empty((len(columns), 4 * LANES)), np.empty(4 * LANES)  # fixed offsets let the lanes run as SIMD
    for i in range(len(rows)):
        for j in range(len(columns)):
            for cell in range(4 * LANES):
                before[j, cell] = 1.0 if cell < LANES else 0.0
        for k in range(rows.shape[1]):
            state, s = rows[i, k], row_times[i, k]
            if state < 0:
                break
            for cell in range(4 * LANES):
                run[cell] = 0.0
            for j in range(len(columns)):
                for n in range(LANES):
                    x, y, xy = n + LANES, n + 2 * LANES, n + 3 * LANES
                    same, t = 1.0 if columns[j, n] == state else 0.0, column_times[j, n]
                    a, b, c, d = before[j, n], before[j, x], before[j, y], before[j, xy]
                    e, f, g, h = run[n], run[x], run[y], run[xy]
                    before[j, n], before[j, x], before[j, y], before[j, xy] = a + e, b + f, c + g, d + h
                    run[n], run[x], run[y] = e + same * a, f + same * (b + s * a), g + same * (c + t * a)
                    run[xy] = h + same * (d + s * c + t * (b + s * a))
            for lane in range(LANES):
                out[i, lane] += run[3 * LANES + lane]


def _subsequence_distances(scaled: bool, codes: Ints) -> Tile:
    """If `scaled`, each sequence's coordinates have a length of 1."""
    states, durations = _spells(codes)
    if states.shape[1] > _MOST_SPELLS:
        raise InputError(f"svr-spell takes up to {_MOST_SPELLS} spells, and a sequence has {states.shape[1]:,}.")
    times, counts = durations.astype(float), (states >= 0).sum(axis=1)

    def products(rows: slice | Ints, lanes: Ints) -> Floats:
        filled, width = np.resize(lanes, LANES), counts[lanes[-1]]
        out = np.zeros((len(counts[rows]), LANES))
        _shared_subsequences(
            states[rows], times[rows], states[filled, :width].T.copy(), times[filled, :width].T.copy(), out
        )
        return out[:, : len(lanes)]

    def in_lanes(cases: slice) -> list[Ints]:
        """By their number of spells, because lanes wait for their longest."""
        order = cases.start + counts[cases].argsort()
        return [order[part] for part in spans(len(order), LANES)]

    own = np.empty(len(states))
    for lanes in in_lanes(slice(0, len(states))):
        own[lanes] = products(lanes, lanes).diagonal()
    lengths, own = np.sqrt(own.clip(1)), np.sign(own) if scaled else own

    def tile(rows: slice, columns: slice) -> Floats:
        squares = own[columns, None] + own[rows]
        for lanes in in_lanes(columns):
            shared = products(rows, lanes).T
            squares[lanes - columns.start] -= 2 * (
                shared / (lengths[lanes, None] * lengths[rows]) if scaled else shared
            )
        return np.sqrt(np.maximum(squares.T - _ROUNDING * scaled, 0, order="C"))

    return tile


def _timed_costs(codes: Ints, count: int, weights: Floats) -> Floats:
    """Lesnard's costs at each step: 4, less the rates between the two states on the way in and on the way out."""
    moves = [sequences.transition_rates(codes[:, t : t + 2], count, weights) for t in range(codes.shape[1] - 1)]
    moves = moves or [np.zeros((count, count))]
    costs = (4 - np.array([moves[0], *moves]) - np.array([*moves, moves[-1]])).clip(0)[: codes.shape[1]]
    return costs * (1 - np.eye(count))


def _dhd(response: Checked) -> Tile:
    """A sequence that ends early goes on as a gap."""
    filled = sequences.with_gaps_at_the_end(response)
    costs = sequences.over_channels(filled, partial(_timed_costs, weights=response.weights))
    return among_distinct(filled, partial(sequences.by_position, filled, costs), is_quick=True)


def _chi2(response: Checked) -> Tile:
    """Euclidean on each period's shares of the states, each over the root of its share among all cases."""
    codes, count = packed(response.values), len(response.states)
    period = np.arange(codes.shape[1]) // (response.options.period or codes.shape[1])
    cells = ((np.arange(len(codes))[:, None] * (period[-1] + 1) + period) * count + codes)[codes >= 0]
    spent = np.bincount(cells, minlength=len(codes) * (period[-1] + 1) * count).reshape(len(codes), -1, count)
    overall = np.tensordot(response.weights, spent, 1)
    overall = (overall / np.maximum(overall.sum(axis=1, keepdims=True), TINY)).ravel()
    shares = (spent / np.maximum(spent.sum(axis=2, keepdims=True), 1)).reshape(len(codes), -1)
    overall[overall == 0] = 0.5 / np.count_nonzero(response.weights)  # for a state that only new cases have
    return euclidean(shares.compress(occupied := shares.any(axis=0), axis=1) / np.sqrt(overall[occupied]))


_of_states = partial(Measure, reads="states")
for entry in (
    _of_states(
        "om-spell",
        "optimal matching distances of spells",
        tiler=_om_spell,
        options=(*COSTS, "expansion", "norm", *GAPS),
        norms=("yujianbo", *NORMS),
    ),
    _of_states(
        "svr-spell",
        "distances between subsequences of spells",
        tiler=lambda own: among_distinct(
            own, partial(_subsequence_distances, own.options.norm != "none"), is_quick=True
        ),
        options=("norm", *GAPS),
        norms=("gmean",),
    ),
    _of_states("dhd", "dynamic Hamming distances", tiler=_dhd, options=("norm", *GAPS), by_columns=True, norms=NORMS),
    _of_states(
        "chi2", "chi-square distances of time in each state", tiler=_chi2, options=("period", *GAPS), by_columns=True
    ),
):
    MEASURES.add(entry)
