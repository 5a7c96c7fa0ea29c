"""What `grow_forest` returns."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stratcore.compute import Floats, Ints
from stratcore.results.fitted import Predicting
from stratcore.results.forest import tables
from stratcore.results.kind import Output
from stratcore.trees import forest_effects, forests, predicting
from stratcore.trees.geometry import Mixes

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Forest(Predicting):
    """A forest and the cases it was grown on."""

    def __init__(self, grown: forests.GrownForest) -> None:
        self.grown, self.cases, self.options = grown, grown.cases, grown.options
        self.model, self.notes = grown.planted.model, grown.cases.notes

    @cached_property
    def held_out_r2(self) -> float:
        """Of each case's prediction by the trees that saw neither it nor its block or region."""
        return forests.explained(self.cases, self.grown.judged.errors)

    @property
    def random_r2(self) -> float:
        """The same, with no regard to coordinates."""
        return forests.explained(self.cases, self.grown.planted.errors)

    @cached_property
    def importance(self) -> pd.DataFrame:
        """The share of variation that a tree loses when each predictor is permuted, from `low` to `high`."""
        return forest_effects.importance(self.grown)

    @cached_property
    def turnover(self) -> pd.DataFrame:
        """How far the predicted response moves along each predictor, in units of dissimilarity."""
        return forest_effects.turnover(self.grown, self.importance.index)

    def predict(self, predictors: pd.DataFrame) -> pd.DataFrame:
        """Each new case's expected response, in the quantity that the measure compares."""
        variables = self.cases.dissimilarity.variables
        found = predicting.profiles(self.model, self.model.encode(predictors), variables, self.cases.at)
        return found.set_axis(predictors.index)

    def nearest(self, predictors: pd.DataFrame) -> pd.DataFrame:
        """The five training cases that weigh most in each new case's prediction."""
        return predicting.nearest(self.model, self.model.encode(predictors), predictors.index, self.cases.ids)

    def _expect(self, predictors: pd.DataFrame) -> tuple[Mixes, Ints]:
        return self.model.expect(predictors)

    def _held_out_distances(self) -> Floats:
        return np.sqrt(self.grown.planted.errors.clip(0))

    def plot(self) -> "Figure":
        """The turnover along the most important predictors."""
        from stratcore.reports.forest_plots import turnover_panels

        return turnover_panels(self.turnover)

    def output(self) -> Output:
        cases, ids = self.cases, self.cases.ids.astype("str")
        summary = {"cases": len(ids), "trees": len(self.model.trees), "held_out_r2": self.held_out_r2}
        summary["standard_error"] = forests.standard_error(cases, self.grown.judged.errors, self.grown.units)
        summary["min_leaf"] = self.grown.min_leaf
        summary["random_r2"] = self.random_r2 if cases.predictors.places else np.nan
        numbered = pd.DataFrame({"case": np.arange(len(ids)) + 1, "held_out_distance": self._held_out_distances()})
        rows: dict[Any, Any] = {
            tables.SUMMARY: pd.DataFrame([summary]),
            tables.CASES: self._with_those_left_out(numbered),
            tables.IMPORTANCE: self.importance.reset_index(),
            tables.TURNOVER: self.turnover,
            tables.NEAREST: predicting.nearest(self.model, cases.design.values.T.copy(), ids, ids, are_known=True),
        }
        rows[tables.NODES], rows[tables.LEAVES] = self.model.to_frames()
        model = {"predictors": [vars(predictor) for predictor in self.model.predictors], "cases": len(ids)}
        return Output("forest", rows, [(None, note) for note in self.notes], model | self._measured())

    def _summary(self) -> tuple[str, pd.DataFrame]:
        return f"Forest of {len(self.model.trees):,} trees with R² {self.held_out_r2:.3f} held out", self.importance
