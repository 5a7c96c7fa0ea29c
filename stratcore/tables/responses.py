"""Reads a response table, whatever its shape, as a row for each case."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stratcore.compute import Ints
from stratcore.errors import InputError, listed, name_key
from stratcore.tables.ids import loosely, overlap
from stratcore.tables.long_tables import from_long, from_spells, names_an_axis
from stratcore.tables.options import TreeSource
from stratcore.tables.roles import id_candidates, named_as_id, typed_column
from stratcore.tables.table import Table

_WIDE_IDS = 0.8  # with this share of IDs distinct, a repeat is a slip and not a layout
_MOST_LONG_COLUMNS = 8  # more are species


@dataclass
class ResponseTable:
    frame: pd.DataFrame
    """Indexed by ID."""
    rows: Ints
    used: list[str]
    """The file's columns that the response took."""
    layout: str


def declared_column(table: Table, name: str, options: TreeSource) -> pd.Series:
    """A column as numbers or categories, as the options or else its cells say."""
    key = name_key(name)
    for wanted, levels in options.ordered.items():
        if name_key(wanted) == key:
            cells = table.text(name)
            cells = cells.where(cells.isin(levels), table.categories(name, None))
            if (unknown := np.flatnonzero(cells.notna() & ~cells.isin(levels))).size:
                raise table.error(name, unknown, f"is not among {listed(levels, 20)}. Add it to --ordered.")
            return cells.astype(pd.CategoricalDtype(list(dict.fromkeys(levels)), ordered=True))
    if key in map(name_key, options.categorical):
        return table.categories(name, None)
    return typed_column(table, name)


def _chosen_columns(table: Table, wanted: list[str]) -> list[str]:
    names, chosen = table.names, []
    for item in wanted:
        first, colon, last = item.partition(":")
        if colon and not table.has(item):
            a, b = names.index(table.find(first)), names.index(table.find(last))
            chosen += names[a : b + 1] if a <= b else names[b : a + 1][::-1]
        else:
            chosen.append(table.find(item))
    return list(dict.fromkeys(chosen))


def _state_run(table: Table, names: list[str]) -> list[str]:
    """The longest run of neighbouring columns that draw on one set of states."""
    runs: list[list[str]] = []
    states: set[str] = set()
    for name in names:
        own = set(table.categories(name, None).dropna().unique())
        if not runs or (own and 2 * len(own & states) < min(len(own), len(states))):
            runs.append([])
            states = set()
        runs[-1].append(name)
        states |= own
    return max(runs, key=len)


def _orientation(table: Table, options: TreeSource, key: str | None, ids: pd.Index) -> tuple[str, bool]:
    """The column of row labels, and whether the cases are the columns. The predictors' IDs decide."""
    known = loosely(ids.dropna())
    named = [table.find(name) for name in (options.id or key,) if name and table.has(name)]
    candidates = named or list(dict.fromkeys([*id_candidates(table), *table.names[:3]]))
    in_rows = {name: overlap(pd.Index(table.text(name)), known) for name in candidates}
    best = max(in_rows, key=lambda name: in_rows[name])
    in_columns = overlap(pd.Index([name for name in table.names if name != best], dtype="str"), known)
    if options.layout == "auto" and in_columns == in_rows[best] > 0 and not named:
        _refuse_square(table, best)
        raise InputError(
            f"{table.source} has the cases' IDs on both its rows and its columns. "
            "Add --layout wide or --layout transposed."
        )
    if options.layout == "transposed" or (options.layout == "auto" and in_columns > in_rows[best]):
        return candidates[0], True
    return best if in_rows[best] else candidates[0], False


def _refuse_square(table: Table, key: str) -> None:
    ids = table.text(key)
    if (
        len(table.names) == len(table) + 1
        and ids.is_unique
        and set(loosely(pd.Index(ids))) <= set(loosely(pd.Index(table.names)))
    ):
        first = table.numbers(next(name for name in table.names if name != key))
        across = [table.numbers(name)[0] for name in table.names if name != key]
        if np.allclose(first, across, rtol=1e-2, equal_nan=True) or np.isnan(across[1:]).all():
            raise InputError(
                f"{table.source} is a square matrix of dissimilarities, not a table of cases. Give it as --distances."
            )


def _from_mothur(table: Table) -> list[str]:
    """The bookkeeping columns of a .shared file."""
    if [name_key(name) for name in table.names[:2]] != ["label", "group"] or not name_key(table.names[2]).startswith(
        "num"
    ):
        return []
    if (labels := table.text(table.names[0]).unique()).size > 1:
        raise InputError(f"{table.source} holds OTUs at the cut-offs {listed(labels)}. Keep the rows of one.")
    return [table.names[0], table.names[2]]


def _measured(table: Table, names: list[str], options: TreeSource) -> list[str]:
    """Leave out text, such as a taxonomy, and a column of row totals."""
    text = [name for name in names if not table.is_numeric(name) and table.columns[name].null_count < len(table)]
    text = [name for name in text if table.categories(name, None).notna().any()]
    names = [name for name in names if name not in text]
    if text:
        table.notes.append(f"{table.source}: {listed(text)} left out of the response for not being numbers.")
    for name in names:
        if re.fullmatch("(row|grand)?(totals?|sums?)", name_key(name)):
            table.notes.append(f"{table.source}: {name!r} left out of the response as a total. --columns can name it.")
            return [other for other in names if other != name]
    return names


def _row_layout(table: Table, labels: pd.Series, names: list[str], kind: str) -> str:
    """Repeated IDs mean a long table, unless it could as well be a narrow one with a fault."""
    if labels.nunique() >= _WIDE_IDS * len(labels) or kind == "mixed":
        return "wide"
    if kind == "states":
        return "spells" if len(names) > 2 else "long"
    telling = any(not table.is_numeric(name) or names_an_axis(name) for name in names)
    return "long" if telling and len(names) <= _MOST_LONG_COLUMNS else "wide"


def read_response(
    table: Table, options: TreeSource, predictors: Table, key: str | None, ids: pd.Index
) -> ResponseTable:
    """`key` and `ids` are the predictors' ID column and IDs."""
    kind, shared = options.measure.reads.replace("numbers", "abundances"), predictors.source == table.source
    bookkeeping = _from_mothur(table) if len(table.names) > 3 else []
    label, transposed = (table.names[1], False) if bookkeeping else _orientation(table, options, key, ids)
    labels = table.text(label)
    others = [name for name in table.names if name not in (label, *bookkeeping)]
    names = _chosen_columns(table, options.columns) or others
    if not options.columns and not transposed:
        other_roles = [*options.use, *options.ignore, *options.permanova, options.weight, options.block]
        taken = set(map(name_key, other_roles if shared else predictors.names))
        left_out = [name for name in names if name_key(name) in taken or table.is_unnamed(name) or named_as_id(name)]
        names = [name for name in names if name not in left_out]
        if left_out and not shared:
            table.notes.append(f"{table.source}: {listed(left_out)} left out of the response as IDs or predictors.")

    layout: str = "transposed" if transposed else options.layout
    if layout == "auto":
        layout = _row_layout(table, labels, names, kind)
    table.reading["layout"] = layout
    if layout in ("long", "spells"):
        frame, rows = from_spells(table, label, names) if layout == "spells" else from_long(table, label, names, kind)
        frame = frame.fillna(0) if options.blanks == "zero" and kind != "states" else frame
        return ResponseTable(frame, rows, names, layout)

    if not options.columns:
        if shared and kind == "states":
            names = _state_run(table, names)
            span = f"from {names[0]!r} to {names[-1]!r}"
            table.notes.append(f"The sequences were taken to run {span}. --columns FIRST:LAST sets them.")
        elif shared and not options.use:
            raise InputError(
                f"{table.source} holds both response and predictors. Name the response with --columns FIRST:LAST."
            )
        elif kind in ("abundances", "series"):
            names = _measured(table, names, options)
    if not names:
        raise InputError(f"{table.source} has no columns to measure by {options.metric}. Check --metric and --columns.")
    if kind in ("abundances", "series"):
        _refuse_square(table, label)
        values = np.column_stack(table.many_numbers(names))
        frame = pd.DataFrame(values, columns=names)
        frame = frame.fillna(0) if options.blanks == "zero" else frame
    else:
        typed = table.categories if kind == "states" else lambda name: declared_column(table, name, options)
        frame = pd.DataFrame({name: typed(name) for name in names})
    frame = frame.set_axis(pd.Index(labels))
    if transposed:
        if (bad := np.flatnonzero(labels.duplicated() | labels.isna())).size:
            raise table.error(label, bad, "is a repeated or missing name. Give each row its own.")
        return ResponseTable(frame.T, np.full(len(names), table.reading.get("header_row", 0)), names, layout)
    return ResponseTable(frame, table.rows, names, layout)
