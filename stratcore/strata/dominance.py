"""Non-dominated layers. Points have a row for each criterion, and more is better.

Whatever a layer dominates, every earlier one does too, so a point's layer is found by bisection (Zhang et al. 2015).
"""

import numpy as np

from stratcore.compute import Floats, Ints, spans
from stratcore.kernels import kernel, vector_kernel
from stratcore.strata.scaling import value_order

_BLOCK = 64  # members of a layer that are compared with a point at once
_AT_ONCE = 4_096  # points in one kernel call, which cannot be interrupted
_LAST, _FILLED = range(2)
"""Of a layer: its newest block, or -1 if there is no such layer yet, and that block's members."""


@vector_kernel
def _is_dominated(point: Floats, blocks: Floats, earlier: Ints, block: int, leads: Floats) -> bool:
    """`leads` is room for each member's least lead over the point, which four criteria at a time rule out."""
    last = len(point) - 1
    while block >= 0:
        own, count = blocks[block], 0
        for first in range(0, len(point), 4):
            p, q, r, s = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
            a, b, c, d, count = point[p], point[q], point[r], point[s], 0
            for k in range(_BLOCK):
                lead = min(min(own[p, k] - a, own[q, k] - b), min(own[r, k] - c, own[s, k] - d))
                leads[k] = min(lead, leads[k]) if first else lead
                count += leads[k] >= 0
            if not count:
                break
        for k in range(_BLOCK if count else 0):
            for j in range(len(point) if leads[k] >= 0 else 0):
                if own[j, k] > point[j]:
                    return True
        block = earlier[block]
    return False


@kernel
def _place(points: Floats, blocks: Floats, earlier: Ints, layers: Ints, counts: Ints, joins: bool, out: Ints) -> None:
    """`counts` are those of the layers and of the blocks."""
    leads = np.empty(_BLOCK)
    for i in range(len(points)):
        low, high = 0, counts[0]
        while low < high:
            middle = (low + high) // 2
            if _is_dominated(points[i], blocks, earlier, layers[middle, _LAST], leads):
                low = middle + 1
            else:
                high = middle
        out[i], own = low + 1, layers[low]
        if joins:
            if own[_LAST] < 0 or own[_FILLED] == _BLOCK:
                earlier[counts[1]], own[_LAST], own[_FILLED] = own[_LAST], counts[1], 0
                counts[0], counts[1] = max(counts[0], low + 1), counts[1] + 1
            for j in range(points.shape[1]):
                for k in range(own[_FILLED], _BLOCK if own[_FILLED] == 0 else own[_FILLED] + 1):
                    blocks[own[_LAST], j, k] = points[i, j]  # a block starts as copies of its first member
            own[_FILLED] += 1


class Layers:
    """`of_members` is 1 for those that none dominates, 2 for those that only these dominate, and so on."""

    def __init__(self, members: Floats) -> None:
        order = value_order(members[::-1])[::-1]  # no point then comes before one that dominates it
        ordered = members.T[order]
        is_new = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
        distinct, self.of_members = ordered[is_new], np.empty(len(order), np.int64)
        self._blocks, self._earlier = np.empty((0, len(members), _BLOCK)), np.empty(len(distinct), np.int64)
        self._layers, self._counts = np.full((len(distinct) + 1, 2), -1), np.zeros(2, np.int64)
        self.of_members[order] = self._placed(distinct, joins=True)[np.cumsum(is_new) - 1]

    def _placed(self, rows: Floats, joins: bool) -> Ints:
        out = np.empty(len(rows), np.int64)
        for part in spans(len(rows), _AT_ONCE):
            used = self._counts[1]
            if joins and used + part.stop - part.start > len(self._blocks):
                before, self._blocks = self._blocks, np.empty((2 * (used + _AT_ONCE), *self._blocks.shape[1:]))
                self._blocks[:used] = before[:used]
            _place(rows[part], self._blocks, self._earlier, self._layers, self._counts, joins, out[part])
        return out

    def of(self, points: Floats) -> Ints:
        """The layer that each would fall in, were it added alone."""
        return self._placed(points.T.copy(), joins=False)
