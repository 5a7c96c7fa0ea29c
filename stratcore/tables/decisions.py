"""Reads a committee's decisions: a row for each, with the object, its stratum and the reason."""

import numpy as np
import pandas as pd

from stratcore.errors import InputError, listed, name_key
from stratcore.options import Location
from stratcore.tables.exports import matched
from stratcore.tables.ingested import Ingested
from stratcore.tables.issns import issn_columns, issns_of
from stratcore.tables.options import ReadOptions
from stratcore.tables.reading import open_tables
from stratcore.tables.table import Table

EXCLUDED, WITHDRAWN = "excluded", "withdrawn"
COLUMNS = ["object", "group", "decision", "reason", "file", "row"]
"""`object` is an ID, an ISSN or a title, and `decision` a stratum or one of those two words."""
_WORDS = {"exclude": EXCLUDED, "withdraw": WITHDRAWN}
_NEEDED = "It needs the columns id (or issn, or title), stratum and reason, and may have group."


def _column(table: Table, what: str, pattern: str) -> str:
    if len(found := matched(table, pattern)) != 1:
        problem = f"has {listed(found)}, where one must be" if found else "has no column for"
        raise InputError(f"overrides: {table.source} {problem} the {what}. {_NEEDED}")
    return found[0]


def _objects(table: Table, id_column: str) -> tuple[str, pd.Series]:
    """By the surest name that each row has."""
    ids = [
        table.find(name)
        for name in (id_column, "id", "object")
        if table.can_find(name) and "issn" not in name_key(name)
    ]
    issns, titles = issn_columns(table), matched(table, "(source|journal|full)*title|journal|(journal)?name|label")
    names = [table.text(name) for name in ids[:1]]
    names += [issns_of(table, issns).groupby(level=0).first()] if issns else []
    names += [table.text(name) for name in [*titles[:1], *issns[:1]]]
    if not names:
        raise InputError(f"overrides: {table.source} has no column that names the objects. {_NEEDED}")
    found = pd.Series(None, range(len(table)), "str")
    for own in names:
        found = found.fillna(own)
    return [*ids, *issns, *titles][0], found


def read_decisions(table: Table, id_column: str, by: str, n_strata: int) -> pd.DataFrame:
    stratum = _column(table, "stratum", "(new|final)?(stratum|tier)")
    reason = _column(table, "reason", "reasons?|justification|rationale")
    groups = [table.find(by)] if table.can_find(by) else matched(table, "group|(subject)?area|field|category")
    key, objects = _objects(table, id_column)
    decisions = table.text(stratum).str.lower().str.replace(r"[.,]0+$", "", regex=True).replace(_WORDS)
    allowed = [*map(str, range(1, n_strata + 1)), EXCLUDED, WITHDRAWN]
    faults = {
        key: (objects.isna(), "names no object. Fill it in, or delete the row."),
        stratum: (
            ~decisions.isin(allowed),
            f"is no stratum. Write 1, the best, to {n_strata}; or {EXCLUDED}; or {WITHDRAWN} to end an override.",
        ),
        reason: (table.text(reason).isna() & (decisions != WITHDRAWN), "must give the reason for the decision."),
    }
    for name, (broken, problem) in faults.items():
        if broken.any():
            raise table.error(name, np.flatnonzero(broken), problem)
    group = table.text(groups[0]) if groups and by else pd.Series(None, objects.index, "str")
    cells = [objects, group, decisions, table.text(reason), table.source, table.rows]
    return pd.DataFrame(dict(zip(COLUMNS, cells, strict=True)))


def add_decisions(ingested: Ingested, location: Location, n_strata: int) -> None:
    tables, columns = open_tables(location, ReadOptions()), ingested.facts.columns
    rows = [read_decisions(table, columns["id"][0], "".join(columns["by"]), n_strata) for table in tables]
    ingested.tables["decisions"] = pd.concat(rows, ignore_index=True)
    ingested.facts.record(tables, "overrides")
