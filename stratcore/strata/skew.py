"""Finds, for a skewed criterion, the transform asinh((x - centre) / width) that draws in its tail.

It is a log for large values, is defined for zeros and negative ones too, and does not depend on the unit.
"""

import numpy as np

from stratcore.compute import TINY, Floats

_MOST_SKEWNESS, _MOST_KURTOSIS = 1.0, 6.0  # past either, a few objects hold much of a criterion's variance


def _excess(values: Floats) -> float:
    """Above 1 where the tails need treating."""
    count = len(values)
    centred = values - values.sum() / count
    centred /= max(np.abs(centred).max(), TINY)  # so that fourth powers neither overflow nor vanish
    squares = centred * centred
    if not (variance := squares.sum() / count):
        return 0.0
    skewness, kurtosis = squares @ centred / count / variance**1.5, squares @ squares / count / variance**2 - 3
    return max(abs(float(skewness)) / _MOST_SKEWNESS, float(kurtosis) / _MOST_KURTOSIS)


def _median(values: Floats) -> float:
    """NumPy's own takes several times as long on a group's few hundred values."""
    ordered = np.sort(values)
    return float(ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2


def centre_and_width(values: Floats) -> tuple[float, float]:
    """A width of 0 leaves the criterion as it is."""
    least, best = _excess(values), (0.0, 0.0)
    one_sided = values.min() >= 0 or values.max() <= 0
    # Amounts are measured from 0. The median serves for values of both signs, and where 0 is far from all of them.
    for from_zero in [True, False][not one_sided :]:
        if least <= 1:
            break
        centre = 0.0 if from_zero else _median(values)
        distances = np.abs(values - centre)
        width = _median(distances[distances > 0])
        if (excess := _excess(np.arcsinh((values - centre) / width))) < 0.99 * least:  # two grades stay as they are
            least, best = excess, (centre, width)
    return best
