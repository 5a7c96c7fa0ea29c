"""Permutation tests: shuffle the predictors among the cases and compute a statistic again."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from stratcore.compute import Bools, Floats, Ints, in_threads
from stratcore.trees.predictors import Columns

_MOSTLY = 0.25  # of the overall variance
_CELLS_AT_ONCE = 400_000  # of permuted predictors, which then stay in the processor's cache; ranks count double
_FEWEST_AT_ONCE, _MOST_AT_ONCE = 8, 100  # permutations: fewer waste a pass over the matrix, more delay giving up
_CONVINCING = 7  # over alpha: a test that will fail starts with that many misses under once in a thousand


def mostly_between(column: pd.Series, blocks: Ints | None) -> bool:
    """Whether the known values vary far less within blocks than they do overall."""
    if blocks is None:
        return False
    cells, of_block = column[known := column.notna().to_numpy()], blocks[known]
    sizes = np.bincount(of_block)
    if pd.api.types.is_float_dtype(cells):
        ranks = cells.rank()
        within, overall = np.square(ranks - ranks.groupby(of_block).transform("mean")).sum(), ranks.var()
    else:
        counts = cells.groupby([of_block, cells.to_numpy()]).size()
        within = len(cells) - (counts**2 / sizes[counts.index.get_level_values(0)]).sum()
        overall = 1 - np.square(cells.value_counts(normalize=True)).sum()
    return bool(within <= _MOSTLY * overall * (len(cells) - np.count_nonzero(sizes)))


class Permuter:
    """Draws the case whose predictors each case gets. The draws depend on the cases' IDs, not on their order."""

    def __init__(self, id_rank: Ints, blocks: Ints | None) -> None:
        self.by_id = np.argsort(id_rank) if blocks is None else np.lexsort((id_rank, blocks))
        self.place, self.blocks = np.argsort(self.by_id), blocks
        if blocks is not None:
            _, self.blocks, self.sizes = np.unique(blocks, return_inverse=True, return_counts=True)
            self.starts = np.cumsum(self.sizes) - self.sizes

    def sources(self, random: np.random.Generator, count: int) -> tuple[Ints, Ints]:
        """Within blocks, and between them. A block that gets a smaller one's values uses some twice."""
        if self.blocks is None:
            anywhere = random.permuted(np.tile(self.by_id, (count, 1)), axis=1).take(self.place, axis=1)
            return anywhere, anywhere
        drawn = self.by_id[np.argsort(self.blocks[self.by_id] + random.random((count, len(self.by_id))), axis=1)]
        donors = random.permuted(np.tile(np.arange(len(self.sizes)), (count, 1)), axis=1)[:, self.blocks]
        among_donors = self.starts[donors] + (self.place - self.starts[self.blocks]) % self.sizes[donors]
        return drawn[:, self.place], np.take_along_axis(drawn, among_donors, axis=1)


class Shuffler:
    """Permutes a node's predictors. With blocks, those that describe whole blocks move between them."""

    def __init__(self, columns: Columns, permuter: Permuter, between: Bools) -> None:
        self.columns, self.permuter, self.between = columns, permuter, between
        if permuter.blocks is not None:
            first = permuter.by_id[permuter.starts][permuter.blocks]
            constant = [(table == table[:, first]).all(axis=1) for table in (columns.ranks, columns.levels)]
            self.between = between | np.concatenate(constant)

    def shuffled(self, random: np.random.Generator, count: int) -> Columns:
        """`count` permutations of every candidate, those of one candidate side by side."""
        within, between = self.permuter.sources(random, count)

        def permute(table: Ints, of_blocks: Bools) -> Ints:
            moved = table.take(within, axis=1)
            if of_blocks.any():
                moved[of_blocks] = table[of_blocks].take(between, axis=1)
            return moved.reshape(-1, within.shape[1])

        ranks, levels = self.columns.ranks, self.columns.levels
        starts = np.append(0, np.cumsum(np.repeat(np.diff(self.columns.level_starts), count)))
        return Columns(permute(ranks, self.between[: len(ranks)]), permute(levels, self.between[len(ranks) :]), starts)


def p_value(
    statistic: Callable[[Columns], Floats],
    observed: float,
    shuffler: Shuffler,
    permutations: int,
    seed: Sequence[int],
    give_up_above: float = 1.0,
    verdict_only: bool = False,
) -> float:
    """The share of permutations, the observed one included, whose best statistic reaches `observed`.

    Once p must exceed `give_up_above`, the estimate so far is returned. For a `verdict_only`, so it is once p is all
    but sure to stay below that.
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

    numbers = range(len(counts))
    opening = math.ceil(_CONVINCING / give_up_above / batch) if verdict_only else len(counts)
    in_threads(count_reaching, numbers[:opening])
    if not found.any():
        return 1 / (1 + sum(counts[:opening]))
    in_threads(count_reaching, numbers[opening:])
    reached = 1 + np.cumsum(found)
    last = min(int(np.searchsorted(reached, hopeless, side="right")), len(counts) - 1)
    return float(reached[last] / (1 + sum(counts[: last + 1])))
