"""An experiment as a result: what `run_experiment` returns, its tables and its report."""

from typing import Any

import pandas as pd

from stratcore.reports.blocks import Picture, Report, Table, fixed
from stratcore.results import differences
from stratcore.results.kind import KINDS, Kind, Output
from stratcore.results.result import Result
from stratcore.results.schemas import METHOD
from stratcore.store.schema import REAL, TEXT, WHOLE, Schema
from stratcore.store.versions import Version
from stratcore.strata.options import ExperimentOptions

_SETTING = (
    ("varied", TEXT, "The property that varies."),
    ("step", WHOLE, "Place of the level among that property's, from 0."),
    ("level", TEXT, "Its level."),
    METHOD,
)
DRAWS = Schema(
    "draws",
    "A row for each setting, method and synthetic table.",
    *_SETTING,
    ("draw", WHOLE, "Number of the table, from 0."),
    ("accuracy", REAL, "Share of objects in their true stratum."),
)
ACCURACY = Schema(
    "accuracy",
    "A row for each setting and method.",
    *_SETTING,
    ("accuracy", REAL, "Mean over the draws."),
    ("low", REAL, "Lower end of its 95% t interval."),
    ("high", REAL, "Upper end."),
    ("draws", WHOLE, "Number of draws."),
)


class Experiment(Result):
    """Methods' accuracy on synthetic tables. `draws` has a row for each setting, table and method."""

    def __init__(self, draws: pd.DataFrame, options: ExperimentOptions) -> None:
        self.draws, self._options = draws, options

    @property
    def accuracy(self) -> pd.DataFrame:
        """The mean for each setting and method, with its 95% t interval."""
        from scipy.special import stdtrit

        draws = self.draws.groupby([name for name, _, _ in _SETTING], sort=False)["accuracy"]
        table = draws.agg(accuracy="mean", error="sem", draws="size").reset_index()
        margin = table.pop("error") * stdtrit(table["draws"] - 1, 0.975)
        return table.assign(low=(table["accuracy"] - margin).clip(0), high=(table["accuracy"] + margin).clip(upper=1))

    def _summary(self) -> tuple[str, pd.DataFrame]:
        return "Experiment", _by_method(self.accuracy)

    def _settings(self) -> tuple[dict[str, Any], dict[str, list[str]]]:
        return self._options.in_effect(), {}

    def output(self) -> Output:
        return Output("experiment", {DRAWS: self.draws, ACCURACY: self.accuracy})


def _by_method(accuracy: pd.DataFrame) -> pd.DataFrame:
    means = accuracy.groupby("method")["accuracy"].agg(["mean", "min"]).sort_values("mean", ascending=False)
    return means.set_axis(["Mean accuracy", "In its worst setting"], axis=1)


def behind_the_best(draws: pd.DataFrame) -> pd.DataFrame:
    """In percentage points. The methods saw the same tables, so each draw is compared with itself."""
    table = 100 * draws.pivot(index=["varied", "step", "draw"], columns="method", values="accuracy").dropna(axis=1)
    gaps = table.rsub(table[table.mean().idxmax()], axis=0).groupby(["varied", "step"])
    errors = (gaps.sem() ** 2).sum() ** 0.5 / gaps.ngroups
    return differences.intervals(gaps.mean().mean(), errors, len(table) - gaps.ngroups)


def _report(version: Version) -> Report:
    from stratcore.reports.strata_plots import accuracy_curves

    accuracy, gaps = version.table("accuracy"), behind_the_best(version.table("draws"))
    means, settings = _by_method(accuracy), len(accuracy.drop_duplicates(["varied", "step"]))
    tied, best = gaps.index[~gaps["is_clear"]], means["Mean accuracy"][gaps.index[0]]
    right = f"{best:.1%} of objects in their true stratum on average"
    finding = [f"Over {settings} settings, {tied[0]} was the most accurate: it put {right}."]
    if len(gaps) == 1:
        finding = [f"Over {settings} settings, {tied[0]} put {right}."]
    if len(tied) > 1:
        finding = [
            f"Over {settings} settings, no one method was clearly the most accurate.",
            f"{tied[0]} put {right}, with {differences.some_of(tied[1:])} within noise of it.",
        ]
    shown = means.apply(fixed, form=".1%").assign(**{"Points behind, 95% interval": differences.as_text(gaps, ".1f")})
    leading = accuracy["accuracy"] == accuracy.groupby(["varied", "step"])["accuracy"].transform("max")
    shown["Settings that it led or tied"] = leading.groupby(accuracy["method"]).sum()
    return Report(
        "Experiment",
        finding + differences.the_rest(gaps, ".1f", " points"),
        [Table(shown.reset_index(names="Method"))],
        list,
        "Tables came from Orlov and Mirkin's generator, with 300 objects, 5 equally weighted criteria, equal strata "
        "at 0.3, 0.5 and 0.8, thickness 0.05 and spread 1, one property varying at a time. All methods saw the same "
        f"{version.manifest['options']['draws']} draws of each setting, so differences are paired. "
        "Their intervals hold together (Bonferroni).",
        Picture("accuracy", lambda: accuracy_curves(accuracy), "Mean accuracy with its 95% interval."),
    )


KINDS.add(Kind("experiment", (DRAWS, ACCURACY), _report, change_tables=()))
