"""A fitted stratification as plain data: enough to score and place any object."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stratcore.compute import Floats, Ints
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

    @property
    def entry(self) -> Method:
        return METHODS[self.method]

    @property
    def n_objects(self) -> int:
        return self.scaling.reference.shape[1]

    @property
    def linear_weights(self) -> Floats | None:
        """The weights, if the score is their weighted sum."""
        return None if self.entry.score else self.weights

    def normalized(self) -> Floats:
        """The fitted objects, in a new array."""
        return self.scaling.apply(self.scaling.reference)

    def scores(self, values: Floats) -> Floats:
        scaling, scores = self.scaling, np.zeros(values.shape[1])
        if (weights := self.linear_weights) is not None:
            # Criterion by criterion, so that equal rows get equal bits wherever they stand.
            for j in np.flatnonzero(weights).tolist():
                scores += (scaling.transformed(j, values[j]) - scaling.offset[j]) * (weights[j] / scaling.scale[j])
        elif score := self.entry.score:
            fitted = self.normalized()
            scores = score(fitted if values is scaling.reference else scaling.apply(values), fitted, self.weights)
        return scores if self.decimals is None else np.round(scores, self.decimals)

    def strata(self, scores: Floats) -> Ints:
        return strata_of(scores, self.boundaries)

    def to_data(self) -> dict[str, Any]:
        data = {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in vars(self).items()}
        arrays = {name: getattr(self.scaling, name).tolist() for name in _SCALING_ARRAYS}
        return data | {"scaling": {"transform": self.scaling.transform, **arrays}}

    @classmethod
    def from_data(cls, data: dict[str, Any], reference: Floats) -> "StrataModel":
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
    """One group's complete objects, ready to fit."""

    positions: Ints
    """In the whole table. Every array on objects follows their order."""
    scaling: Scaling
    grades: Ints
    """Of the examples, from 1, and 0 for the other objects."""
    near: StrataModel | None = None
    """In a bootstrap, the fit to start from."""
    start: Floats | None = None
    """Weights at which layers were found."""
    untested: bool = False
    """Whether it takes the mixture only for the other groups' layers, so that it has no weights to learn."""

    def __len__(self) -> int:
        return len(self.positions)
