"""Runs a suite through Great Expectations, stores the results, and stops the flow on a failure."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.expectations.expectation import Expectation

from stratcore.errors import InputError
from stratcore.store.drafts import Draft
from stratcore.store.schemas import VALIDATION


@dataclass(frozen=True)
class Check:
    about: str
    expectation: Expectation
    column: str | None
    explain: Callable[[dict[str, Any]], str]


@dataclass
class Suite:
    """Expectations on one stored table, or on columns derived from it."""

    name: str
    table: pd.DataFrame
    values: dict[str, Any] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)

    @property
    def files(self) -> str:
        first, *more = self.table["file"].unique()
        return f"{first} and {len(more)} more" if more else str(first)

    def place(self, position: int, column: object) -> str:
        row = self.table.iloc[position]
        return f"{row['file']}, column {str(column)!r}, row {row['row']}"

    def expect(
        self,
        about: str,
        kind: Any,
        values: Any,
        explain: Callable[[dict[str, Any]], str],
        column: str | None = None,
        **limits: Any,
    ) -> None:
        # Numbered columns, since a user's names need not be safe for Great Expectations to look up.
        key = f"c{len(self.values)}"
        self.values[key] = values
        target = {"column": key} if "column" in kind.__fields__ else {}
        self.checks.append(Check(about, kind(**target, **limits), column, explain))

    def expect_rows(
        self, about: str, kind: Any, values: Any, fault: Callable[[int], str], column: str | None = None, **limits: Any
    ) -> None:
        """`fault` describes the row at a position."""

        def explain(result: dict[str, Any]) -> str:
            count = result["unexpected_count"]
            return fault(result["partial_unexpected_index_list"][0]) + f" ({count:,} rows fail this check.)" * (
                count > 1
            )

        self.expect(about, kind, values, explain, column, **limits)


def results_of(suite: Suite) -> list[dict[str, Any]]:
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    source = gx.get_context(config, mode="ephemeral").data_sources.add_pandas("stratcore")
    whole = source.add_dataframe_asset(suite.name).add_batch_definition_whole_dataframe("whole")
    batch = whole.get_batch({"dataframe": pd.DataFrame(suite.values, copy=False)})
    for number, check in enumerate(suite.checks):
        check.expectation.meta = {"number": number}
    outcome = batch.validate(
        gx.ExpectationSuite(suite.name, [check.expectation for check in suite.checks]), result_format="SUMMARY"
    )
    by_number = {result.expectation_config.meta["number"]: result for result in outcome.results}  # type: ignore[union-attr]

    rows = []
    for number, check in enumerate(suite.checks):
        result = by_number[number]
        if not result.success and not result.result:
            raise RuntimeError(f"The check that {check.about} could not run: {result.exception_info}")
        rows.append(
            {
                "table": suite.name,
                "column": check.column,
                "check": check.about,
                "expectation": check.expectation.expectation_type,
                "success": bool(result.success),
                "unexpected": result.result.get("unexpected_count"),
                "message": None if result.success else check.explain(result.result),
            }
        )
    return rows


def enforce(suites: list[Suite], draft: Draft) -> None:
    results = pd.DataFrame([row for suite in suites for row in results_of(suite)])
    draft.write(VALIDATION, results)
    if messages := results["message"].dropna().tolist():
        kept = draft.keep_validation()
        raise InputError(
            "\n".join(["Validation failed, so nothing was published.", *messages[:10], f"All results: {kept}"])
        )
