"""A fitted stratification as plain data: enough to score and place any object."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stratcore.compute import Floats, Ints
from stratcore.strata.evidence import Evidence
from stratcore.strata.pareto import layers_among
from stratcore.strata.partition import strata_of
from stratcore.strata.ramanathan import ramanathan_scores
from stratcore.strata.scaling import Scaling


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
    """Scores are rounded to twelve digits, so that sums which are equal on paper tie."""
    lower_bound: float | None = None
    splits: int | None = None
    mixture: dict[str, Any] | None = None
    """The centres, shares and variance of the probabilistic model."""
    rivals: list[list[float]] = field(default_factory=list)
    """Other good weight vectors, where a refit also starts."""
    evidence: list[Evidence] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def scores(self, values: Floats) -> Floats:
        scores: Any
        if self.weights is not None:
            # Criterion by criterion, so that equal rows get equal bits wherever they stand.
            scaling, scores = self.scaling, np.zeros(values.shape[1])
            for j in np.flatnonzero(self.weights).tolist():
                scores += (scaling.transformed(j, values[j]) - scaling.offset[j]) * (self.weights[j] / scaling.scale[j])
        elif self.method == "ng":
            running = np.cumsum(self.scaling.apply(values), axis=0)
            scores = (running / np.arange(1, len(values) + 1)[:, None]).max(axis=0)
        else:
            both = self.scaling.apply(values), self.scaling.apply(self.scaling.reference)
            scores = ramanathan_scores(*both) if self.method == "ramanathan" else -1.0 * layers_among(*both)
        return scores if self.decimals is None else np.round(scores, self.decimals)

    def strata(self, scores: Floats) -> Ints:
        return strata_of(scores, self.boundaries)

    def to_data(self) -> dict[str, Any]:
        return {
            **{name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in vars(self).items()},
            "scaling": scaling_to_data(self.scaling),
            "evidence": [vars(row) for row in self.evidence],
        }

    @classmethod
    def from_data(cls, data: dict[str, Any], reference: Floats) -> "StrataModel":
        """`reference` is the fitted objects' values, which a version stores as a table."""
        built: dict[str, Any] = {
            "scaling": scaling_from_data(data["scaling"], reference),
            "weights": None if data["weights"] is None else np.array(data["weights"]),
            "boundaries": np.array(data["boundaries"], float),
            "evidence": [Evidence(**row) for row in data["evidence"]],
        }
        return cls(**(data | built))


def scaling_to_data(scaling: Scaling) -> dict[str, Any]:
    arrays = {name: getattr(scaling, name).tolist() for name in ("sign", "offset", "scale")}
    return {"transform": scaling.transform, **arrays}


def scaling_from_data(data: dict[str, Any], reference: Floats) -> Scaling:
    return Scaling(
        data["transform"], np.array(data["sign"]), np.array(data["offset"]), np.array(data["scale"]), reference
    )
