"""A fitted stratification as plain data: enough to score and place any object."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stratcore.compute import Bools, Floats, Ints
from stratcore.strata.method import METHODS, Method
from stratcore.strata.partition import strata_of
from stratcore.strata.scaling import Scaling

_SCALING_ARRAYS = ("sign", "offset", "scale", "centres", "widths")


@dataclass
class StrataModel:
    method: str
    criteria: list[str]
    scaling: Scaling
    n_strata: int
    """As asked for, or chosen. The boundaries may make fewer."""
    weights: Floats | None = None
    boundaries: Floats = field(default_factory=lambda: np.empty(0))
    decimals: int | None = None
    """What scores are rounded to."""
    lower_bound: float | None = None
    splits: int | None = None
    mixture: dict[str, Any] | None = None
    """The centres, shares and variance of the probabilistic model."""
    rivals: list[list[float]] = field(default_factory=list)
    """Other good weight vectors, where a refit also starts."""
    evidence: list[dict[str, Any]] = field(default_factory=list)
    """For each number of strata, where it was chosen from the data."""
    notes: list[str] = field(default_factory=list)
    missing: str = "unplaced"
    pillars: dict[str, dict[str, float]] = field(default_factory=dict)
    """Each one's criteria, with their shares of it."""
    cut_by: str = "method"
    """Or shares, fixed or last."""
    grade_boundaries: list[float] = field(default_factory=list)
    """With examples, those between their grades, whatever cuts the strata."""
    margin: float = 0
    """On the scale of the score."""
    shifts: list[float] = field(default_factory=list)
    """With shares and a margin, what each boundary gains for all objects, so that the shares are still met."""

    @property
    def entry(self) -> Method:
        return METHODS[self.method]

    @property
    def linear_weights(self) -> Floats | None:
        """The weights, if the score is their weighted sum."""
        return None if self.entry.score else self.weights

    def normalized(self) -> Floats:
        """The fitted objects, in a new array."""
        return self.scaling.apply(self.scaling.reference)

    def filled(self, values: Floats) -> Floats:
        """Where gaps count as worst, with the worst of the fitted objects' values in each."""
        if self.missing != "worst" or not (gaps := np.isnan(values)).any():
            return values
        sign = self.scaling.sign[:, None]
        return np.where(gaps, sign * (sign * self.scaling.reference).min(axis=1, keepdims=True), values)

    def weights_on(self, present: Bools) -> Floats:
        """Each object's own weights, or NaN. An absent criterion's goes to the rest of its pillar, or else to all."""
        assert self.weights is not None
        weights, whole = self.weights[:, None] * present, np.abs(self.weights)
        for own in self.pillars.values():
            rows = np.isin(self.criteria, list(own))
            left = np.abs(weights[rows]).sum(axis=0)
            weights[rows] *= whole[rows].sum() / np.where(left, left, 1)
        left = np.abs(weights).sum(axis=0)
        return np.where(
            present.all(axis=0), self.weights[:, None], weights * whole.sum() / np.where(left, left, np.nan)
        )

    def scores(self, values: Floats) -> Floats:
        """NaN for an object that has too few values."""
        scaling, scores, values = self.scaling, np.zeros(values.shape[1]), self.filled(values)
        if self.missing == "present" and (gapped := np.isnan(values).any(axis=0)).any():
            scores[~gapped], own = self.scores(values[:, ~gapped]), values[:, gapped]
            scores[gapped] = (self.weights_on(~np.isnan(own)) * np.nan_to_num(scaling.apply(own))).sum(axis=0)
        elif (weights := self.linear_weights) is not None:
            # Criterion by criterion, so that equal rows get equal bits wherever they stand.
            for j in np.flatnonzero(weights).tolist():
                scores += (scaling.transformed(j, values[j]) - scaling.offset[j]) * (weights[j] / scaling.scale[j])
        elif score := self.entry.score:
            fitted = self.normalized()
            scores = score(fitted if values is scaling.reference else scaling.apply(values), fitted, self.weights)
        return scores if self.decimals is None else np.round(scores, self.decimals)

    def strata(self, scores: Floats, previous: Ints | None = None) -> Ints:
        """By the scores alone, or under the margin for objects with these `previous` strata."""
        if previous is None:
            return strata_of(scores, self.boundaries)
        return 1 + (~(scores >= self.boundaries[:, None] + self.handicaps(previous))).sum(axis=0)

    def handicaps(self, previous: Ints) -> Floats:
        """What the margin adds to each boundary, for objects with these strata before, or 0 for none."""
        was_above = previous <= np.arange(1, self.n_strata)[: len(self.boundaries), None]
        sides = np.where(previous == 0, 0, np.where(was_above, -1, 1))
        return self.margin * sides + np.array(self.shifts or [0])[:, None]

    def to_data(self) -> dict[str, Any]:
        data = {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in vars(self).items()}
        arrays = {name: getattr(self.scaling, name).tolist() for name in _SCALING_ARRAYS}
        return data | {"scaling": {"transform": self.scaling.transform, **arrays}}

    @classmethod
    def from_data(cls, data: dict[str, Any], reference: Floats) -> StrataModel:
        """`reference` is the fitted objects' values, which a version stores as a table."""
        arrays = {name: np.array(data["scaling"][name]) for name in _SCALING_ARRAYS if name in data["scaling"]}
        built: dict[str, Any] = {
            "scaling": Scaling(**data["scaling"] | arrays, reference=reference),
            "weights": None if data["weights"] is None else np.array(data["weights"]),
            "boundaries": np.array(data["boundaries"], float),
        }
        return cls(**(data | built))


@dataclass(frozen=True)
class Sample:
    """One group's objects, ready to fit. The complete ones alone shape the scaling and the weights."""

    positions: Ints
    """In the whole table: the complete objects, then the `gapped`. Every array on objects follows their order."""
    scaling: Scaling
    grades: Ints
    """Of the examples, from 1, and 0 for the other objects."""
    near: StrataModel | None = None
    """In a bootstrap, the fit to start from."""
    start: Floats | None = None
    """Weights at which layers were found."""
    untested: bool = False
    """Whether it takes the mixture only for the other groups' layers, so that it has no weights to learn."""
    gapped: Floats | None = None
    """The values of objects that lack some, and are to be placed even so."""
    sizes: Floats | None = None
    previous: Ints | None = None
    """With a margin, each object's stratum before, or 0."""
    last_boundaries: Floats | None = None

    def rules_for(self, objects: np.ndarray) -> dict[str, Any]:
        """The sizes and the previous strata of some of its objects."""
        return {key: own[objects] for key in ("sizes", "previous") if (own := getattr(self, key)) is not None}

    def __len__(self) -> int:
        """Of the complete objects."""
        return self.scaling.reference.shape[1]
