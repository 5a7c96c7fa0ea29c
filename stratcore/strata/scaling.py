"""Criteria on one scale, with more being better, and the way back to users' units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from stratcore.compute import Floats
from stratcore.errors import InputError
from stratcore.strata.method import METHODS
from stratcore.strata.options import StrataOptions

Transform = Literal["none", "log", "rank", "count"]
_LARGEST_LOG = 700  # its exponential is still a float


@dataclass(frozen=True)
class Scaling:
    """normalized = (transform(value) * sign - offset) / scale, for arrays with a row for each criterion."""

    transform: Transform
    sign: Floats
    offset: Floats
    scale: Floats
    reference: Floats
    """The fitted objects' own values. Ranks are places among them."""

    @cached_property
    def _ladders(self) -> list[tuple[Floats, Floats]]:
        """Each criterion's distinct signed values, with the rank of each."""
        ladders = []
        for sign, values in zip(self.sign, self.reference, strict=True):
            rungs, repeats = np.unique(sign * values, return_counts=True)
            at_or_below = np.cumsum(repeats, dtype=float)
            ladders.append((rungs, at_or_below if self.transform == "count" else at_or_below - (repeats - 1) / 2))
        return ladders

    def transformed(self, j: int, values: Floats) -> Floats:
        if self.transform in ("none", "log"):
            return self.sign[j] * (np.log1p(values) if self.transform == "log" else values)
        rungs, ranks = self._ladders[j]
        if self.transform == "rank":
            return np.interp(self.sign[j] * values, rungs, ranks)
        return np.append(0, ranks)[np.searchsorted(rungs, self.sign[j] * values, side="right")]

    def apply(self, values: Floats) -> Floats:
        normalized = np.empty(values.shape)
        for j, column in enumerate(values):
            np.divide(self.transformed(j, column) - self.offset[j], self.scale[j], out=normalized[j])
        return normalized

    def value_reaching(self, j: int, normalized: Floats) -> Floats:
        """The value at which criterion j reaches `normalized`, or NaN where none does."""
        needed = normalized * self.scale[j] + self.offset[j]
        if self.transform == "none":
            return self.sign[j] * needed
        if self.transform == "log":
            logs = self.sign[j] * needed
            return np.expm1(np.where((logs >= 0) & (logs < _LARGEST_LOG), logs, np.nan))
        rungs, ranks = self._ladders[j]
        if self.transform == "rank":
            return self.sign[j] * np.interp(needed, ranks, rungs, right=np.nan)
        return self.sign[j] * np.append(rungs, np.nan)[np.searchsorted(ranks, needed - 1e-9)]  # ranks are halves


def is_constant(low: float, high: float) -> bool:
    """Whether a column's ends differ only by rounding."""
    return high - low <= 1e-13 * max(abs(low), abs(high))


def fit_scaling(values: Floats, criteria: list[str], options: StrataOptions) -> Scaling:
    method, count = METHODS[options.method], len(criteria)
    sign = np.array([-1.0 if name in options.minimize else 1.0 for name in criteria])
    if method.scaling == "count":
        # Equal weights then add up the counts themselves.
        return Scaling("count", sign, np.zeros(count), np.full(count, 1 / count), values)

    transform: Transform = options.normalize if options.normalize in ("log", "rank") else "none"
    kind = method.scaling if options.normalize in ("auto", "log", "rank") else options.normalize
    scaling = Scaling(transform, sign, np.zeros(count), np.ones(count), values)
    for j, name in enumerate(criteria):
        column = scaling.transformed(j, values[j])
        low, high = column.min(), column.max()
        if method.scaling == "range" and (kind == "zscore" or (kind == "none" and low < 0)):
            raise InputError(
                f"{method.name} is defined for non-negative criteria only, and normalization {kind} "
                f"leaves {name!r} negative. Use --normalize range."
            )
        if kind == "none":
            continue
        if is_constant(low, high):
            scaling.offset[j] = low
        elif kind == "zscore":
            scaling.offset[j], scaling.scale[j] = column.mean(), column.std()
        else:
            scaling.offset[j], scaling.scale[j] = low, high - low
    return scaling
