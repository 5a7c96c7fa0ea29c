"""The task that checks the library's rules with Great Expectations, stores the results, and stops on a failure."""

from collections.abc import Callable, Iterator
from typing import Any

import great_expectations as gx
import numpy as np
import pandas as pd
from great_expectations.data_context.types import base as settings

from stratcore.errors import InputError
from stratcore.results.schemas import VALIDATION
from stratcore.rules import Rule
from stratcore.store.drafts import Draft
from stratcore.tables.ingested import Ingested
from stratcore.tables.options import OwnRules
from stratcore.tables.own_rules import own_rules
from stratcore.tasks.steps import step

_MOST_CHECKED_SINGLY = 12  # columns: an expectation takes about 10 ms, and a response may have thousands
_MOST_SHOWN = 10  # faults in one message


def _columns(rule: Rule) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each column to check, under the user's name: its values, and where each stands among the rule's columns."""
    at: np.ndarray = np.zeros(len(rule.values), np.int32)
    if isinstance(rule.values, pd.Index):  # numbered, since Great Expectations is slow on text
        yield rule.columns[0], np.where(rule.values.isna(), np.nan, rule.values.factorize()[0]), at
    elif len(rule.columns) <= _MOST_CHECKED_SINGLY:
        yield from ((name, rule.values[:, j], at + j) for j, name in enumerate(rule.columns))
    else:  # as FIRST:LAST, by each row's first value that breaks the rule, or else its first
        at = rule.broken().argmax(axis=1)
        yield f"{rule.columns[0]}:{rule.columns[-1]}", rule.values[np.arange(len(at)), at], at


def _folded(name: str) -> str:
    return name.casefold().strip('"`[]')


def _suite_results(table: str, rules: list[Rule]) -> Iterator[dict[str, Any]]:
    data: dict[str, np.ndarray] = {}
    checks: list[tuple[Rule, str | None, np.ndarray]] = []
    expectations = []
    for rule in rules:
        for name, values, at in _columns(rule):
            # Great Expectations ignores case and quotes in a name, so a second check of a column gets a number.
            key = f"{name} ({len(data)})" if _folded(name) in map(_folded, data) else name
            data[key], kind = values, getattr(gx.expectations, rule.expectation)
            target = {"column": key} if "column" in kind.__fields__ else {}
            expectations.append(kind(**target, **rule.limits, meta={"number": len(checks)}))
            checks.append((rule, name if target else None, at))

    stores = settings.InMemoryStoreBackendDefaults(init_temp_docs_sites=False)
    quiet = settings.ProgressBarsConfig(globally=False)
    config = settings.DataContextConfig(store_backend_defaults=stores, progress_bars=quiet, analytics_enabled=False)
    source = gx.get_context(config, mode="ephemeral").data_sources.add_pandas("stratcore")
    whole = source.add_dataframe_asset(table).add_batch_definition_whole_dataframe("whole")
    batch = whole.get_batch({"dataframe": pd.DataFrame(data, copy=False)})
    outcome: Any = batch.validate(gx.ExpectationSuite(table, expectations), result_format="SUMMARY")

    results = sorted(outcome.results, key=lambda result: result.expectation_config.meta["number"])
    for (rule, column, at), result in zip(checks, results, strict=True):
        if not result.success and not result.result:
            raise RuntimeError(f"The check that {rule.about} could not run: {result.exception_info}")
        count, message = result.result.get("unexpected_count"), None
        if not result.success:
            row = result.result.get("partial_unexpected_index_list", [0])[0]
            others = f" ({count:,} rows fail this check.)" if count and count > 1 else ""
            message = rule.explain(row, int(at[row])) + others
        described = {"table": table, "column": column, "check": rule.about}
        described["expectation"] = result.expectation_config.type
        yield described | {"success": bool(result.success), "unexpected": count, "message": message}


def _validate(rules: Callable[[], dict[str, list[Rule]]], ingested: Ingested, own: OwnRules, draft: Draft) -> int:
    """Check each input table against the library's rules and the job's own."""
    suites = {table: [*stated, *own_rules(own, ingested, table)] for table, stated in rules().items()}
    results = pd.DataFrame([row for table, suite in suites.items() for row in _suite_results(table, suite)])
    draft.write(VALIDATION, results)
    if faults := results["message"].dropna().tolist()[:_MOST_SHOWN]:
        kept = f"All results: {draft.reject(VALIDATION)}"
        raise InputError("\n".join(["Validation failed, so nothing was published.", *faults, kept]))
    return len(results)


validate = step("validate", _validate, lambda count: f"Met {count} expectations")
