"""Criteria on one scale, with more being better, and the way back to users' units."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from stratcore.compute import Floats, Ints
from stratcore.errors import InputError
from stratcore.strata.method import METHODS
from stratcore.strata.options import StrataOptions
from stratcore.strata.skew import centre_and_width, drawn_in

Transform = Literal["none", "deskew", "log", "rank", "count"]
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
    centres: Floats = field(default_factory=lambda: np.empty(0))
    widths: Floats = field(default_factory=lambda: np.empty(0))
    """deskew takes asinh((value - centre) / width) of each criterion whose width is not 0."""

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
        if self.transform == "deskew" and self.widths[j]:
            return self.sign[j] * drawn_in(values, self.centres[j], self.widths[j])
        if self.transform in ("none", "deskew", "log"):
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
        """The value at which criterion j reaches `normalized`, or NaN where none does, or all do."""
        needed = normalized * self.scale[j] + self.offset[j]
        if self.transform == "deskew" and self.widths[j]:
            reachable = np.where(np.abs(needed) < _LARGEST_LOG, needed, np.nan)
            return self.centres[j] + self.widths[j] * np.sinh(self.sign[j] * reachable)
        if self.transform in ("none", "deskew"):
            return self.sign[j] * needed
        if self.transform == "log":
            logs = self.sign[j] * needed
            return np.expm1(np.where((logs >= 0) & (logs < _LARGEST_LOG), logs, np.nan))
        rungs, ranks = self._ladders[j]
        if self.transform == "rank":
            return self.sign[j] * np.interp(needed, ranks, rungs, left=np.nan, right=np.nan)
        reached = np.append(rungs, np.nan)[np.searchsorted(ranks, needed - 1e-9)]  # ranks are halves
        return self.sign[j] * np.where(needed > 0, reached, np.nan)


def value_order(values: Floats, ties: Ints | None = None) -> Ints:
    """Objects by their first criterion, then by the next, and last by `ties`."""
    order = np.argsort(values[0])
    same = np.diff(values[0, order]) == 0
    places = np.flatnonzero(np.append(same, False) | np.append(False, same))
    tied = order[places]
    order[places] = tied[np.lexsort([*([] if ties is None else [ties[tied]]), *values[::-1, tied]])]
    return order


def is_constant(low: float, high: float) -> bool:
    """Whether a column's ends differ only by rounding."""
    return high - low <= 1e-13 * max(abs(low), abs(high))


def fit_scaling(values: Floats, criteria: list[str], options: StrataOptions) -> Scaling:
    method, count = METHODS[options.method], len(criteria)
    sign = np.array([-1.0 if name in options.minimize else 1.0 for name in criteria])
    if method.scaling == "count":
        # Equal weights then add up the counts themselves.
        return Scaling("count", sign, np.zeros(count), np.full(count, 1 / count), values)

    asked = method.scaling if options.normalize == "auto" else options.normalize
    transform: Transform = asked if asked in ("deskew", "log", "rank") else "none"
    kind = asked if transform == "none" else method.scaling.replace("deskew", "zscore")
    centres, widths = np.array([centre_and_width(row) for row in values]).T if asked == "deskew" else np.empty((2, 0))
    scaling = Scaling(transform, sign, np.zeros(count), np.ones(count), values, centres, widths)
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
        elif kind == "length":
            scaling.scale[j] = np.linalg.norm(column)
        elif kind == "zscore":
            scaling.offset[j], scaling.scale[j] = column.mean(), column.std()
        else:
            scaling.offset[j], scaling.scale[j] = low, high - low
    return scaling
