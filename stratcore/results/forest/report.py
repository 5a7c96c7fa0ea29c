"""The report on a forest."""

from functools import partial

import pandas as pd

from stratcore.errors import counted
from stratcore.reports.blocks import Picture, Report, Search, Section, Table, fixed, in_a_row, titled
from stratcore.reports.figures import bars
from stratcore.reports.forest_plots import turnover_panels
from stratcore.results.changes import movement_section
from stratcore.results.fitted import design_in_words, measure_in_words
from stratcore.store.versions import Version
from stratcore.trees.options import ForestOptions


def _finding(summary: pd.Series, importance: pd.DataFrame) -> list[str]:
    r2, cases = summary["held_out_r2"], counted(int(summary["cases"]), "case")
    error = summary["standard_error"]
    finding = [f"The forest of {cases} explains {r2:.3f} of the variation held out (R², standard error {error:.3f})."]
    if pd.notna(summary["random_r2"]):
        finding.append(f"That is for whole regions held out. Without regard to place it is {summary['random_r2']:.3f}.")
    if r2 <= 0:
        return [*finding, "So it predicts no better than the overall mean, and no predictor can be said to matter."]
    clear = list(importance["predictor"][importance["low"] > 0])
    return [
        *finding,
        f"It relies on {in_a_row(clear[:5], len(clear) - 5)}." if clear else "No one predictor stands out.",
    ]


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
        ("Find a case", [Search(listing, "forest_cases.parquet")]),
    ]


def forest_report(version: Version) -> Report:
    summary, options = version.table("forest").iloc[0], ForestOptions.among(version.manifest["options"])
    importance, cases = version.table("permutation_importance"), version.table("forest_cases")
    shown = importance.assign(**{key: fixed(importance[key]) for key in ("importance", "low", "high")})
    axes = version.manifest["columns"]["coordinates"]
    regions = f" For R² and importance, ten regions by k-means on {in_a_row(axes)} were resampled whole." * bool(axes)
    about = (
        "How far the predicted response moves along each predictor, in units of dissimilarity. It changes fastest "
        "where a line is steep. A bar is a category's distance from the mean of the categories."
    )
    return Report(
        "Forest",
        _finding(summary, importance),
        [Table(titled(shown, "predictor", "importance", ("low", "95% from"), ("high", "To")), most=15)],
        lambda: _details(version, importance, cases),
        f"A random forest (Breiman 2001) of {options.trees:,} trees was grown on {measure_in_words(version)}, each on "
        f"a bootstrap sample, with {options.tried or 'a third, and at least 2, of the'} predictors tried at each "
        "split and at least "
        f"{summary['min_leaf']:.3g} cases a leaf.{design_in_words(version)} R² and permutation importance are out of "
        f"bag.{regions}",
        Picture("turnover", partial(turnover_panels, version.table("turnover")), about),
        excluded=lambda: titled(cases.dropna(subset="reason"), ("id", "Case"), "reason"),
    )
