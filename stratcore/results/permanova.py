"""Tests of a linear model as a result: their tables and their report."""

from functools import partial
from typing import Any

import pandas as pd

from stratcore.errors import InputError, counted
from stratcore.frames import as_text
from stratcore.reports import tree_plots
from stratcore.reports.blocks import Block, Picture, Report, Table, fixed, in_a_row, titled
from stratcore.results.fitted import OnCases, design_in_words, measure_in_words
from stratcore.results.kind import KINDS, Kind, Output
from stratcore.results.schemas import ID, REASON
from stratcore.store.schema import REAL, TEXT, WHOLE, Schema
from stratcore.store.versions import Version
from stratcore.trees import describing
from stratcore.trees.cases import Cases
from stratcore.trees.options import PermanovaOptions
from stratcore.trees.permanova import Tests

_GROUPING = ("grouping", TEXT, "The term: a column, or A:B for an interaction.")
_FIGURES = [
    ("cases", WHOLE, "Cases in the test: those with no blank in any of its terms."),
    ("pseudo_f", REAL, "Pseudo-F. Null if the other terms determine this one."),
    ("r2", REAL, "The term's share of the total sum of squares."),
    ("p", REAL, "Permutation p."),
]
AXES = [
    ("axis_1", REAL, "First principal coordinate, for up to 1,000 cases."),
    ("axis_2", REAL, "Second principal coordinate."),
]
PERMANOVA = Schema(
    "permanova",
    "A row for each term. In a tree's version, each column of `--permanova` is a model by itself.",
    _GROUPING,
    ("groups", WHOLE, "Its number of groups; null for a number or an interaction."),
    ("df", WHOLE, "Its degrees of freedom."),
    ("sum_of_squares", REAL, "Its sum of squares."),
    *_FIGURES,
    ("permutations", WHOLE, "Permutations made."),
    ("residual_df", WHOLE, "The model's residual degrees of freedom."),
    ("residual_sum_of_squares", REAL, "What the whole model leaves."),
    ("total_sum_of_squares", REAL, "Of the cases in the test."),
)
PAIRWISE = Schema(
    "pairwise",
    "With `--pairwise`, a row for each two groups of a term, tested by themselves in the same model.",
    _GROUPING,
    ("first", TEXT, "One group."),
    ("second", TEXT, "The other."),
    *_FIGURES,
    ("adjusted_p", REAL, "By Holm's method, over the term's pairs."),
)
DISPERSION = Schema(
    "dispersion",
    "A row for each group of each tested grouping, and for each leaf of a tree.",
    ("grouping", TEXT, "The column, or `leaf`."),
    ("group", TEXT, "The group."),
    ("cases", WHOLE, "Cases in it."),
    ("distance", REAL, "Their mean distance to its centroid."),
    ("f", REAL, "F of the distances, over all groups of the grouping."),
    ("p", REAL, "Permutation p of equal spread in all of them."),
)
ORDINATION = Schema(
    "ordination",
    "A row for each case of the response, then for each that only the predictors have.",
    ID,
    ("group", TEXT, "Its group in the first term that has groups."),
    *AXES,
    REASON,
)
_LEVEL = 0.05


class Permanova(OnCases):
    """PERMANOVA's `table` of terms, its `pairwise` tests, and the test of `dispersion` beside each grouping.

    With one term, `r2`, `pseudo_f` and `p` are that term's.
    """

    def __init__(self, cases: Cases, options: PermanovaOptions, tests: Tests) -> None:
        self.cases, self.options, self.tests = cases, options, tests
        self.table, self.pairwise, self.dispersion = tests.terms.set_index("grouping"), tests.pairs, tests.dispersion
        self.notes, self.permutations = cases.notes + tests.notes, options.permutations

    def _of_the_term(self, column: str) -> Any:
        if len(self.table) > 1:
            raise InputError(f"There are {len(self.table)} terms, each with its own {column}. See `.table`.")
        return self.tests.terms[column].tolist()[0]

    @property
    def grouping(self) -> str:
        return self._of_the_term("grouping")

    @property
    def groups(self) -> int | None:
        """None for a number."""
        return None if pd.isna(count := self._of_the_term("groups")) else count

    @property
    def pseudo_f(self) -> float:
        return self._of_the_term("pseudo_f")

    @property
    def r2(self) -> float:
        return self._of_the_term("r2")

    @property
    def p(self) -> float:
        return self._of_the_term("p")

    def output(self) -> Output:
        frame = self.cases.predictors.frame.rename(columns=str).iloc[self.cases.chosen]
        axes = pd.DataFrame(describing.ordination(self.cases), columns=["axis_1", "axis_2"])
        group = as_text(frame[self.dispersion["grouping"].iloc[0]]).to_numpy() if len(self.dispersion) else None
        tables = tables_of_tests([self.tests]) | {ORDINATION: self._with_those_left_out(axes.assign(group=group))}
        return Output("permanova", tables, [(None, note) for note in self.notes], self._measured())

    def _summary(self) -> tuple[str, pd.DataFrame]:
        table = self.table[["df", "sum_of_squares", "r2", "pseudo_f", "p"]]
        if len(self.dispersion):
            table = table.assign(dispersion_p=self.dispersion.groupby("grouping")["p"].first())
        return f"PERMANOVA of {counted(self.table['cases'].iloc[0], 'case')}", table


class Permdisp:
    """Whether groups differ in spread: `f` and `p`, and in `table` each group's mean distance to its centroid."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self.table = rows.set_index("group")[["cases", "distance"]]
        self.f, self.p = float(rows["f"].iloc[0]), float(rows["p"].iloc[0])

    def __repr__(self) -> str:
        return f"Test of dispersion with F {self.f:.4g} and p {self.p:.3g}\n{self.table}"


def tables_of_tests(tests: list[Tests]) -> dict[Schema, Any]:
    parts = {PERMANOVA: "terms", PAIRWISE: "pairs", DISPERSION: "dispersion"}
    return {schema: [own for each in tests if len(own := getattr(each, key))] for schema, key in parts.items()}


def tests_table(version: Version) -> Table:
    tests, spreads = PERMANOVA.read(version), DISPERSION.read(version).groupby("grouping")["p"].first()
    tests = tests.assign(r2=fixed(tests["r2"]), spread=tests["grouping"].map(spreads))
    columns = [("df", "df"), ("sum_of_squares", "Sum of squares"), ("r2", "R²"), ("pseudo_f", "Pseudo-F"), ("p", "p")]
    caption = "A small dispersion p means that the groups differ in spread, which can make PERMANOVA's p small too."
    table = titled(tests, ("grouping", "PERMANOVA of"), *columns, ("spread", "Dispersion p"))
    return Table(table, caption * ("Dispersion p" in table))


def dispersion_table(version: Version) -> Table:
    spreads = DISPERSION.read(version)
    columns = "grouping", "group", "cases", ("distance", "Mean distance to the centroid"), ("f", "F"), ("p", "p")
    return Table(titled(spreads, *columns), most=60)


def _finding(version: Version) -> list[str]:
    tests, spreads = version.table("permanova"), version.table("dispersion").drop_duplicates("grouping")
    clear = tests[tests["p"] <= _LEVEL].sort_values("r2", ascending=False)
    found = [f"{row.grouping} (R² {row.r2:.3f}, p {row.p:.3g})" for row in clear.head(5).itertuples()]
    cases, model = (
        counted(tests["cases"][0], "case"),
        1 - tests["residual_sum_of_squares"][0] / tests["total_sum_of_squares"][0],
    )
    finding = [f"Among {cases}, no term reaches p ≤ {_LEVEL}."]
    if found:
        finding = [f"Among {cases}, the response differs with {in_a_row(found, len(clear) - 5)}."]
    finding += [f"Together the terms explain {model:.3f} of the variation."] * (len(tests) > 1)
    if uneven := list(spreads["grouping"][(spreads["p"] <= _LEVEL) & spreads["grouping"].isin(clear["grouping"])]):
        finding.append(f"The groups of {in_a_row(uneven)} also differ in spread, so location may not be the cause.")
    return finding


def _report(version: Version) -> Report:
    options, first = PermanovaOptions.among(version.manifest["options"]), version.table("permanova").iloc[0]
    points, pairs = version.table("ordination"), version.table("pairwise")
    rest = (
        f"The residual has {first['residual_df']:,} df and a sum of squares of {first['residual_sum_of_squares']:.4g}, "
        f"of {first['total_sum_of_squares']:.4g} in all."
    )
    pairs = pairs.assign(r2=fixed(pairs["r2"]))
    columns = (
        "grouping",
        "first",
        "second",
        ("r2", "R²"),
        ("pseudo_f", "Pseudo-F"),
        ("p", "p"),
        ("adjusted_p", "Holm's p"),
    )
    overview: list[Block] = [tests_table(version), rest, Table(titled(pairs, *columns), most=45)]
    order = {"marginal": "after all others that do not contain it", "sequential": "after those before it"}[options.sums]
    draw = partial(tree_plots.ordination, points.rename(columns={"group": "leaf"}), "")
    return Report(
        "PERMANOVA",
        _finding(version),
        overview,
        lambda: [("Spread of each group", [dispersion_table(version)])],
        f"PERMANOVA (McArdle and Anderson 2001) was run on {measure_in_words(version)}. Each term was tested {order}, "
        f"with {options.permutations:,} permutations of residuals (Freedman and Lane 1983).{design_in_words(version)} "
        "Dispersion was tested on distances to the groups' centroids (Anderson 2006).",
        Picture("ordination", draw, "Classical scaling of up to 1,000 cases."),
        excluded=lambda: titled(points.dropna(subset="reason"), ("id", "Case"), "reason"),
    )


KINDS.add(Kind("permanova", (PERMANOVA, PAIRWISE, DISPERSION, ORDINATION), _report, change_tables=()))
