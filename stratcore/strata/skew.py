"""Finds, for a skewed criterion, the transform asinh((x - centre) / width) that draws in its tail.

It is a log for large values, is defined for zeros and negative ones too, and does not depend on the unit.
"""

import math

import numpy as np

from stratcore.compute import TINY, Floats
from stratcore.kernels import kernel

_MOST_SKEWNESS, _MOST_KURTOSIS = 1.0, 6.0  # past either, a few objects hold much of a criterion's variance
_LARGEST_SQUARED = 1e150


@kernel
def _draw_in(values: Floats, centre: float, width: float, out: Floats) -> None:
    for i in range(len(values)):
        size = abs(values[i] - centre) / width
        root = math.sqrt(size * size + 1) if size < _LARGEST_SQUARED else size
        out[i] = math.copysign(math.log(size + root), values[i] - centre)


def drawn_in(values: Floats, centre: float, width: float) -> Floats:
    """The transform, through a plain log: NumPy's arcsinh takes three times as long without AVX-512."""
    out = np.empty(np.shape(values))
    _draw_in(np.array(values, float).ravel(), centre, width, out.ravel())
    return out


@kernel
def _excess(values: Floats) -> float:
    """Above 1 where the tails need treating."""
    total, reach = 0.0, TINY
    for value in values:
        total += value
    mean = total / len(values)
    for value in values:
        reach = max(reach, abs(value - mean))
    second = third = fourth = 0.0
    for value in values:
        centred = (value - mean) / reach  # so that fourth powers neither overflow nor vanish
        square = centred * centred
        second, third, fourth = second + square, third + square * centred, fourth + square * square
    if not second:
        return 0.0
    skewness, kurtosis = third / second * math.sqrt(len(values) / second), fourth / second * len(values) / second - 3
    return max(abs(skewness) / _MOST_SKEWNESS, kurtosis / _MOST_KURTOSIS)


def _median(values: Floats) -> float:
    """NumPy's own takes several times as long on a group's few hundred values."""
    ordered = np.sort(values)
    return float(ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2


def centre_and_width(values: Floats) -> tuple[float, float]:
    """A width of 0 leaves the criterion as it is."""
    values = np.array(values)  # one layout, so the kernels compile once
    least, best = _excess(values), (0.0, 0.0)
    one_sided = values.min() >= 0 or values.max() <= 0
    # Amounts are measured from 0. The median serves for values of both signs, and where 0 is far from all of them.
    for from_zero in [True, False][not one_sided :]:
        if least <= 1:
            break
        centre = 0.0 if from_zero else _median(values)
        distances = np.abs(values - centre)
        width = _median(distances[distances > 0])
        if (excess := _excess(drawn_in(values, centre, width))) < 0.99 * least:  # two grades stay as they are
            least, best = excess, (centre, width)
    return best
