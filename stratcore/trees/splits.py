"""A split as a rule on one predictor: as a model stores it, and in words."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from stratcore.trees.predictors import Predictor
from stratcore.trees.routes import END, OTHERS_LEFT, PREDICTOR, SIDES, UNSEEN, Routes

_MOST_LEVELS_NAMED = 4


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
    def at(cls, routes: Routes, node: int, predictors: list[Predictor], saw_missing: bool) -> Split:
        nodes, thresholds, sides = routes
        j, start, others_left = nodes[node, [PREDICTOR, SIDES, OTHERS_LEFT]].tolist()
        if start < 0:
            threshold = float(thresholds[node])
            return cls(j, bool(others_left), threshold if math.isfinite(threshold) else None, saw_missing=saw_missing)
        own = sides[start : start + predictors[j].width]
        return cls(j, bool(others_left), None, np.flatnonzero(own == 1).tolist(), np.flatnonzero(own == 0).tolist())

    def in_words(self, predictor: Predictor, left: bool) -> str:
        return Range().after(self, left).in_words(predictor, by_levels=False)


def routes_of(splits: list[Split | None], predictors: list[Predictor]) -> Routes:
    """But for the right children."""
    nodes, thresholds, sides = np.full((len(splits), END + 1), -1), np.zeros(len(splits)), list[int]()
    for node, split in enumerate(splits):
        if split:
            nodes[node, [PREDICTOR, OTHERS_LEFT]] = split.predictor, split.others_go_left
            known_left = -np.inf if split.others_go_left else np.inf
            thresholds[node] = known_left if split.threshold is None else split.threshold
        if split and split.left_levels:
            own = np.full(predictors[split.predictor].width, UNSEEN + split.others_go_left)
            own[split.left_levels], own[split.right_levels], nodes[node, SIDES] = 1, 0, len(sides)
            sides += own.tolist()
    return nodes, thresholds, np.array(sides, np.int8)


@dataclass(frozen=True)
class Range:
    """What the splits on the way to a node have left of one predictor."""

    low: float | None = None
    high: float | None = None
    levels: list[int] | None = None
    takes_missing: bool = False
    is_only_missing: bool = False

    def after(self, split: Split, left: bool) -> Range:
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
