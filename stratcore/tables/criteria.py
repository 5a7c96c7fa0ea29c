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
from stratcore.tables.conditions import checkable, columns_in, unmet
from stratcore.tables.exports import id_columns, matched, spread_indicators
from stratcore.tables.ingested import (
    EXCLUDED,
    ISSNS,
    Facts,
    Ingested,
    add_ruled_columns,
    origins,
    sampled,
    stacked,
    stored_name,
    unused_in,
)
from stratcore.tables.issns import listed_issns
from stratcore.tables.lookups import Objects, join_all
from stratcore.tables.merits import choose_criteria
from stratcore.tables.options import CriteriaSource, ReadOptions
from stratcore.tables.reading import SOURCE_COLUMN, no_options_for, open_tables, source_labels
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


def describing_columns(table: Table, key: str | None) -> dict[str, str]:
    """The columns of the title and the official quartile, to show beside the results."""
    titles = matched(table, table.export.label if table.export else ".*(title|name)")
    found = {"label": titles[0]} if titles and titles[0] != key else {}
    for name in table.names[:WIDE]:
        first = {str(cell) for cell in table.columns[name].slice(0, 20).drop_null().to_pylist()}
        if "quartile" in name_key(name) or (table.export and first and first <= {*_QUARTILES, "-"}):
            return found | {"quartile": name}
    return found


def descriptions(table: Table, key: str | None) -> dict[str, pd.Series]:
    columns, issns = describing_columns(table, key), listed_issns(table)
    found = {} if issns is None else {ISSNS: issns}
    if "label" in columns:
        found["label"] = titles = table.text(columns["label"])
        if table.export:
            escaped = titles.str.contains("&", regex=False)
            found["label"] = titles.mask(escaped, titles[escaped].map(html.unescape))
    if "quartile" in columns:
        found["quartile"] = table.categories(columns["quartile"], None)
    return found


def _period_that_separates(tables: list[Table], ids: list[pd.Series], gone: list[pd.Series]) -> str:
    """Where objects recur, but once a period. A few that occur twice in one are left for validation to name."""
    for name in periods(tables[0]):
        parts = zip(tables, ids, gone, strict=True)
        keys = pd.concat([pd.DataFrame({"id": own, "at": t.text(t.find(name))})[why.isna()] for t, own, why in parts])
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
    table: Table, columns: dict[str, pd.Series], values: list[Floats], options: CriteriaSource, gone: pd.Series
) -> pd.Series:
    names = [columns[key] for key in ("id", "label") if key in columns]
    by_user, by_export = excluded(table, names, values, options, gone.notna().to_numpy())
    reasons = pd.array(["excluded by the job", "a group of the other rows"], "str")
    return pd.Series(reasons.take(np.select([by_user, by_export], [0, 1], -1), allow_fill=True)).fillna(gone)


def join_onto(
    tables: list[Table], ids: list[pd.Series], key: str, joined: list[list[Table]], wanted: list[str], on: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Add the `wanted` columns to the tables. Returns the rows that did not match cleanly, and notes."""
    label = describing_columns(tables[0], key).get("label", "")
    labels = [table.text(table.find(label)) if label else pd.Series(None, range(len(table)), "str") for table in tables]
    objects = Objects(tables, pd.concat(ids, ignore_index=True), pd.concat(labels, ignore_index=True), key, label)
    return join_all(objects, joined, wanted, on)


def _join(
    tables: list[Table], ids: list[pd.Series], key: str, options: CriteriaSource, roles: list[str], into: Ingested
) -> None:
    wanted = [*options.criteria, *columns_in(options.where), *options.ruled_columns, *filter(None, roles)]
    with no_options_for("join"):
        joined = [open_tables(each, ReadOptions(na=options.na)) for each in options.join]
        into.tables["unjoined"], notes = join_onto(tables, ids, key, joined, wanted, options.join_on)
    into.facts.notes += notes
    into.facts.record([table for own in joined for table in own], "join")


def _each_once(frame: pd.DataFrame, same: list[str], exported: bool, facts: Facts) -> pd.DataFrame:
    """Exports list a journal once in each of its subject areas. It keeps the best of its quartiles."""
    kept_first = frame.sort_values(EXCLUDED, na_position="first", kind="stable") if EXCLUDED in frame else frame
    repeated = kept_first.duplicated(same).sort_index() & frame["id"].notna()
    if not exported:
        repeated &= ~kept_first.duplicated([*same, "file"]).sort_index()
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
    kept = frame[frame[EXCLUDED].isna()] if EXCLUDED in frame else frame
    left_out, count = len(frame) - len(kept), kept["id"].nunique() if columns["by"] else len(kept)
    objects = counted(count, *(export and export.objects) or ("object", ""))
    if columns["by"]:
        objects += f" ({counted(len(kept), 'row')})" * (count < len(kept))
        objects += f" in {counted(kept['group'].nunique(), 'group')} of {columns['by'][0]}"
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
    in_pillars = [name for own in getattr(options, "pillars", {}).values() for name in own]
    options, size = (
        options.model_copy(update={"criteria": options.criteria or in_pillars}),
        getattr(options, "share_of", ""),
    )
    tables, facts = open_tables(options.file, options), (ingested := Ingested()).facts
    for table in tables:
        spread_indicators(table)
    first = tables[0]
    if (key := find_id(first, options.id)) is None:
        if len(tables) > 1:
            raise InputError(f"{first.source} has no column that identifies its rows. Name one with --id.")
        for rule in (rule for rule in ("margin", "overrides") if getattr(options, rule, None)):
            raise InputError(
                f"{rule}: no column of {first.source} identifies its rows from year to year. Name one with --id."
            )
        _check_no_pair_identifies(first, by or "", for_a_model)
        facts.notes.append("No column identifies the rows, so their row numbers are the IDs. --id names a column.")
    if key and (twin := re.sub(r" \(1\)$", " (2)", key)) != key and twin in first.columns and not options.criteria:
        raise InputError(
            f"{first.source} has the column {key[:-4]!r} twice, as two tables side by side do. Stack them."
        )
    ids = [_ids(table, options, key) for table in tables]
    if options.join:
        grouping = [by] if by and name_key(by) != SOURCE_COLUMN else []
        _join(tables, ids, key or "", options, [*examples, size, *grouping], ingested)
    conditions = checkable(options.where, first) if for_a_model else options.where
    gone, notes = unmet(conditions, tables, are_new=for_a_model)
    facts.notes += notes + [f"No column shows whether {text}." for text in options.where if text not in conditions]
    group: slice | np.ndarray = slice(None)
    if by and first.can_find(by):
        first.assign([first.find(by)], "group", "named by --by")
    if by == "" and key and (by := _period_that_separates(tables, ids, gone)):
        first.assign([by], "group", "objects recur once in each")
        facts.notes.append(f"Objects recur once in each {by!r}, so each is stratified on its own.")
    if by and first.can_find(by) and not options.criteria:
        codes = pd.factorize(first.text(first.find(by)), use_na_sentinel=False)[0]
        group = codes == np.bincount(codes).argmax()
    graded = [next((each for each in tables if each.has(name)), first).find(name) for name in examples]
    first.assign([name for name in graded if name in first.columns], "examples", "named by --examples")
    for role, name in describing_columns(first, key).items():
        if not (first.is_numeric(name) and role == "label") and name not in map(first.find, options.criteria):
            first.assign([name], role, "shown beside the results")

    if size and not first.export:
        first.assign([first.find(size)], "size", "named by --share-of")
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
    for table, label, own_ids, reasons in zip(tables, source_labels(tables), ids, gone, strict=True):
        columns = origins(table, own_ids) | descriptions(table, key)
        if by:
            by_file = name_key(by) == SOURCE_COLUMN and not table.has(by)
            columns["group"] = label if by_file else table.categories(table.find(by))
        values = table.many_numbers(found := [table.find(name) for name in criteria])
        if not (table.export and table.export.objects):
            table.for_each(partial(check_sentinels, table, options=options), found)
        if (reasons := reasons if for_a_model else _exclusions(table, columns, values, options, reasons)).notna().any():
            columns[EXCLUDED] = reasons
        columns |= dict(zip(map(stored_name, criteria), values, strict=True))
        if size:
            columns[stored_name(size)] = table.numbers(table.find(size))
        for name in graded:  # files that are stacked need not all have it
            blank = pd.Series(None, range(len(table)), "str")
            columns[stored_name(name)] = table.categories(table.find(name), None) if table.has(name) else blank
        add_ruled_columns(columns, table, options, list(options.ruled_columns), "input", facts)
        frames.append(pd.DataFrame(columns, copy=False))
    frame = stacked(frames)
    check_all_found(frame, options)

    if len(tables) > 1 or first.export:
        same = ["id", *["group"] * bool(by), *map(stored_name, [*criteria, *filter(None, [size])])]
        frame = _each_once(frame, same, bool(first.export), facts)
    facts.columns = {"id": [key or "row"], "criteria": criteria, "by": [by] if by else [], "examples": graded}
    facts.columns |= {"size": [size]} if size else {}
    facts.columns["minimize"] = [name for name in criteria if first.find(name) in less_is_better]
    facts.reading = _in_one_line(frame, tables, facts.columns)
    facts.record(tables, "criteria")
    facts.inputs.sort(key=lambda entry: entry["role"] != "criteria")
    ingested.tables["input"], ingested.opened = frame, [first]
    return ingested
