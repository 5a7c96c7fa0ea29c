"""A tree's splits as arrays, which compiled code writes and follows.

Nodes are in depth-first order, so a node's left child is the next one.
"""

import numpy as np
from numpy.typing import NDArray

from stratcore.compute import Bools, Floats, Ints
from stratcore.kernels import kernel

PREDICTOR, RIGHT, SIDES, OTHERS_LEFT, END = range(5)
"""Columns of the nodes: -1 in a leaf; the right child; where the levels' sides start, or -1; where missing values go;
and where the members of the leaves up to it end."""
UNSEEN = 2
"""A level's side is 1 for left and 0 for right, plus this if the node had no case of it."""
DATE = -1
"""The width of a date. That of a number is 0, and that of an unordered predictor its number of levels."""
_DIGITS, _EXACT_POWERS = 12, 22
Sides = NDArray[np.int8]
Routes = tuple[Ints, Floats, Sides]
"""The nodes, their thresholds, and the sides of levels."""


@kernel
def _threshold(low: float, high: float, is_date: bool) -> float:
    """A short decimal reads exactly as the rule applies it. It is infinite where one side is all missing."""
    middle = short = low / 2 + high / 2
    if not np.isfinite(middle):
        return middle
    places = _DIGITS - 1 - np.floor(np.log10(abs(middle))) if middle else 0.0
    if is_date:
        short = np.floor(middle)
    elif abs(places) <= _EXACT_POWERS:
        unit = 10.0 ** abs(places)
        short = np.rint(middle * unit) / unit if places >= 0 else np.rint(middle / unit) * unit
    return short if low <= short < high else middle if middle < high else low


@kernel
def write_split(
    values: Floats, left: Bools, weights: Floats, width: int, node: Ints, sides: Sides
) -> tuple[float, bool]:
    """Fill in the rule that sends these cases `left`. Returns its threshold, and whether a value was missing."""
    low, high, missing, on_left, whole = -np.inf, np.inf, -1, 0.0, 0.0
    for i in range(len(values)):
        on_left, whole = on_left + weights[i] * left[i], whole + weights[i]
        if np.isnan(values[i]):
            missing = i
        elif left[i] and values[i] > low:
            low = values[i]
        elif not left[i] and values[i] < high:
            high = values[i]
    node[OTHERS_LEFT] = on_left >= whole / 2 * (1 - 1e-12) if missing < 0 else left[missing]
    if width <= 0:
        return _threshold(low, high, width == DATE), missing >= 0
    for level in range(width):
        sides[level] = UNSEEN + node[OTHERS_LEFT]
    for i in range(len(values)):
        sides[int(values[i])] = left[i]
    return 0.0, False


@kernel
def follow(tree: Routes, values: Floats, cases: Ints, swapped: int, donors: Ints, out: Ints) -> None:
    """The leaf of each case, with the predictor `swapped` taken from its donor. `values` has a row for each case."""
    nodes, thresholds, sides = tree
    for i in range(len(cases)):
        node = 0
        while nodes[node, PREDICTOR] >= 0:
            j = nodes[node, PREDICTOR]
            value = values[donors[i] if j == swapped else cases[i], j]
            if np.isnan(value):
                left = nodes[node, OTHERS_LEFT] == 1
            else:
                at = nodes[node, SIDES]
                left = sides[at + int(value)] & 1 == 1 if at >= 0 else value <= thresholds[node]
            node = node + 1 if left else nodes[node, RIGHT]
        out[i] = node
