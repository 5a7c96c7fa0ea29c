"""The rules that a job sets on its own input."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from stratcore.errors import listed
from stratcore.rules import Cells, Rows, Rule
from stratcore.tables.ingested import Ingested
from stratcore.tables.options import OwnRules

_REMEDY = "Correct it, or change the rule."


def _on_column(options: OwnRules, name: str, rows: Rows, column: pd.Series) -> Iterator[Rule]:
    shown, numeric = str(column.name), column.dtype == float
    values = (column.to_numpy() if numeric else column.to_numpy(object, na_value=None))[:, None]
    cells = Cells(rows, [shown], values)
    if (low := options.min_value.get(name)) is not None:
        yield cells.within(f"no value is below {low:g}", f"is below min_value {low:g}. {_REMEDY}", low=low)
    if (high := options.max_value.get(name)) is not None:
        yield cells.within(f"no value is above {high:g}", f"is above max_value {high:g}. {_REMEDY}", high=high)
    if texts := options.allowed.get(name):
        allowed = pd.to_numeric(pd.Series(texts), errors="coerce").dropna().tolist() if numeric else texts
        yield cells.among("values are among those allowed", f"is not among {listed(texts, 10)}. {_REMEDY}", allowed)
    if (most := options.max_missing.get(name)) is not None and most < 1:
        share = column.isna().mean()
        filled = cells.filled(f"{share:.1%} of the column is missing, above max_missing {most:g}. {_REMEDY}")
        yield replace(filled, about=f"at most {most:.1%} is missing", limits={"mostly": 1 - most - 1e-12})


def own_rules(options: OwnRules, ingested: Ingested, table: str) -> Iterator[Rule]:
    rows, least = ingested.rows(table), options.min_rows
    if least:
        fault = f"{rows.source()} has {len(rows.ids):,} rows, and min_rows is {least:,}. Is it cut off?"
        about, kind = f"there are {least:,} rows or more", "ExpectTableRowCountToBeBetween"
        too_few = np.array([len(rows.ids) < least])
        yield Rule(about, ["rows"], rows.ids, lambda: too_few, lambda *_: fault, kind, {"min_value": least})
    for name, (home, stored) in ingested.facts.ruled.items():
        if home == table:
            yield from _on_column(options, name, rows, ingested.tables[table][stored])
