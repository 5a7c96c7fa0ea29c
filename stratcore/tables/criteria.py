"""Ingests the table of a stratification."""

import html
import re
from collections.abc import Collection
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa

from stratcore.compute import Floats
from stratcore.errors import AmbiguousError, InputError, counted, listed, name_key
from stratcore.tables.aggregates import check_all_found, excluded
from stratcore.tables.exports import id_columns, matched, spread_indicators
from stratcore.tables.ingested import (
    EXCLUDED,
    Facts,
    Ingested,
    add_ruled_columns,
    origins,
    sampled,
    stacked,
    stored_name,
    unused_in,
)
from stratcore.tables.merits import choose_criteria
from stratcore.tables.options import CriteriaSource
from stratcore.tables.reading import SOURCE_COLUMN, open_tables, source_labels
from stratcore.tables.roles import check_sentinels, find_id, periods
from stratcore.tables.table import WIDE, Table

_RECURRING = 0.2  # of the rows: fewer repeated IDs are more likely slips than a panel
_MOST_PAIRED = 6  # columns of text
_QUARTILES = ["Q1", "Q2", "Q3", "Q4"]


def _ids(table: Table, options: CriteriaSource, key: str | None) -> pd.Series:
    if key is None:
        return pd.Series(table.rows).astype("str")
    if options.id or not (columns := id_columns(table)):
        return table.text(table.find(key))
    ids = table.text(columns[0])
    for name in columns[1:]:
        if (blank := ids.isna() | ids.isin(["N/A", "****-****"])).any():
            ids = ids.mask(blank, table.text(name))
    return ids


def _descriptions(table: Table, key: str | None) -> dict[str, str]:
    """The columns of the title and the official quartile, to show beside the results."""
    titles = matched(table, table.export.label if table.export else ".*(title|name)")
    found = {"label": titles[0]} if titles and titles[0] != key else {}
    for name in table.names[:WIDE]:
        first = {str(cell) for cell in table.columns[name].slice(0, 20).drop_null().to_pylist()}
        if "quartile" in name_key(name) or (table.export and first and first <= {*_QUARTILES, "-"}):
            return found | {"quartile": name}
    return found


def _described(table: Table, key: str | None) -> dict[str, pd.Series]:
    columns, found = _descriptions(table, key), {}
    if "label" in columns:
        found["label"] = titles = table.text(columns["label"])
        if table.export:
            escaped = titles.str.contains("&", regex=False)
            found["label"] = titles.mask(escaped, titles[escaped].map(html.unescape))
    if "quartile" in columns:
        found["quartile"] = table.categories(columns["quartile"], None)
    return found


def _period_that_separates(tables: list[Table], options: CriteriaSource, key: str | None) -> str:
    """Where objects recur, but once a period. A few that occur twice in one are left for validation to name."""
    for name in periods(tables[0]) if key else []:
        keys = pd.concat([pd.DataFrame({"id": _ids(t, options, key), "at": t.text(t.find(name))}) for t in tables])
        recurring = keys["id"].duplicated().mean()
        if recurring > _RECURRING and keys.duplicated().mean() < _RECURRING * recurring:
            return name
    return ""


def _check_no_pair_identifies(table: Table, by: str, for_a_model: bool) -> None:
    """Objects that recur under each field or indicator must not be ranked against themselves."""
    names = [
        name
        for name in table.names[:WIDE]
        if not table.is_numeric(name) and not pa.types.is_nested(table.columns[name].type)
    ]
    cells = pd.DataFrame({name: table.text(name) for name in names[:_MOST_PAIRED] if not for_a_model})
    for few, many in combinations(cells.nunique().sort_values(kind="stable").index, 2):
        if cells[few].nunique() > 1 and not cells.duplicated([few, many]).any() and len(table) > 4:
            raise AmbiguousError(
                f"{table.source} lists each {many!r} several times, once for each {few!r}.",
                (f"To stratify within each {few!r}", {"id": many, "by": by or few}),
                ("To take each row as an object", {"id": f"{many}+{few}"}),
            )


def _exclusions(
    table: Table, columns: dict[str, pd.Series], values: list[Floats], options: CriteriaSource
) -> pd.Series:
    names = [columns[key] for key in ("id", "label") if key in columns]
    by_user, by_export = excluded(table, names, values, options)
    reasons = pd.array(["excluded by the job", "a group of the other rows"], "str")
    return pd.Series(reasons.take(np.select([by_user, by_export], [0, 1], -1), allow_fill=True))


def _each_once(frame: pd.DataFrame, same: list[str], exported: bool, facts: Facts) -> pd.DataFrame:
    """Exports list a journal once in each of its subject areas. It keeps the best of its quartiles."""
    repeated = frame.duplicated(same) & frame["id"].notna()
    if not exported:
        repeated &= ~frame.duplicated([*same, "file"])
    if not repeated.any():
        return frame
    facts.notes.append(f"{counted(int(repeated.sum()), 'row')} repeated an ID with the same values, and counted once.")
    if "quartile" in frame:
        codes, levels = pd.factorize(frame["quartile"], sort=True)
        graded = np.append(levels.str.fullmatch("Q?[1-4]"), False)[codes]
        best = pd.Series(np.where(graded, codes, len(levels))).groupby([frame[key] for key in same], dropna=False)
        places = best.transform("min").to_numpy()
        frame["quartile"] = levels.array.take(np.where(places < len(levels), places, codes), allow_fill=True)
    return frame[~repeated].reset_index(drop=True)


def _in_one_line(frame: pd.DataFrame, tables: list[Table], columns: dict[str, list[str]]) -> str:
    export, criteria = tables[0].export, columns["criteria"]
    left_out = int(frame[EXCLUDED].notna().sum()) if EXCLUDED in frame else 0
    objects = counted(len(frame) - left_out, *(export and export.objects) or ("object", ""))
    if columns["by"]:
        objects = f"{counted(len(frame) - left_out, 'row')} in {counted(frame['group'].nunique(), 'group')} of "
        objects += columns["by"][0]
    parts = [
        f"Read as {objects} by {counted(len(criteria), 'criterion', 'criteria')} {sampled(criteria)}",
        *[f"less being better on {len(columns['minimize'])}"] * bool(columns["minimize"]),
        f"ID {columns['id'][0]}",
        *[f"{counted(left_out, 'row')} excluded"] * bool(left_out),
    ]
    return f"{', '.join(parts)}{unused_in(tables[:1])}."


def read_criteria(
    options: CriteriaSource, by: str | None = None, examples: Collection[str] = (), for_a_model: bool = False
) -> Ingested:
    """The table `input`, with a row for each object: id, group, label, quartile, file, row, then the criteria.

    An empty `by` groups by year where objects recur yearly, and None never groups. `examples` are columns of grades.
    `for_a_model`, the criteria keep the options' spelling, and no row can shape the strata.
    """
    tables, facts = open_tables(options.file, options), Facts()
    for table in tables:
        spread_indicators(table)
    first = tables[0]
    if (key := find_id(first, options.id)) is None:
        if len(tables) > 1:
            raise InputError(f"{first.source} has no column that identifies its rows. Name one with --id.")
        _check_no_pair_identifies(first, by or "", for_a_model)
        facts.notes.append("No column identifies the rows, so their row numbers are the IDs. --id names a column.")
    if key and (twin := re.sub(r" \(1\)$", " (2)", key)) != key and twin in first.columns and not options.criteria:
        raise InputError(
            f"{first.source} has the column {key[:-4]!r} twice, as two tables side by side do. Stack them."
        )
    group: slice | np.ndarray = slice(None)
    if by and first.can_find(by):
        first.assign([first.find(by)], "group", "named by --by")
    if by == "" and (by := _period_that_separates(tables, options, key)):
        first.assign([by], "group", "objects recur once in each")
        facts.notes.append(f"Objects recur once in each {by!r}, so each is stratified on its own.")
    if by and first.can_find(by) and not options.criteria:
        codes = pd.factorize(first.text(first.find(by)), use_na_sentinel=False)[0]
        group = codes == np.bincount(codes).argmax()
    graded = [next((each for each in tables if each.has(name)), first).find(name) for name in examples]
    first.assign([name for name in graded if name in first.columns], "examples", "named by --examples")
    for role, name in _descriptions(first, key).items():
        if not (first.is_numeric(name) and role == "label") and name not in map(first.find, options.criteria):
            first.assign([name], role, "shown beside the results")

    minimize = list(getattr(options, "minimize", []))
    weighted = [name for key in ("weights", "min_weight", "max_weight") for name in getattr(options, key, {})]
    criteria = choose_criteria(first, options.criteria, options.criteria if for_a_model else minimize, weighted, group)
    criteria = options.criteria if for_a_model else criteria
    if both := set(graded) & set(map(first.find, criteria)):
        raise InputError(f"examples: {listed(both)} is also a criterion, so it would only predict itself. Drop one.")
    less_is_better = {
        first.find(n) for n in [*minimize, *(first.export.minimize if first.export else ())] if first.has(n)
    }

    frames = []
    for table, label in zip(tables, source_labels(tables), strict=True):
        columns = origins(table, _ids(table, options, key)) | _described(table, key)
        if by:
            by_file = name_key(by) == SOURCE_COLUMN and not table.has(by)
            columns["group"] = label if by_file else table.categories(table.find(by))
        values = table.many_numbers(found := [table.find(name) for name in criteria])
        if not (table.export and table.export.objects):
            table.for_each(partial(check_sentinels, table, options=options), found)
        if not for_a_model and (reasons := _exclusions(table, columns, values, options)).notna().any():
            columns[EXCLUDED] = reasons
        columns |= dict(zip(map(stored_name, criteria), values, strict=True))
        for name in graded:  # files that are stacked need not all have it
            blank = pd.Series(None, range(len(table)), "str")
            columns[stored_name(name)] = table.categories(table.find(name), None) if table.has(name) else blank
        add_ruled_columns(columns, table, options, list(options.ruled_columns), "input", facts)
        frames.append(pd.DataFrame(columns, copy=False))
    frame = stacked(frames)
    check_all_found(frame, options)

    if len(tables) > 1 or first.export:
        same = ["id", *["group"] * bool(by), *map(stored_name, criteria)]
        frame = _each_once(frame, same, bool(first.export), facts)
    facts.columns = {"id": [key or "row"], "criteria": criteria, "by": [by] if by else [], "examples": graded}
    facts.columns["minimize"] = [name for name in criteria if first.find(name) in less_is_better]
    facts.reading = _in_one_line(frame, tables, facts.columns)
    facts.record(tables, "criteria")
    return Ingested(facts, {"input": frame}, opened=[first])
