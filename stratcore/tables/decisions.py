"""Reads a committee's decisions: a row for each, with the object, its stratum and the reason."""

import numpy as np
import pandas as pd

from stratcore.errors import InputError, listed, name_key
from stratcore.options import Location
from stratcore.tables.exports import matched
from stratcore.tables.group_names import group_named
from stratcore.tables.ingested import Ingested
from stratcore.tables.issns import issn_columns, issns_of
from stratcore.tables.options import ReadOptions
from stratcore.tables.reading import SOURCE_COLUMN, no_options_for, open_tables
from stratcore.tables.table import Table

EXCLUDED, WITHDRAWN = "excluded", "withdrawn"
NAMES = ["object", "issn", "title"]
"""What a row calls its object. The first is its ID, or else one of the others."""
_WORDS = {"exclude": EXCLUDED, "withdraw": WITHDRAWN}
_NEEDED = "It needs the columns id (or issn, or title), stratum and reason, and may have group."


def _column(table: Table, what: str, pattern: str) -> str:
    if len(found := matched(table, pattern)) != 1:
        problem = f"has {listed(found)}, where one must be" if found else "has no column for"
        raise InputError(f"overrides: {table.source} {problem} the {what}. {_NEEDED}")
    return found[0]


def _names(table: Table, id_column: str) -> tuple[str, pd.DataFrame]:
    """Returns the first column that names objects too."""
    ids = [
        table.find(name)
        for name in (id_column, "id", "object")
        if table.can_find(name) and "issn" not in name_key(name)
    ]
    issns, titles = issn_columns(table), matched(table, "(source|journal|full)*title|journal|(journal)?name|label")
    if not (columns := [*ids[:1], *issns[:1], *titles[:1]]):
        raise InputError(f"overrides: {table.source} has no column that names the objects. {_NEEDED}")
    names = pd.DataFrame(index=range(len(table)), columns=NAMES, dtype="str")
    if issns:
        names["issn"] = issns_of(table, issns).groupby(level=0).first()
    for key, own in (("object", ids), ("title", titles)):
        names[key] = table.text(own[0]) if own else names[key]
    for other in [names["issn"], names["title"], table.text(columns[0])]:
        names["object"] = names["object"].fillna(other)
    return columns[0], names


def _group_column(table: Table, groups: pd.Series, taken: set[str]) -> str | None:
    """By its name, or else because it holds the groups' names. Overlooked, it would widen each decision to all."""
    if table.can_find(by := str(groups.name)):
        return table.find(by)
    known = groups.dropna().unique()
    holding = (
        name
        for name in table.names
        if name not in taken and len(cells := table.text(name).dropna().unique())
        if all(group_named(cell, known, name_key(by) == SOURCE_COLUMN) for cell in cells)
    )
    if named := matched(table, "(group|(subject)?area|field|category)(name)?"):
        return named[0]
    if (found := next(holding, None)) and table.is_numeric(found):
        raise InputError(
            f"overrides: {table.source}, column {found!r} may hold groups. If so call it group, or else remove it."
        )
    return found


def read_decisions(table: Table, id_column: str, groups: pd.Series | None, n_strata: int) -> pd.DataFrame:
    """`groups` are the objects', named after their column."""
    stratum = _column(table, "stratum", "(new|final)?(stratum|tier)")
    reason = _column(table, "reason", "reasons?|justification|rationale")
    key, names = _names(table, id_column)
    decisions = table.text(stratum).str.lower().str.replace(r"[.,]0+$", "", regex=True).replace(_WORDS)
    allowed = [*map(str, range(1, n_strata + 1)), EXCLUDED, WITHDRAWN]
    faults = {
        key: (names["object"].isna(), "names no object. Fill it in, or delete the row."),
        stratum: (
            ~decisions.isin(allowed),
            f"is no stratum. Write 1, the best, to {n_strata}; or {EXCLUDED}; or {WITHDRAWN} to end an override.",
        ),
        reason: (table.text(reason).isna() & (decisions != WITHDRAWN), "must give the reason for the decision."),
    }
    for name, (broken, problem) in faults.items():
        if broken.any():
            raise table.error(name, np.flatnonzero(broken), problem)
    limiting = None if groups is None else _group_column(table, groups, {key, stratum, reason})
    group = table.text(limiting) if limiting else pd.Series(None, names.index, "str")
    return names.assign(group=group, decision=decisions, reason=table.text(reason), file=table.source, row=table.rows)


def add_decisions(ingested: Ingested, location: Location, n_strata: int) -> None:
    with no_options_for("overrides"):
        tables, columns = open_tables(location, ReadOptions()), ingested.facts.columns
    groups = ingested.tables["input"]["group"].rename(*columns["by"]) if columns["by"] else None
    rows = [read_decisions(table, columns["id"][0], groups, n_strata) for table in tables]
    ingested.tables["decisions"] = pd.concat(rows, ignore_index=True)
    ingested.facts.record(tables, "overrides")
