"""Adds other tables' columns to the objects' rows, by ID or by ISSN. No row is ever multiplied."""

import re
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
import pandas as pd

from stratcore.errors import InputError, counted, listed, name_key
from stratcore.frames import folded, side_by_side
from stratcore.tables.exports import id_columns
from stratcore.tables.ids import near_miss
from stratcore.tables.in_memory import as_cells
from stratcore.tables.issns import issn_columns, issns_of
from stratcore.tables.roles import typed_column
from stratcore.tables.table import Table

JOINED = "joined"
"""The role of an added column, and the word before a name that the objects' table has too."""
_PROBLEMS = {
    "unmatched": "Objects that match no row",
    "ambiguous": "Objects that get nothing, as their rows disagree",
    "shared": "Objects that share a row",
    "unused": "Rows that match no object",
}
UNJOINED_COLUMNS = ["problem", "id", "label", "key", "joined_file", "joined_rows"]


@dataclass(frozen=True)
class Objects:
    """The stacked tables that gain the columns."""

    tables: list[Table]
    ids: pd.Series
    labels: pd.Series
    id_column: str
    label_column: str


def _key_columns(objects: Objects, other: Table, named: list[str]) -> tuple[str, str]:
    """Ours and theirs. ISSN stands for every column of them."""
    ours = objects.tables[0]
    issns = bool(issn_columns(ours) and issn_columns(other))
    if named:
        left, _, right = (part.strip() for part in named[0].partition("="))
        if (name_key(left), right) == ("issn", "") and issns:
            return "ISSN", "ISSN"
        return ours.find(left), other.find(right or left)
    key, label = objects.id_column, objects.label_column
    has_id = bool(key) and other.can_find(key) and "issn" not in name_key(key)
    if has_id and (not issns or (key in id_columns(ours) and key != label)):  # two providers' plain "id" may differ
        return key, other.find(key)
    if issns:
        return "ISSN", "ISSN"
    if label and other.has(label):
        return label, other.find(label)
    if key and other.has("id"):
        return key, other.find("id")
    raise InputError(
        f"join: {other.source} shares no ID, ISSN or title with {ours.source}. Name the two columns, as in "
        f"--join-on '{key or ours.names[0]}={other.names[0]}'."
    )


def _keys(tables: list[Table], column: str, by_issn: bool) -> pd.DataFrame:
    """A row for each `key` of each row `at`, counted through all the tables."""
    parts, start = [], 0
    for table in tables:
        if by_issn:
            keys = issns_of(table, issn_columns(table) if column == "ISSN" else [table.find(column)])
        else:
            keys = folded(table.text(table.find(column)).dropna())
        parts.append(pd.DataFrame({"at": keys.index.to_numpy(int) + start, "key": keys.array}))
        start += len(table)
    return pd.concat(parts, ignore_index=True)


def _check_match(ours: pd.DataFrame, theirs: pd.DataFrame, left: str, right: str, source: str) -> None:
    lacking, spare = (pd.Index(a["key"][~a["code"].isin(b["code"])]) for a, b in ((ours, theirs), (theirs, ours)))
    near = near_miss(lacking[lacking.str.fullmatch(r"[\d.]+")], spare[spare.str.fullmatch(r"[\d.]+")])
    if near and "zeros" in near[2]:
        raise InputError(
            f"join: {left!r} has {near[0]!r}, and {right!r} in {source} has {near[1]!r}. They differ by {near[2]}. "
            "Write them the same way in both."
        )
    if len(lacking) == len(ours):
        raise InputError(
            f"join: no row of {source} matches. {left!r} has {listed(lacking, 3) or 'no values'}, "
            f"and its {right!r} has {listed(spare, 3) or 'none'}. Name the two columns with --join-on OURS=THEIRS."
        )


def _add(tables: list[Table], name: str, cells: pd.Series, source: str) -> None:
    ends = np.cumsum([len(table) for table in tables])
    for table, end in zip(tables, ends, strict=True):
        table.set_columns([*table.headers, name], [*table.cells, as_cells(cells.iloc[end - len(table) : end])])
        table.assign([name], JOINED, f"from {source}")


def _join(objects: Objects, others: list[Table], columns: dict[str, str], on: list[str]) -> tuple[pd.DataFrame, str]:
    """Add the `columns`, each under its key. Returns the rows that did not match cleanly, and a note."""
    left, right = _key_columns(objects, others[0], on)
    by_issn, source = "issn" in name_key(left + right), PurePath(others[0].source).name
    ours, theirs = _keys(objects.tables, left, by_issn), _keys(others, right, by_issn)
    ours["code"], theirs["code"] = np.split(pd.factorize(pd.concat([ours["key"], theirs["key"]]))[0], [len(ours)])
    _check_match(ours, theirs, left, right, others[0].source)
    values = pd.concat(
        [pd.DataFrame({n: typed_column(t, t.find(own), lenient=True) for n, own in columns.items()}) for t in others],
        ignore_index=True,
    )
    values = values.astype({name: "str" for name, kind in values.dtypes.items() if kind != np.float64})
    places = pd.DataFrame({"joined_file": [PurePath(each.source).name for each in others]})
    places = places.loc[places.index.repeat(list(map(len, others)))].reset_index(drop=True)
    places["joined_rows"] = np.concatenate([each.rows for each in others]).astype(str)

    # Rows that say the same are no rivals, and two that differ are enough to show a conflict.
    theirs["says"] = values.groupby(list(values), dropna=False).ngroup().to_numpy()[theirs["at"]]
    rivals = theirs.drop_duplicates(["code", "says"]).groupby("code").head(2)
    pairs = ours.merge(rivals, on="code", suffixes=("", "_theirs")).drop_duplicates(["at", "says"])
    in_conflict = pairs.duplicated("at", keep=False)
    matched = pairs[~in_conflict].set_index("at")["at_theirs"]
    taken = values.reindex(matched.reindex(range(len(objects.ids)), fill_value=-1))
    for name in columns:
        _add(objects.tables, name, taken[name], source)

    rows = pd.DataFrame({"id": objects.ids, "label": objects.labels, "joined_file": source})
    rows["key"] = side_by_side(ours.set_index("at")["key"], ", ")
    rows["joined_rows"] = side_by_side(places["joined_rows"][pairs["at_theirs"]].set_axis(pairs["at"]), ", ")
    takers = rows["id"][matched.index].groupby(matched).transform("nunique")
    problems = {
        "ambiguous": rows.index.isin(pairs["at"][in_conflict]),
        "shared": rows.index.isin(takers.index[takers > 1])
        & (by_issn or left in (objects.id_column, objects.label_column)),
        "unmatched": ~rows.index.isin(pairs["at"]),
    }
    found = {problem: rows[own].drop_duplicates("id") for problem, own in problems.items()}
    found["unused"] = places.assign(key=side_by_side(theirs.set_index("at")["key"], ", ")).drop(
        theirs["at"][theirs["code"].isin(ours["code"])]
    )
    told = [f"{words}: {len(found[problem]):,}." for problem, words in _PROBLEMS.items() if len(found[problem])]
    reached = f"{rows['id'][matched.index].nunique():,} of {counted(rows['id'].nunique(), 'object')}"
    note = " ".join([f"{source} gave {listed(columns)} to {reached}, by {left}.", *told])
    return pd.concat([own.assign(problem=problem) for problem, own in found.items()]), note


def join_all(
    objects: Objects, joined: list[list[Table]], wanted: list[str], on: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Add the `wanted` columns that the objects lack, each from the first that has it. Each may be several files."""
    ours, unjoined, notes = objects.tables[0], [], []
    if strays := [pair for pair in on if not any(_names_a_key(pair, others[0]) for others in joined)]:
        raise InputError(f"join_on: no joined table has {listed(strays)}. Write it as OURS=THEIRS, or remove it.")
    for others in joined:
        other, columns = others[0], dict[str, str]()
        for name in wanted:
            own = name if other.has(name) else re.sub(rf"(?i)^{JOINED}\W*", "", name)
            if other.has(own) and not ours.has(name) and name_key(name) not in map(name_key, columns):
                columns[name] = own
        doubled = [name for name in wanted if other.has(name) and ours.has(name) and name not in columns]
        whose = (
            f"{listed(doubled)} is in both tables, and is the objects' own; '{JOINED} {doubled[0]}' is the other."
            if doubled
            else ""
        )
        if not columns:
            raise InputError(
                f"join: no option names a column of {other.source}, so it would have no effect. Name one of "
                f"{listed(other.names, 10)} in --criteria, --examples, --where, --by or --share-of. {whose}".strip()
            )
        rows, note = _join(objects, others, columns, [pair for pair in on if _names_a_key(pair, other)])
        unjoined.append(rows)
        notes.append(f"{note} {whose}".strip())
    return pd.concat(unjoined, ignore_index=True).reindex(columns=UNJOINED_COLUMNS).astype("str"), notes


def _names_a_key(pair: str, other: Table) -> bool:
    theirs = pair.rpartition("=")[2].strip()
    return other.can_find(theirs) or (name_key(theirs) == "issn" and bool(issn_columns(other)))
