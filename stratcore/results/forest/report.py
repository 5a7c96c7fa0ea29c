"""The report on a forest."""

from functools import partial

import numpy as np
import pandas as pd

from stratcore.errors import counted
from stratcore.reports.blocks import Picture, Report, Search, Section, Table, fixed, in_a_row, number, titled
from stratcore.reports.figures import bars
from stratcore.reports.forest_plots import turnover_panels
from stratcore.results.changes import movement_section
from stratcore.results.fitted import design_in_words, measure_in_words
from stratcore.store.versions import Version
from stratcore.trees.options import ForestOptions

_NEAR_TIE, _MOST_NAMED = 0.9, 3


def _steepest(turnover: pd.DataFrame, name: str) -> str:
    """Where along a predictor the predicted response changes most."""
    own = turnover[turnover["predictor"] == name]
    if own["value"].isna().all():
        most = list(own["level"][own["turnover"] >= _NEAR_TIE * own["turnover"].max()])
        is_apart = len(most) < min(len(own), _MOST_NAMED + 1) and len(own) > 2
        return f"{in_a_row(most)} differ{'s' * (len(most) == 1)} most from the other categories" * is_apart
    if len(own) < 2:
        return ""
    at = int(np.argmax(np.diff(own["turnover"]) / np.maximum(np.diff(own["value"]), 1e-300)))
    low, high = own["level"].fillna(own["value"].map(number)).iloc[[at, at + 1]]
    return f"the response changes fastest between {low} and {high}"


def _finding(summary: pd.Series, importance: pd.DataFrame, turnover: pd.DataFrame) -> list[str]:
    r2, cases = summary["held_out_r2"], counted(int(summary["cases"]), "case")
    error = summary["standard_error"]
    finding = [f"The forest of {cases} explains {r2:.3f} of the variation held out (R², standard error {error:.3f})."]
    if r2 <= 0:
        return [*finding, "So it predicts no better than the overall mean, and no predictor can be said to matter."]
    if not (clear := list(importance["predictor"][importance["low"] > 0])):
        return [*finding, "No one predictor stands out."]
    finding.append(f"It relies on {in_a_row(clear[:5], len(clear) - 5)}.")
    return finding + [f"For {clear[0]}, {where}." for where in [_steepest(turnover, clear[0])] if where]


def _details(version: Version, importance: pd.DataFrame, cases: pd.DataFrame) -> list[Section]:
    top = importance.head(20)
    draw = partial(
        bars, list(top["predictor"]), top["importance"].to_numpy(), "R² lost", top[["low", "high"]].to_numpy().T
    )
    about = (
        "What a tree loses when a predictor is permuted, with 95% intervals. Correlated predictors share their part."
    )
    nearest = version.table("nearest").query("rank == 1").set_index("id")["neighbour"]
    cases = cases.assign(nearest=cases["id"].map(nearest)).sort_values("held_out_distance", ascending=False)
    listing = titled(
        cases, ("id", "Case"), ("held_out_distance", "Distance to its prediction"), ("nearest", "Nearest case")
    )
    return [
        ("Importance", [Picture("importance", draw, about)]),
        movement_section(version),
        ("Find a case", [Search(listing, "The least expected cases come first.", stored_as="forest_cases.parquet")]),
    ]


def forest_report(version: Version) -> Report:
    summary, options = version.table("forest").iloc[0], ForestOptions.among(version.manifest["options"])
    importance, cases = version.table("permutation_importance"), version.table("forest_cases")
    turnover = version.table("turnover")
    importance["where"] = [
        _steepest(turnover, name) if low > 0 else None for name, low in importance[["predictor", "low"]].to_numpy()
    ]
    shown = importance.assign(**{key: fixed(importance[key]) for key in ("importance", "low", "high")})
    axes = version.manifest["columns"]["coordinates"]
    regions = f" For R² and importance, ten regions by k-means on {in_a_row(axes)} were resampled whole." * bool(axes)
    about = (
        "How far the predicted response moves along each predictor, in units of dissimilarity. It changes fastest "
        "where a line is steep. A bar is a category's distance from the mean of the categories."
    )
    return Report(
        "Forest",
        _finding(summary, importance, turnover),
        [Table(titled(shown, "predictor", "importance", ("low", "95% from"), ("high", "To"), "where"), most=15)],
        lambda: _details(version, importance, cases),
        f"A random forest (Breiman 2001) of {options.trees:,} trees was grown on {measure_in_words(version)}, each on "
        f"a bootstrap sample, with {options.tried or 'a third, and at least 2, of the'} predictors tried at each "
        "split and at least "
        f"{summary['min_leaf']:.3g} cases a leaf.{design_in_words(version)} R² and permutation importance are out of "
        f"bag.{regions}",
        Picture("turnover", partial(turnover_panels, turnover), about),
        excluded=lambda: titled(cases.dropna(subset="reason"), ("id", "Case"), "reason"),
        context=[f"Whole regions were held out. Without regard to place, R² is {summary['random_r2']:.3f}."]
        * bool(axes),
    )
