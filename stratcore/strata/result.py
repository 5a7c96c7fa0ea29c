"""`stratify` and what it returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stratcore.compute import Floats, Ints
from stratcore.errors import InputError, listed, suggestion
from stratcore.options import StrataOptions
from stratcore.strata import interpretation
from stratcore.strata.coherence import distances_to_criteria
from stratcore.strata.fitting import fit_model
from stratcore.strata.mixture import probabilities
from stratcore.strata.model import StrataModel
from stratcore.strata.objects import Objects, groups_of
from stratcore.strata.partition import within_strata
from stratcore.strata.scaling import Scaling, check_domain
from stratcore.strata.stability import Bootstrap, resample, sensitivity, usual_draws

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PROVEN_GAP = 1e-6


@dataclass(repr=False)
class Stratification:
    """Objects in ordered strata. Series are indexed by ID, and stratum 1 is the best."""

    objects: Objects
    model: StrataModel
    options: StrataOptions
    known_scores: Floats | None = None
    resampled: Bootstrap | None = field(default=None, init=False)

    def __repr__(self) -> str:
        return f"<Stratification by {self.model.method}, sizes {np.bincount(self.placed_strata)[1:].tolist()}>"

    @cached_property
    def placed_scores(self) -> Floats:
        return self.model.scores(self.objects.values) if self.known_scores is None else self.known_scores

    @cached_property
    def placed_strata(self) -> Ints:
        return self.model.strata(self.placed_scores)

    def _by_id(self, per_object: np.ndarray, name: str) -> pd.Series:
        return pd.Series(self.objects.spread(per_object), self.objects.ids, name=name)

    def _by_id_and_stratum(self, per_stratum: np.ndarray) -> pd.DataFrame:
        strata = pd.RangeIndex(1, len(per_stratum) + 1, name="stratum")
        return pd.DataFrame(self.objects.spread(per_stratum).T, self.objects.ids, strata)

    @cached_property
    def strata(self) -> pd.Series:
        return self._by_id(self.placed_strata, "stratum").astype("Int64")

    @cached_property
    def scores(self) -> pd.Series:
        return self._by_id(self.placed_scores, "score")

    @property
    def weights(self) -> pd.Series:
        """NaN for ramanathan, pareto and ng, which have no common weights."""
        weights = np.nan if self.model.weights is None else self.model.weights
        return pd.Series(weights, pd.Index(self.model.criteria, name="criterion"), name="weight")

    @cached_property
    def objective(self) -> float:
        """The criterion f: the sum of squared distances from scores to their stratum's centre."""
        return within_strata(self.placed_scores, self.placed_strata)

    @property
    def lower_bound(self) -> float | None:
        """No weights within the bounds give a smaller f. Only linstrat has one."""
        return None if self.model.lower_bound is None else min(self.model.lower_bound, self.objective)

    @property
    def gap(self) -> float | None:
        """The share of f that other weights might still remove."""
        if self.lower_bound is None:
            return None
        negligible = self.objective <= 1e-12 * self.placed_scores.var() * len(self.placed_scores)
        return 0.0 if negligible else 1 - self.lower_bound / self.objective

    @cached_property
    def criterion_distances(self) -> pd.Series:
        """The Kemeny-Snell distance to the strata of each criterion alone."""
        normalized = self.model.scaling.apply(self.objects.values)
        distances = distances_to_criteria(normalized, self.placed_strata, self.model.n_strata)
        return pd.Series(distances, self.weights.index, name="distance")

    @property
    def coherence(self) -> float:
        """The mean of `criterion_distances`. Less is more coherent."""
        return float(self.criterion_distances.mean())

    @property
    def probabilities(self) -> pd.DataFrame | None:
        """Each object's probability of each stratum, under the method mixture."""
        if not (mixture := self.model.mixture):
            return None
        centres, shares = np.array(mixture["centres"]), np.array(mixture["shares"])
        return self._by_id_and_stratum(probabilities(self.placed_scores, centres, shares, mixture["variance"]))

    @property
    def evidence(self) -> pd.DataFrame:
        """The case for each number of strata, where it was chosen from the data."""
        rows = [vars(row) | {"chosen": row.n_strata == self.model.n_strata} for row in self.model.evidence]
        return pd.DataFrame(rows, columns=["n_strata", "log_likelihood", "bic", "separation", "chosen"])

    @property
    def boundaries(self) -> pd.DataFrame:
        return interpretation.stratum_summary(self.model, self.placed_scores, self.placed_strata)

    @property
    def profiles(self) -> pd.DataFrame:
        return interpretation.profiles(self.model, self.placed_strata)

    @property
    def contributions(self) -> pd.DataFrame:
        """A row for each placed object and criterion."""
        order = np.argsort(self.objects.rows)
        parts = interpretation.contributions(self.model, self.objects.values[:, order], self.placed_scores[order])
        m, n = self.objects.values.shape
        keys = {
            "id": self.objects.ids.take(np.tile(self.objects.rows[order], m)),
            "criterion": pd.Categorical.from_codes(np.repeat(np.arange(m), n), self.weights.index),
        }
        return pd.DataFrame(keys | {name: part.ravel() for name, part in parts.items()}, copy=False)

    @cached_property
    def notes(self) -> list[str]:
        return self.model.notes + interpretation.warnings_about(self.model, self.placed_scores, self.placed_strata)

    def bootstrap(self, draws: int | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
        """95% intervals of the weights, and each object's share of the draws in each stratum."""
        count = usual_draws(self.model.method, len(self.objects.rows)) if draws is None else draws
        self.resampled = resample(self.model, self.options, range(count))
        return self.intervals, self.draw_shares

    @property
    def intervals(self) -> pd.DataFrame:
        ends = np.full((2, len(self.model.criteria)), np.nan)
        if self.resampled and len(self.resampled.weights):
            ends = np.quantile(self.resampled.weights, [0.025, 0.975], axis=0)
        return pd.DataFrame({"low": ends[0], "high": ends[1]}, self.weights.index)

    @property
    def draw_shares(self) -> pd.DataFrame:
        if not self.resampled or not len(self.resampled.weights):
            return self._by_id_and_stratum(np.empty((0, len(self.objects.rows))))
        return self._by_id_and_stratum(self.resampled.counts / len(self.resampled.weights))

    def sensitivity(self) -> pd.DataFrame:
        """The objects that move when a criterion is dropped or the normalization changes."""
        return sensitivity(self.model, self.options, self.placed_strata)

    def assign(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Place new objects with this fit's scaling, weights and boundaries."""
        return assign(self.model, frame)

    def plot(self) -> "Figure":
        """The strata along the score."""
        from stratcore.reports.strata_plots import score_bands

        names = pd.Series(self.objects.ids.astype(str), self.objects.ids)
        return score_bands(pd.concat([self.strata, self.scores, names.rename("name")], axis=1), self.boundaries)


def assign(model: StrataModel, frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.rename(columns=str)
    if absent := [name for name in model.criteria if name not in frame.columns]:
        raise InputError(f"The new objects lack {listed(absent)}. Give every criterion of the fit.")
    objects = Objects.of(frame[model.criteria])
    check_domain(objects.values, model.criteria, model.scaling.transform)
    scores = model.scores(objects.values)
    placed = {"stratum": objects.spread(model.strata(scores)), "score": objects.spread(scores)}
    reason = objects.reasons.reindex(range(len(frame))).to_numpy()
    return pd.DataFrame(placed | {"reason": reason}, frame.index).astype({"stratum": "Int64", "reason": "str"})


def fit_objects(objects: Objects, options: StrataOptions, scaling: Scaling | None = None) -> Stratification:
    objects.check_enough_for(least_strata(options))
    model, scores = fit_model(objects.values, objects.criteria, options, scaling)
    return Stratification(objects, model, options, scores)


def least_strata(options: StrataOptions) -> int:
    return 2 if options.strata == "auto" else options.strata


@dataclass(repr=False)
class GroupedStratification:
    """One stratification for each group. `skipped` gives the reason for each group that has none."""

    groups: dict[str, Stratification]
    skipped: dict[str | None, str]
    strata: pd.Series
    """In the order of the frame's rows."""

    @property
    def weights(self) -> pd.Series:
        return pd.concat({name: fit.weights for name, fit in self.groups.items()}, names=["group"])


NO_GROUP = "its group is missing"


def check_some_group_fits(fitted: int, skipped: dict[str | None, str]) -> None:
    if not fitted:
        name, reason = next(iter(skipped.items()), (None, "there are no rows"))
        raise InputError(reason if name is None else f"No group could be stratified. Group {name!r}: {reason}")


def stratify(
    frame: pd.DataFrame, n_strata: int | str = 3, *, by: str | None = None, **options: Any
) -> Stratification | GroupedStratification:
    """Sort the frame's rows into ordered strata. Its index holds the IDs and its columns the criteria.

    `options` are the fields of `StrataOptions`. `by` names a column to stratify within.
    """
    chosen = StrataOptions.checked(**{"strata": n_strata, **options})
    if by is None:
        return fit_objects(Objects.of(frame), chosen)
    if by not in frame.columns:
        raise InputError(f"by: there is no column {by!r}. {suggestion(by, map(str, frame.columns))}")

    criteria, strata = frame.drop(columns=by), np.full(len(frame), np.nan)
    groups: dict[str, Stratification] = {}
    skipped: dict[str | None, str] = {}
    for name, rows in groups_of(frame[by]):
        if name is None:
            skipped[None] = NO_GROUP
            continue
        objects = Objects.of(criteria.iloc[rows])
        try:
            groups[name] = fit_objects(objects, chosen)
            strata[rows] = objects.spread(groups[name].placed_strata)
        except InputError as error:
            skipped[name] = str(error)
    check_some_group_fits(len(groups), skipped)
    return GroupedStratification(groups, skipped, pd.Series(strata, frame.index, name="stratum").astype("Int64"))
