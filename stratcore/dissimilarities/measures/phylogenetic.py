"""UniFrac. With a column for each branch, it is Jaccard's, Manhattan's or Bray and Curtis's measure."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from stratcore.compute import Floats, Ints, in_threads, spans
from stratcore.dissimilarities.measure import MEASURES, Checked, Measure, Tile
from stratcore.dissimilarities.measures.communities import JACCARD, SORENSEN, overlap
from stratcore.dissimilarities.vectors import manhattan
from stratcore.kernels import kernel

if TYPE_CHECKING:
    from scipy import sparse

_CELLS_AT_ONCE = 4_000_000


@kernel
def _along_branches(
    starts: Ints, tips: Ints, amounts: Floats, parent: Ints, lengths: Floats, weighted: bool, out: tuple[Any, ...]
) -> int:
    """Each sample's part of each branch that leads to its features. A parent comes before its children."""
    (ends, branches, values), below, used = out, np.zeros(len(parent)), 0
    for i in range(len(starts) - 1):
        total = 0.0
        for k in range(starts[i], starts[i + 1]):
            below[tips[k]] += amounts[k]
            total += amounts[k]
        for node in range(len(parent) - 1, 0, -1):
            amount = below[node]
            if amount > 0:
                below[parent[node]] += amount
                below[node], branches[used] = 0.0, node
                values[used] = lengths[node] * (amount / total if weighted else 1.0)
                used += lengths[node] > 0
        ends[i + 1] = used
    return used


def _branches(response: Checked, weighted: bool) -> sparse.csr_array:
    from scipy import sparse

    assert response.tree is not None
    (tips, parent, lengths), x = response.tree, sparse.csr_array(response.values)

    def part(rows: slice) -> sparse.csr_array:
        own, room = x[rows], (rows.stop - rows.start) * len(parent)
        ends, branches, values = out = np.zeros(own.shape[0] + 1, np.int32), np.empty(room, np.int32), np.empty(room)
        used = _along_branches(own.indptr.astype(np.int64), tips[own.indices], own.data, parent, lengths, weighted, out)
        return sparse.csr_array((values[:used].copy(), branches[:used].copy(), ends), (own.shape[0], len(parent)))

    return sparse.vstack(in_threads(part, spans(x.shape[0], _CELLS_AT_ONCE // len(parent))), format="csr")


def _weighted(response: Checked) -> Tile:
    branches = _branches(response, weighted=True)
    return manhattan(branches) if response.options.norm == "none" else overlap(SORENSEN, branches)


_on_a_tree = partial(Measure, reads="abundances", takes_sparse=True)
MEASURES.add(
    _on_a_tree(
        "unifrac",
        "unweighted UniFrac distances",
        tiler=lambda response: overlap(JACCARD, _branches(response, weighted=False)),
        options=("phylogeny",),
        compares="presence",
    )
)
MEASURES.add(
    _on_a_tree(
        "weighted-unifrac",
        "weighted UniFrac distances",
        tiler=_weighted,
        options=("phylogeny", "norm"),
        compares="shares",
        norms=("maxdist",),
    )
)
