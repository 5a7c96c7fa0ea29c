"""Permutation tests: shuffle the predictors among the cases and compute a statistic again."""

from collections.abc import Callable, Sequence

import numpy as np

from stratcore.compute import Floats, Ints, in_threads
from stratcore.trees.predictors import Columns

_CELLS_AT_ONCE = 400_000  # of permuted predictors, which then stay in the processor's cache; ranks count double
_FEWEST_AT_ONCE, _MOST_AT_ONCE = 8, 100  # permutations: fewer waste a pass over the matrix, more delay giving up


class Shuffler:
    """Permutes a node's predictors. The draws depend on the cases' IDs, not on their order.

    With blocks, a predictor that is constant in each block moves between whole blocks, and any other
    moves within them.
    """

    def __init__(self, columns: Columns, id_rank: Ints, blocks: Ints | None) -> None:
        self.columns, self.blocks = columns, blocks
        self.by_id = np.argsort(id_rank) if blocks is None else np.lexsort((id_rank, blocks))
        self.place = np.argsort(self.by_id)
        if blocks is not None:
            _, self.first_of_block, self.blocks = np.unique(blocks, return_index=True, return_inverse=True)

    def shuffled(self, random: np.random.Generator, count: int) -> Columns:
        """`count` permutations of every candidate, those of one candidate side by side."""
        n = len(self.by_id)
        if self.blocks is None:
            within = random.permuted(np.tile(self.by_id, (count, 1)), axis=1).take(self.place, axis=1)
        else:
            within = self.by_id[np.argsort(self.blocks[self.by_id] + random.random((count, n)), axis=1)][:, self.place]
            between = random.permuted(np.tile(self.first_of_block, (count, 1)), axis=1)[:, self.blocks]

        def permute(table: Ints) -> Ints:
            moved = table.take(within, axis=1)
            if self.blocks is not None:
                of_block = (table == table[:, self.first_of_block[self.blocks]]).all(axis=1)
                moved[of_block] = table[of_block].take(between, axis=1)
            return moved.reshape(-1, n)

        widths = np.repeat(np.diff(self.columns.level_starts), count)
        return Columns(permute(self.columns.ranks), permute(self.columns.levels), np.append(0, np.cumsum(widths)))


def p_value(
    statistic: Callable[[Columns], Floats],
    observed: float,
    shuffler: Shuffler,
    permutations: int,
    seed: Sequence[int],
    give_up_above: float = 1.0,
) -> float:
    """The share of permutations, the observed one included, whose best statistic reaches `observed`.

    Once p must exceed `give_up_above`, the estimate so far is returned.
    """
    columns = shuffler.columns
    cells = columns.ranks.shape[1] * (len(columns.ranks) + columns.level_starts[-1])
    room = _CELLS_AT_ONCE * (1 if len(columns.ranks) else 2)
    batch = int(np.clip(room // cells, _FEWEST_AT_ONCE if cells < 5 * _CELLS_AT_ONCE else 1, _MOST_AT_ONCE))
    counts = [min(batch, permutations - done) for done in range(0, permutations, batch)]

    found, hopeless = np.zeros(len(counts), np.int64), give_up_above * (permutations + 1)

    def count_reaching(number: int) -> None:
        if 1 + found[:number].sum() <= hopeless:  # only earlier batches count, so threads cannot change p
            shuffled = shuffler.shuffled(np.random.default_rng([*seed, number]), counts[number])
            found[number] = (statistic(shuffled).reshape(-1, counts[number]).max(axis=0) >= observed).sum()

    in_threads(count_reaching, range(len(counts)))
    reached = 1 + np.cumsum(found)
    last = min(int(np.searchsorted(reached, hopeless, side="right")), len(counts) - 1)
    return float(reached[last] / (1 + sum(counts[: last + 1])))
