"""Measures for sequences that stress the duration of spells, their order, or their timing, as TraMineR defines them."""

from functools import partial

import numpy as np

from stratcore.compute import TINY, Floats, Ints
from stratcore.dissimilarities.measure import MEASURES, Checked, Measure, Tile
from stratcore.dissimilarities.measures import sequences
from stratcore.dissimilarities.measures.sequences import COSTS, GAPS, LANES, NORMS, among_distinct, packed
from stratcore.dissimilarities.vectors import euclidean
from stratcore.errors import InputError
from stratcore.kernels import vector_kernel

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
    spells, counts = states * (durations.max() + 1) + durations, (states >= 0).sum(axis=1)
    whole = indel * counts + expansion * (durations.sum(axis=1) - counts)

    def kinds(part: slice) -> tuple[Ints, Ints, Ints]:
        found, numbers = np.unique(spells[part], return_inverse=True)
        return numbers.reshape(-1, spells.shape[1]), *np.divmod(found.clip(0), durations.max() + 1)

    def tile(rows: slice, columns: slice) -> Floats:
        (ours, a, long_a), (theirs, b, long_b) = kinds(rows), kinds(columns)
        shared = 2 * expansion * (np.minimum(long_a[:, None], long_b) - 1) * (a[:, None] == b)
        saved = np.empty((len(ours), len(theirs)))
        sequences.align(ours, counts[rows], theirs, counts[columns], 2 * indel - costs[a[:, None], b] + shared, saved)
        return sequences.less_savings(whole[rows, None] + whole[columns], saved)

    return sequences.normalized_edits(tile, response, codes, indel, costs)


def _om_spell(response: Checked) -> Tile:
    return among_distinct(response, partial(_spell_alignments, response, *sequences.edit_costs(response)))


@vector_kernel
def _shared_subsequences(rows: Ints, row_times: Floats, columns: Ints, column_times: Floats, out: Floats) -> None:
    """Over all pairs of equal subsequences of spells, the product of their durations. `columns` has a lane for each.

    Four sums run over the matches so far: of 1, of each side's duration, and of the product.
    """
    before, run = np.empty((len(columns), 4, LANES)), np.empty((4, LANES))
    for i in range(len(rows)):
        for j in range(len(columns)):
            for lane in range(LANES):
                before[j, 0, lane], before[j, 1, lane], before[j, 2, lane], before[j, 3, lane] = 1.0, 0.0, 0.0, 0.0
        total, n, x, y, xy = out[i], run[0], run[1], run[2], run[3]
        for k in range(rows.shape[1]):
            state, s = rows[i, k], row_times[i, k]
            for lane in range(LANES):
                n[lane] = x[lane] = y[lane] = xy[lane] = 0.0
            for j in range(len(columns) if state >= 0 else 0):
                others, times, bn, bx, by, bxy = (
                    columns[j],
                    column_times[j],
                    before[j, 0],
                    before[j, 1],
                    before[j, 2],
                    before[j, 3],
                )
                for lane in range(LANES):
                    same, t, a, b, c, d = (
                        1.0 * (others[lane] == state),
                        times[lane],
                        bn[lane],
                        bx[lane],
                        by[lane],
                        bxy[lane],
                    )
                    bn[lane], bx[lane], by[lane], bxy[lane] = a + n[lane], b + x[lane], c + y[lane], d + xy[lane]
                    n[lane] += same * a
                    x[lane] += same * (b + s * a)
                    y[lane] += same * (c + t * a)
                    xy[lane] += same * (d + s * c + t * b + s * t * a)
            for lane in range(LANES):
                total[lane] += xy[lane]


def _subsequence_distances(codes: Ints) -> Tile:
    states, durations = _spells(codes)
    if states.shape[1] > _MOST_SPELLS:
        raise InputError(f"svr-spell takes up to {_MOST_SPELLS} spells, and a sequence has {states.shape[1]:,}.")
    times, counts = durations.astype(float), (states >= 0).sum(axis=1)

    def products(rows: slice, first: int) -> Floats:
        """With the lanes that start at `first`."""
        lanes = np.arange(first, first + LANES).clip(0, len(states) - 1)
        width, out = counts[lanes].max(), np.zeros((len(states[rows]), LANES))
        _shared_subsequences(
            states[rows], times[rows], states[lanes, :width].T.copy(), times[lanes, :width].T.copy(), out
        )
        return out

    own = np.concatenate([np.diagonal(products(slice(k, k + LANES), k)) for k in range(0, len(states), LANES)])

    def tile(rows: slice, columns: slice) -> Floats:
        shared = np.hstack([products(rows, first) for first in range(columns.start, columns.stop, LANES)])
        return np.sqrt(np.maximum(own[rows, None] + own[columns] - 2 * shared[:, : len(own[columns])], 0))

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
    return among_distinct(filled, partial(sequences.by_position, filled, costs))


def _chi2(response: Checked) -> Tile:
    """Euclidean on each period's shares of the states, each over the root of its share among all cases."""
    codes, count = packed(response.values), len(response.states)
    period = np.arange(codes.shape[1]) // (response.options.period or codes.shape[1])
    cells = ((np.arange(len(codes))[:, None] * (period[-1] + 1) + period) * count + codes)[codes >= 0]
    spent = np.bincount(cells, minlength=len(codes) * (period[-1] + 1) * count).reshape(len(codes), -1, count)
    overall = np.tensordot(response.weights, spent, 1)
    overall = (overall / np.maximum(overall.sum(axis=1, keepdims=True), TINY)).ravel()
    shares = (spent / np.maximum(spent.sum(axis=2, keepdims=True), 1)).reshape(len(codes), -1)
    return euclidean(shares.compress(overall > 0, axis=1) / np.sqrt(overall[overall > 0]))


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
        tiler=lambda own: among_distinct(own, _subsequence_distances),
        options=GAPS,
    ),
    _of_states("dhd", "dynamic Hamming distances", tiler=_dhd, options=("norm", *GAPS), by_columns=True, norms=NORMS),
    _of_states(
        "chi2", "chi-square distances of time in each state", tiler=_chi2, options=("period", *GAPS), by_columns=True
    ),
):
    MEASURES.add(entry)
