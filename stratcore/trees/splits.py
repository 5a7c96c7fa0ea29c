"""A split as a rule on one predictor: it routes any case, and reads as words."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from stratcore.compute import Bools, Floats
from stratcore.kernels import kernel
from stratcore.trees.predictors import Predictor

_MOST_LEVELS_NAMED = 4


@kernel
def survey(values: Floats, left: Bools, weights: Floats) -> tuple[float, float, int, bool]:
    """The greatest value on the left, the least on the right, a missing one's place, and whether left is heavier."""
    low, high, missing, on_left, whole = -np.inf, np.inf, -1, 0.0, 0.0
    for i in range(len(values)):
        on_left, whole = on_left + weights[i] * left[i], whole + weights[i]
        if np.isnan(values[i]):
            missing = i
        elif left[i] and values[i] > low:
            low = values[i]
        elif not left[i] and values[i] < high:
            high = values[i]
    return low, high, missing, on_left >= whole / 2 * (1 - 1e-12)


@dataclass(frozen=True)
class Split:
    predictor: int
    others_go_left: bool
    """Where a missing value, or a category that the node never saw, goes."""
    threshold: float | None = None
    """Values up to it go left. None for categories, and for a split of known from missing values."""
    left_levels: list[int] = field(default_factory=list)
    right_levels: list[int] = field(default_factory=list)
    saw_missing: bool = False

    @classmethod
    def making(cls, index: int, predictor: Predictor, values: Floats, left: Bools, weights: Floats) -> "Split":
        """The rule that sends the node's cases `left` to the left."""
        low, high, missing, heavier_left = survey(values, left, weights)
        if predictor.kind == "unordered":
            sides = [np.unique(values[side]).astype(int).tolist() for side in (left, ~left)]
            return cls(index, heavier_left, None, *sides)
        threshold = None
        if math.isfinite(low + high):
            # A short decimal reads exactly as the rule applies it.
            middle = (low + high) / 2
            short = math.floor(middle) if predictor.kind == "date" else float(f"{middle:.12g}")
            threshold = next(float(option) for option in (short, middle, low) if low <= option < high)
        return cls(index, heavier_left if missing < 0 else bool(left[missing]), threshold, saw_missing=missing >= 0)

    def goes_left(self, values: Floats) -> Bools:
        if self.left_levels:
            return ~np.isin(values, self.right_levels) if self.others_go_left else np.isin(values, self.left_levels)
        known_left = not self.others_go_left if self.threshold is None else values <= self.threshold
        return np.where(np.isnan(values), self.others_go_left, known_left)

    def in_words(self, predictor: Predictor, left: bool) -> str:
        return Range().after(self, left).in_words(predictor, by_levels=False)


@dataclass(frozen=True)
class Range:
    """What the splits on the way to a node have left of one predictor."""

    low: float | None = None
    high: float | None = None
    levels: list[int] | None = None
    takes_missing: bool = False
    is_only_missing: bool = False

    def after(self, split: Split, left: bool) -> "Range":
        """Each split is within the last, so its bound replaces that one's."""
        if split.left_levels:
            return Range(levels=split.left_levels if left else split.right_levels)
        own = replace(self, takes_missing=split.saw_missing and split.others_go_left == left)
        if split.threshold is None:
            return replace(own, is_only_missing=own.takes_missing)
        return replace(own, high=split.threshold) if left else replace(own, low=split.threshold)

    def in_words(self, predictor: Predictor, by_levels: bool = True) -> str:
        """`by_levels` names an ordered predictor's own few categories, in place of its bounds."""
        name, missing = predictor.name, " or missing" * self.takes_missing
        if self.is_only_missing or self.levels is self.low is self.high is None:
            return f"{name} is {'missing' if self.is_only_missing else 'known'}"
        levels = sorted(predictor.levels[k] for k in self.levels or ())
        if by_levels and predictor.levels and not levels:
            own = predictor.levels[
                0 if self.low is None else int(self.low) + 1 : None if self.high is None else int(self.high) + 1
            ]
            levels = own if len(own) <= _MOST_LEVELS_NAMED else []
        if levels:
            *others, last = levels
            return (f"{name} is {', '.join(others)} or {last}" if others else f"{name} is {last}") + missing
        low, high = (
            None if bound is None else predictor.labels(np.array([bound]))[0] or repr(bound).removesuffix(".0")
            for bound in (self.low, self.high)
        )
        return (f"{name} > {low}" if high is None else f"{low} < " * (low is not None) + f"{name} ≤ {high}") + missing
