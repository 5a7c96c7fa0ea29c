"""The suites that a job's options call for."""

from typing import Any

import numpy as np
import pandas as pd
from great_expectations import expectations as gxe

from stratcore.dissimilarities.matrix import matrix_limits, row_checks
from stratcore.dissimilarities.measures import allows_missing, needs_abundances
from stratcore.errors import listed
from stratcore.frames import LARGEST_NUMBER
from stratcore.store.drafts import Draft
from stratcore.tables.ingested import Facts, stored_name
from stratcore.tables.options import Rules, TreeSource
from stratcore.tasks.gate import Suite, enforce
from stratcore.tasks.ingest import load_facts
from stratcore.tasks.steps import step


def _suite_with_ids(name: str, table: pd.DataFrame, facts: Facts) -> Suite:
    suite, column = Suite(name, table), facts.columns["id"][0]
    codes, ids = pd.factorize(table["id"])
    if "group" in table:
        codes = codes + pd.factorize(table["group"], use_na_sentinel=False)[0] * len(ids)
    keys = np.where(table["id"].isna(), np.nan, codes)

    def repeated(position: int) -> str:
        again = table.iloc[np.flatnonzero(keys == keys[position])[1]]
        where = "" if again["file"] == table["file"].iloc[position] else f" of {again['file']}"
        remedy = "name another column with --id" + (", or group with --by." if name == "input" else ".")
        return (
            f"{suite.place(position, column)}: the ID {again['id']!r} is also in row {again['row']}{where}. "
            f"Remove one, {remedy}"
        )

    suite.expect_rows(
        "every row has an ID",
        gxe.ExpectColumnValuesToNotBeNull,
        keys,
        lambda at: f"{suite.place(at, column)}: the ID is missing. Fill it in, or delete the row.",
        column,
    )
    suite.expect_rows("IDs are unique", gxe.ExpectColumnValuesToBeUnique, keys, repeated, column)
    return suite


def _expect_within(suite: Suite, names: list[str], about: str, remedy: str, low: float, high: float) -> None:
    """Missing values pass. Many columns are checked at once, by each row's value that is farthest out."""
    columns = [suite.table[stored_name(name)].to_numpy(float) for name in names]
    if not names:
        return
    worst = columns[0]
    for values in columns[1:]:
        worst = np.where((values < low) | (values > high) | np.isnan(worst), values, worst)

    def fault(at: int) -> str:
        name = next(name for name, values in zip(names, columns, strict=True) if values[at] == worst[at])
        return f"{suite.place(at, name)} (ID {suite.table['id'].iloc[at]!r}): {worst[at]:g} {remedy}"

    limits = {key: limit for key, limit in (("min_value", low), ("max_value", high)) if np.isfinite(limit)}
    suite.expect_rows(
        about, gxe.ExpectColumnValuesToBeBetween, worst, fault, names[0] if len(names) == 1 else None, **limits
    )


def _expect_finite(suite: Suite, names: list[str]) -> None:
    numeric = [name for name in names if suite.table[stored_name(name)].dtype == float]
    remedy = "is not a usable number. Correct it, or leave the cell empty."
    _expect_within(suite, numeric, "numbers are finite", remedy, -LARGEST_NUMBER, LARGEST_NUMBER)


def _expect_filled(suite: Suite, names: list[str], about: str, remedy: str) -> None:
    missing = suite.table[list(map(stored_name, names))].isna().to_numpy()

    def fault(at: int) -> str:
        return (
            f"{suite.place(at, names[missing[at].argmax()])} (ID {suite.table['id'].iloc[at]!r}): "
            f"the value is missing. {remedy}"
        )

    if names:
        suite.expect_rows(about, gxe.ExpectColumnValuesToNotBeNull, np.where(missing.any(axis=1), np.nan, 0), fault)


def _expect_rules(suite: Suite, rules: Rules, facts: Facts) -> None:
    """The job's own expectations."""
    if rules.min_rows:
        suite.expect(
            f"there are {rules.min_rows:,} rows or more",
            gxe.ExpectTableRowCountToBeBetween,
            suite.table["row"].to_numpy(),
            lambda found: (
                f"{suite.files} has {found['observed_value']:,} rows, and min_rows is {rules.min_rows:,}. "
                "It may be cut off: download it again."
            ),
            min_value=rules.min_rows,
        )
    for name, (table, stored) in facts.ruled.items():
        if table == suite.name:
            _expect_column_rules(suite, rules, name, suite.table[stored])


def _expect_column_rules(suite: Suite, rules: Rules, name: str, cells: pd.Series) -> None:
    shown, numeric = str(cells.name), cells.dtype == float
    values = cells.to_numpy() if numeric else cells.to_numpy(object, na_value=None)

    def fault(problem: str) -> Any:
        return lambda at: (
            f"{suite.place(at, shown)}: {cells.astype(object).iloc[at]!r} {problem}. Correct it, or change the rule."
        )

    for key, word in (("min_value", "below"), ("max_value", "above")):
        if name in (limits := getattr(rules, key)):
            about = f"no value is {word} {limits[name]:g}"
            suite.expect_rows(
                about,
                gxe.ExpectColumnValuesToBeBetween,
                values,
                fault(f"is {word} {key} {limits[name]:g}"),
                shown,
                **{key: limits[name]},
            )
    if name in rules.allowed:
        allowed = (
            pd.to_numeric(pd.Series(rules.allowed[name]), errors="coerce").dropna().tolist()
            if numeric
            else rules.allowed[name]
        )
        problem = fault(f"is not among {listed(rules.allowed[name], 10)}")
        suite.expect_rows(
            "values are among those allowed", gxe.ExpectColumnValuesToBeInSet, values, problem, shown, value_set=allowed
        )
    if name in rules.max_missing:
        most = rules.max_missing[name]
        suite.expect_rows(
            f"at most {most:.1%} is missing",
            gxe.ExpectColumnValuesToNotBeNull,
            values,
            lambda at: (
                f"{suite.place(at, shown)}: {cells.isna().mean():.1%} of the column is missing, "
                f"above max_missing {most:g}. Fill it in, or change the rule."
            ),
            shown,
            mostly=max(0.0, 1 - most - 1e-12),
        )


@step("validate")
def validate_criteria(rules: Rules, draft: Draft, n_strata: int, logged: bool) -> None:
    """`n_strata` is 0 where nothing is fitted."""
    table, facts = draft.read("input"), load_facts(draft)
    suite, criteria = _suite_with_ids("input", table, facts), facts.columns["criteria"]
    _expect_finite(suite, criteria)
    if logged:
        remedy = "is negative, so it has no log. Correct it, or use --normalize rank."
        _expect_within(suite, criteria, "no value is negative", remedy, 0, np.inf)
    if n_strata:
        values = table[list(map(stored_name, criteria))]
        gaps = values.isna().sum()
        hint = f" Column {gaps.idxmax()!r} is missing in {gaps.max():,} of {len(table):,} rows." if gaps.any() else ""
        signature = (
            (pd.util.hash_pandas_object(values, index=False) // 4096).astype(float).where(values.notna().all(axis=1))
        )
        suite.expect(
            f"{n_strata} complete rows differ",
            gxe.ExpectColumnUniqueValueCountToBeBetween,
            signature.to_numpy(),
            lambda found: (
                f"{suite.files}: {n_strata} strata need {n_strata} complete rows that differ, "
                f"and there are {found['observed_value']}.{hint} Ask for fewer --strata, or add rows."
            ),
            min_value=n_strata,
        )
    _expect_rules(suite, rules, facts)
    enforce([suite], draft)


def _expect_dissimilarities(suite: Suite, ids: pd.Index, matrix: np.ndarray) -> None:
    suite.expect(
        "the matrix is square",
        gxe.ExpectTableRowCountToEqual,
        np.zeros(len(ids)),
        lambda _: f"{suite.files} is not square.",
        value=matrix.shape[1],
    )
    rows = row_checks(matrix)
    about = {
        "unusable": "values are finite",
        "negative": "no value is negative",
        "diagonal": "the diagonal is 0",
        "asymmetry": "the matrix is symmetric",
    }
    for name, (limit, problem) in matrix_limits(rows).items():

        def fault(at: int, name: str = name, problem: str = problem) -> str:
            return f"{suite.place(at, ids[rows[f'{name}_at'].iloc[at]])} (ID {ids[at]!r}): {problem}"

        suite.expect_rows(about[name], gxe.ExpectColumnValuesToBeBetween, rows[name].to_numpy(), fault, max_value=limit)


def _predictor_suite(rules: Rules, draft: Draft, facts: Facts) -> Suite:
    suite, weight = _suite_with_ids("predictors", draft.read("predictors"), facts), facts.columns["weight"]
    _expect_finite(suite, facts.columns["predictors"] + weight)
    _expect_within(suite, weight, "no weight is negative", "is a negative weight. Correct it.", 0, np.inf)
    needed = weight + facts.columns["block"] + facts.columns["permanova"]
    _expect_filled(suite, needed, "weights, blocks and groupings are complete", "Fill it in, or remove the case.")
    _expect_rules(suite, rules, facts)
    return suite


@step("validate")
def validate_predictors(rules: Rules, draft: Draft) -> None:
    enforce([_predictor_suite(rules, draft, load_facts(draft))], draft)


@step("validate")
def validate_tree_inputs(source: TreeSource, draft: Draft) -> None:
    facts = load_facts(draft)
    response = _suite_with_ids("response", draft.read("response"), facts)
    if names := facts.columns.get("response"):
        _expect_finite(response, names)
        if not allows_missing(source):
            _expect_filled(
                response, names, "no value is missing", "Fill it in. If empty cells mean none, add --blanks zero."
            )
        if needs_abundances(source):
            remedy = "is a negative abundance. Correct it, or use --metric euclidean."
            _expect_within(response, names, "no abundance is negative", remedy, 0, np.inf)
    else:
        _expect_dissimilarities(response, *draft.read_matrix("distances"))
    _expect_rules(response, source, facts)
    enforce([response, _predictor_suite(source, draft, facts)], draft)
