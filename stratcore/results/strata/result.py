"""What `stratify` returns."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stratcore.errors import InputError, listed
from stratcore.options import Location
from stratcore.results.kind import Output
from stratcore.results.result import Result
from stratcore.results.strata import tables
from stratcore.results.strata.explanation import Explanation
from stratcore.results.strata.findings import verdict
from stratcore.results.strata.from_frames import Selection
from stratcore.results.strata.inputs import input_tables
from stratcore.results.strata.objects import OBJECTS, one_row_each
from stratcore.rules import enforce
from stratcore.strata import interpretation, stages
from stratcore.strata.criteria import Criteria, criteria_rules
from stratcore.strata.fitting import Fit
from stratcore.strata.model import StrataModel
from stratcore.strata.options import StabilityOptions
from stratcore.tables.conditions import checkable, unmet
from stratcore.tables.in_memory import table_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Stratification(Result):
    """Objects in ordered strata. Series are indexed by ID, and stratum 1 is the best.

    With `by`, tables gain the group, and what only one fit has, such as `objective`, is in `groups`.
    """

    def __init__(self, fitted: stages.Fitted, selection: Selection | None = None) -> None:
        self._fitted, self._criteria, self._weighed = fitted, fitted.criteria, False
        self._selection = selection or Selection(fitted.criteria)

    def _with_evidence(self) -> Stratification:
        """Evidence that the fit did not need is gathered when it is first asked for."""
        if not self._weighed:
            self._fitted, self._weighed = stages.weigh_evidence(self._fitted), True
        return self

    @property
    def _fit(self) -> Fit:
        if self._criteria.groups is not None:
            raise AttributeError("Each group has its own. Take it from one of `groups`.")
        return self._fitted.fits[None]

    def _table(self, rows_of: Callable[[Fit], pd.DataFrame]) -> pd.DataFrame:
        return self._stacked({group: rows_of(fit) for group, fit in self._fitted.fits.items()})

    def _stacked(self, parts: dict[str | None, pd.DataFrame]) -> pd.DataFrame:
        if self._criteria.groups is None:
            return parts[None]
        return pd.concat(parts, names=["group"]).reset_index("group").reset_index(drop=True)

    def _by_criterion(self, rows_of: Callable[[Fit], pd.DataFrame]) -> pd.DataFrame:
        return self._table(rows_of).set_index("criterion" if self._criteria.groups is None else ["group", "criterion"])

    def _by_stratum(self, name: str) -> pd.DataFrame:
        found = [(fit, interpretation.memberships(fit).get(name, ())) for fit in self._fitted.fits.values()]
        shares = np.full((len(self._criteria), max(len(own) for _, own in found)), np.nan)
        for fit, own in found:
            shares[fit.positions, : len(own)] = np.transpose(own)
        return pd.DataFrame(shares, self._criteria.rows.ids, pd.RangeIndex(1, shares.shape[1] + 1, name="stratum"))

    @cached_property
    def strata(self) -> pd.Series:
        """The final ones. Missing for an object that could not be placed."""
        return pd.Series(self._fitted.final_strata(), self._criteria.rows.ids, "Int64", "stratum")

    @cached_property
    def scores(self) -> pd.Series:
        return pd.Series(self._fitted.spread(lambda fit: fit.scores), self._criteria.rows.ids, name="score")

    @property
    def placements(self) -> pd.DataFrame:
        """The table strata: also each row's rank, computed stratum, what decided it, and any reason."""
        return tables.placements(self._fitted).drop(columns="id").set_axis(self._criteria.rows.ids)

    @property
    def objects(self) -> pd.DataFrame:
        """One row for each ID, with its stratum by the rule `overall`."""
        return one_row_each(tables.placements(self._fitted), self._fitted.options.overall)[OBJECTS.names].set_index(
            "id"
        )

    @property
    def overrides(self) -> pd.DataFrame | None:
        """Each override in force, and whether it was applied, needless or lost."""
        return self._fitted.overridden.overrides if self._fitted.overridden else None

    @property
    def unjoined(self) -> pd.DataFrame | None:
        """With `join`, the rows of either table that did not match cleanly."""
        return self._selection.unjoined

    @property
    def pillars(self) -> pd.DataFrame | None:
        """With `pillars`, each object's score on each."""
        ids = self._criteria.rows.ids
        return self._table(lambda fit: interpretation.pillar_scores(fit, ids)) if self._fitted.options.pillars else None

    @property
    def weights(self) -> pd.Series:
        """NaN for a method that has no common weights."""
        return self._by_criterion(interpretation.weights)["weight"]

    @property
    def method(self) -> str:
        """The method that was used. For "auto", the one that it chose: "examples", "mixture" or "equal"."""
        return self._fitted.options.method

    @property
    def layers(self) -> pd.DataFrame:
        """The test for layers, under "auto" and the methods whose weights need layers."""
        return tables.layers(self._with_evidence()._fitted).drop(columns=[] if self._by else "group")

    @property
    def verdict(self) -> str:
        """What the weights are worth, as the report says it."""
        agreement = self.agreement if self._fitted.options.examples else pd.DataFrame()
        return " ".join(verdict(self.method, self._fitted.asked, self.layers, agreement))

    @property
    def agreement(self) -> pd.DataFrame:
        """With examples, how well held-out ones get their grades: under learned weights, and under equal ones."""
        return self._with_evidence()._table(interpretation.agreement)

    @property
    def confusion(self) -> pd.DataFrame:
        """The held-out examples of each grade (rows) in each stratum (columns), over all groups."""
        counts = self._with_evidence()._table(interpretation.confusion)
        return counts.pivot_table("examples", "grade", "stratum", aggfunc="sum")

    @property
    def examples(self) -> pd.DataFrame:
        """Each example as it is placed while held out, the most disputed first."""
        table = self._with_evidence()._table(lambda fit: interpretation.examples(fit, self._criteria.rows.ids))
        return table.sort_values("dispute", ascending=False, kind="stable").set_index("id")

    @cached_property
    def groups(self) -> dict[str, Stratification]:
        """With `by`, each group's own result."""
        results = {}
        if self._fitted.options.examples:  # a group's held-out examples depend on the other groups
            self._with_evidence()
        for group, fit in self._fitted.fits.items():
            if group is not None:
                positions = self._criteria.by_group[group]
                fit = replace(fit, sample=replace(fit.sample, positions=positions.searchsorted(fit.positions)))
                own, overridden = replace(self._criteria.take(positions), groups=None), self._fitted.overridden
                part = {"fits": {None: fit}, "skipped": {}, "overridden": overridden and overridden.among(positions)}
                results[group] = Stratification(replace(self._fitted, criteria=own, **part))  # type: ignore[arg-type]
                results[group]._weighed = self._weighed
        return results

    @property
    def skipped(self) -> dict[str | None, str]:
        """Why each other group has no result."""
        return self._fitted.skipped

    @property
    def model(self) -> StrataModel:
        return self._fit.model

    @property
    def objective(self) -> float:
        """The criterion f: the sum of squared distances from scores to their stratum's centre."""
        return self._fit.objective

    @property
    def lower_bound(self) -> float | None:
        """No weights within the bounds give a smaller f. Only linstrat has one."""
        return self._fit.lower_bound

    @property
    def gap(self) -> float | None:
        """The share of f that other weights might still remove."""
        return self._fit.gap

    @property
    def criterion_distances(self) -> pd.Series:
        """The Kemeny-Snell distance to the strata of each criterion alone."""
        return self._by_criterion(tables.weights)["distance"]

    @property
    def coherence(self) -> float:
        """The mean of `criterion_distances`. Less is more coherent."""
        return float(self.criterion_distances.mean())

    @property
    def probabilities(self) -> pd.DataFrame | None:
        """Each object's probability of each stratum, where a mixture was fitted."""
        return None if (shares := self._by_stratum("probability")).empty else shares

    @property
    def evidence(self) -> pd.DataFrame:
        """The case for each number of strata, where it was chosen from the data."""
        return self._table(interpretation.evidence)

    @property
    def boundaries(self) -> pd.DataFrame:
        return self._stacked(tables.boundaries(self._fitted))

    @property
    def profiles(self) -> pd.DataFrame:
        """Each criterion in each stratum, in the table's own units."""
        return self._table(interpretation.profiles)

    @property
    def contributions(self) -> pd.DataFrame:
        """Each criterion's part of each score, and the change in it that would lift the object a stratum."""
        return self._table(lambda fit: interpretation.contributions(fit, self._criteria.rows.ids))

    @property
    def notes(self) -> list[str]:
        return [note if group is None else f"{group}: {note}" for group, note in self._notes()]

    def _notes(self) -> list[tuple[str | None, str]]:
        return [(None, note) for note in self._selection.notes] + tables.notes(self._fitted)

    def bootstrap(self, draws: int | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
        """95% intervals of the weights, and each object's share of the draws in each stratum."""
        checked = StabilityOptions.checked(bootstrap="auto" if draws is None else draws)
        self._fitted = stages.bootstrap(self._fitted, checked.bootstrap)
        return self._by_criterion(interpretation.weights)[["low", "high"]], self._by_stratum("draw_share")

    def sensitivity(self) -> pd.DataFrame:
        """The objects that move when a criterion is dropped or the normalization changes."""
        self._fitted = stages.sensitivity(self._fitted)
        return self._table(lambda fit: fit.refits)

    def assign(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Place new objects with this fit's scaling, weights and boundaries."""
        frame, by = frame.rename(columns=str), self._by
        if absent := [name for name in self._criteria.names + by if name not in frame.columns]:
            raise InputError(f"The new objects lack {listed(absent)}. Give every column of the fit.")
        criteria = Criteria.of(frame[self._criteria.names + by], *by)
        if self._selection.where:
            table = table_of(frame, "The new objects")
            (gone,), _ = unmet(checkable(self._selection.where, table), [table], are_new=True)
            criteria = criteria.excluding(gone)
        enforce(criteria_rules(criteria, self._fitted.options.normalize))
        return stages.place({group: fit.model for group, fit in self._fitted.fits.items()}, criteria)

    def explain(self, id: object, group: str = "") -> Explanation:
        """Why one object has its stratum, and what would lift it. `id` may also be its title or an ISSN."""
        with self._as_version() as version:
            return Explanation(version, str(id), group)

    def plot(self) -> "Figure":
        """The strata along the score."""
        from stratcore.reports.strata_plots import score_bands

        placed = {"stratum": self._fit.strata, "score": self._fit.scores}
        return score_bands(
            pd.DataFrame(placed).assign(id=self.strata.index[self._fit.positions].to_flat_index()), self.boundaries
        )

    def report(self, path: Location) -> Path:
        """Write the flows' report to `path`. As they do, it runs the bootstrap and the refits, unless you have."""
        first = next(iter(self._fitted.fits.values()))
        if first.draws is None:
            self.bootstrap()
        if first.refits is None:
            self.sensitivity()
        return super().report(path)

    def output(self) -> Output:
        return replace(tables.strata_output(self._with_evidence()._fitted), notes=self._notes())

    def _inputs(self) -> dict[str, pd.DataFrame]:
        return input_tables(self._criteria) | ({} if self.unjoined is None else {"unjoined": self.unjoined})

    @property
    def _by(self) -> list[str]:
        return [] if self._criteria.groups is None else [str(self._criteria.groups.name)]

    def _settings(self) -> tuple[dict[str, Any], dict[str, list[str]]]:
        columns = {"id": [str(self._criteria.rows.ids.name or "id")], "criteria": self._criteria.names, "by": self._by}
        return self._fitted.asked.in_effect() | {"where": self._selection.where}, columns

    def _summary(self) -> tuple[str, pd.DataFrame]:
        listed = self.objects["stratum"] if self._by else self.strata
        sizes = ", ".join(f"{size:,}" for size in listed.value_counts().sort_index())
        weights = self.weights.unstack(sort=False) if self._by else self.weights.to_frame()
        return f"Strata of {sizes}, best first, by the method {self.method}. {self.verdict}".strip(), weights
