"""Ingests the table of a stratification."""

import html
import re
from collections.abc import Collection

import pandas as pd

from stratcore.errors import InputError, counted, listed, name_key
from stratcore.tables.exports import export_of
from stratcore.tables.ingested import Facts, Ingested, add_ruled_columns, origins, stacked, stored_name
from stratcore.tables.options import CriteriaSource
from stratcore.tables.reading import SOURCE_COLUMN, open_tables, source_labels
from stratcore.tables.roles import check_has_header, find_id, is_year, why_no_criterion
from stratcore.tables.table import WIDE, Table

_RECURRING = 0.2  # of the rows: fewer repeated IDs are more likely slips than a panel


def _criteria(table: Table, options: CriteriaSource, key: str | None, others: list[str], notes: list[str]) -> list[str]:
    if options.criteria:
        # An export's lasting name for an indicator is kept, since it also finds next year's column.
        found = {name: table.find(name) for name in options.criteria}
        names = [found[name] if name_key(name) == name_key(found[name]) else name for name in options.criteria]
        if len({table.find(name) for name in names}) < len(names):
            raise InputError(f"criteria: {listed(names, 20)} name one column twice.")
        return names
    if export := export_of(table):
        return [name for name in export.criteria if table.has(name) and name not in export.no_merit]

    taken = {key, *(table.find(name) for name in others if name and table.has(name))}
    numeric = [name for name in table.names if name not in taken and table.is_numeric(name)]
    passed = {name: reason for name in numeric if (reason := why_no_criterion(table, name))}
    passed |= {name: "empty" for name, column in table.columns.items() if column.null_count == len(table)}
    names = [name for name in numeric if name not in passed]
    if not names:
        raise InputError(
            f"{table.source} has no numeric column to score on, among {listed(table.names, 10)}. "
            "Name them with --criteria."
        )
    check_has_header(table, names)
    if passed:
        notes.append("Not used as criteria: " + ", ".join(f"{name!r} ({why})" for name, why in passed.items()) + ".")
    return names


def _ids(table: Table, options: CriteriaSource, key: str | None) -> pd.Series:
    if key is None:
        return pd.Series(table.rows).astype("str")
    export = export_of(table)
    if options.id or not export or len(export.ids) < 3:
        return table.text(table.find(key))
    ids = pd.Series(pd.NA, range(len(table)), "str")
    for name in filter(table.has, export.ids):
        cells = table.text(table.find(name))
        ids = ids.fillna(cells.mask(cells.isin(["N/A", "****-****"])))
    return ids


def _descriptions(table: Table, key: str | None) -> dict[str, pd.Series]:
    """The title and the official quartile, to show beside the results."""
    export, found = export_of(table), {}
    titles = [export.label] if export else [name for name in table.names if re.search("(title|name)$", name_key(name))]
    if titles and (title := table.find(titles[0])) != key:
        found["label"] = table.text(title)
        if export:
            escaped = found["label"].str.contains("&", regex=False)
            found["label"] = found["label"].mask(escaped, found["label"][escaped].map(html.unescape))
    for name in table.names[:WIDE]:
        first = {str(cell) for cell in table.columns[name].slice(0, 20).drop_null().to_pylist()}
        if "quartile" in name_key(name) or (export and first and first <= {"Q1", "Q2", "Q3", "Q4", "-"}):
            return found | {"quartile": table.categories(name, None)}
    return found


def _year_that_separates(tables: list[Table], options: CriteriaSource, key: str | None) -> str:
    """The year column, where objects recur but only once a year."""
    table = tables[0]
    years = [name for name in table.names[:WIDE] if "year" in name.casefold() and is_year(table, name)]
    if not years or key is None:
        return ""
    keys = pd.concat([pd.DataFrame({"id": _ids(t, options, key), "year": t.text(t.find(years[0]))}) for t in tables])
    return years[0] if keys["id"].duplicated().mean() > _RECURRING and not keys.duplicated().any() else ""


def read_criteria(
    options: CriteriaSource, by: str | None = None, examples: Collection[str] = (), keep_names: bool = False
) -> Ingested:
    """The table `input`, with a row for each object: id, group, label, quartile, file, row, then the criteria.

    An empty `by` groups by year where objects recur yearly, and None never groups. `examples` are columns of grades.
    Criteria take the file's spelling, or with `keep_names` that of the options.
    """
    tables, facts = open_tables(options.file, options), Facts()
    key = tables[0].find(options.id) if options.id else find_id(tables[0])
    if key is None:
        if len(tables) > 1:
            raise InputError(f"{tables[0].source} has no column that identifies its rows. Name one with --id.")
        facts.notes.append("No column identifies the rows, so their row numbers are the IDs. --id names a column.")
    criteria = (
        options.criteria if keep_names else _criteria(tables[0], options, key, [by or "", *examples], facts.notes)
    )
    if by == "" and (by := _year_that_separates(tables, options, key)):
        facts.notes.append(f"Objects recur once in each {by!r}, so each is stratified on its own.")

    graded = [next((each for each in tables if each.has(name)), tables[0]).find(name) for name in examples]
    if both := set(graded) & set(map(tables[0].find, criteria)):
        raise InputError(f"examples: {listed(both)} is also a criterion, so it would only predict itself. Drop one.")
    frames = []
    for table, label in zip(tables, source_labels(tables), strict=True):
        columns = origins(table, _ids(table, options, key)) | _descriptions(table, key)
        if by:
            by_file = name_key(by) == SOURCE_COLUMN and not table.has(by)
            columns["group"] = label if by_file else table.categories(table.find(by))
        values = table.many_numbers([table.find(name) for name in criteria])
        columns |= dict(zip(map(stored_name, criteria), values, strict=True))
        for name in graded:  # files that are stacked need not all have it
            known = (
                table.categories(table.find(name), None)
                if table.has(name)
                else pd.Series(None, range(len(table)), "str")
            )
            columns[stored_name(name)] = known
        add_ruled_columns(columns, table, options, list(options.ruled_columns), "input", facts)
        frames.append(pd.DataFrame(columns, copy=False))
    frame = stacked(frames)

    if len(tables) > 1 or export_of(tables[0]):
        # Exports list a journal once in each of its subject areas.
        same = ["id", *["group"] * bool(by), *map(stored_name, criteria)]
        repeated = frame.duplicated(same) & frame["id"].notna()
        if not export_of(tables[0]):
            repeated &= ~frame.duplicated([*same, "file"])
        if repeated.any():
            rows = counted(int(repeated.sum()), "row")
            facts.notes.append(f"{rows} repeated an ID with the same values, and counted once.")
            frame = frame[~repeated].reset_index(drop=True)
    facts.columns = {"id": [key or "row"], "criteria": criteria, "by": [by] if by else [], "examples": graded}
    facts.record(tables, "criteria")
    return Ingested(facts, {"input": frame})
