"""Finds the columns by which a response and its predictors name the same cases."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa

from stratcore.errors import AmbiguousError, InputError, listed, name_key
from stratcore.options import Location
from stratcore.tables.exports import id_columns
from stratcore.tables.ids import loosely, overlap
from stratcore.tables.options import TreeSource
from stratcore.tables.roles import id_candidates
from stratcore.tables.signs import is_row_number
from stratcore.tables.table import WIDE, Table, parts_of

_NEARLY_AS_GOOD = 0.5  # of the best overlap
_MOST_SHARED = 6  # columns, among which an ID of several is sought


@dataclass(frozen=True)
class _Pair:
    """A column of the predictors, and one of the response, or None for its header."""

    key: str
    label: str | None
    overlap: float
    row_numbers: int
    """How many of the two only count their file's rows."""

    @property
    def same_name(self) -> bool:
        return self.label is not None and name_key(self.label) == name_key(self.key)


def _labels(table: Table) -> list[str]:
    first = [name for name in table.names[1:3] if not table.is_numeric(name) or table.text(name).is_unique]
    return list(dict.fromkeys([*id_columns(table), *id_candidates(table)[:4], table.names[0], *first]))


def _joined(table: Table, response: Table, pair: _Pair) -> np.ndarray:
    """The predictors' row for each of the response's."""
    keys = loosely(pd.Index(table.text(pair.key)))
    rows = pd.Series(np.arange(len(keys)), keys)[~keys.duplicated()]
    return rows.reindex(loosely(pd.Index(response.text(pair.label or "")))).to_numpy()


def _check_no_rival(table: Table, response: Table, best: _Pair, others: list[_Pair]) -> None:
    """Row numbers give way to any real IDs. Two joins that rest on like evidence must agree."""
    for other in others if best.label else []:
        apart = other.key != best.key and other.label != best.label
        if other.label and (best.row_numbers or (apart and not other.row_numbers)):
            ours, theirs = _joined(table, response, best), _joined(table, response, other)
            if other.key != best.key and (np.abs(ours - theirs) > 0).any():
                raise AmbiguousError(
                    f"{response.source} and {table.source} can be joined in two ways, which pair the rows differently.",
                    *((f"To join {pair.label!r} with {pair.key!r}", {"id": pair.key}) for pair in (best, other)),
                )
    names = [[name for name in id_candidates(each) if not each.is_numeric(name)] for each in (response, table)]
    if best.row_numbers == 2 and table.numbers(best.key)[0] != response.numbers(best.label or "")[0]:
        raise InputError(
            f"{response.source} and {table.source} share only row numbers, and one counts from 0 and the other from 1. "
            "Give both a column of IDs."
        )
    if best.row_numbers == 2 and all(names):
        raise AmbiguousError(
            f"{response.source} and {table.source} share only their row numbers: {names[0][0]!r} and {names[1][0]!r} "
            "have no value in common. Write the IDs the same way in both.",
            ("If the rows are in the same order", {"id": best.key}),
        )


def _several_columns(table: Table, shared: list[str]) -> str | None:
    """The fewest columns of both tables that together tell the predictors' rows apart."""
    cells = pd.DataFrame({name: table.text(name) for name in shared[:_MOST_SHARED]})
    sets = (list(own) for size in range(2, len(cells.columns) + 1) for own in combinations(cells.columns, size))
    return next((table.find("+".join(own)) for own in sets if not cells.duplicated(own).any()), None)


def _best_pair(table: Table, response: Table) -> str | None:
    shared = [name for name in table.names[:WIDE] if not table.is_unnamed(name) and response.has(name)]
    unique = [name for name in shared if table.text(name).is_unique]
    keys = list(dict.fromkeys([*id_candidates(table), table.names[0], *unique]))
    labels = dict.fromkeys([*_labels(response), *(response.find(name) for name in shared if name in keys)])
    known: dict[str | None, pd.Index] = {None: loosely(pd.Index(response.names, dtype="str"))}
    known |= {name: loosely(pd.Index(response.text(name).dropna().unique())) for name in labels}
    counters = {name: is_row_number(response, name) for name in labels}
    pairs = [
        _Pair(key, label, overlap(cells, own), counts + counters.get(label or "", False))
        for key, cells, counts in ((key, pd.Index(table.text(key)), is_row_number(table, key)) for key in keys)
        for label, own in known.items()
    ]
    telling = {key for key in keys if table.text(key).nunique() > len(table) / 2}
    if not any(pair.overlap and pair.key in telling and pair.row_numbers < 2 for pair in pairs) and (
        several := _several_columns(table, [name for name in shared if not is_row_number(table, name)])
    ):
        return several
    pairs = [pair for pair in pairs if pair.overlap]
    pairs = [pair for pair in pairs if pair.key in telling] or pairs
    named = [pair for pair in pairs if not pair.row_numbers and (pair.same_name or not table.is_numeric(pair.key))]
    top = max((pair.overlap for pair in pairs), default=0)
    good = [pair for pair in pairs if pair.overlap >= _NEARLY_AS_GOOD * top or pair in named]
    if not good:
        return None
    best, *others = sorted(good, key=lambda pair: (pair.row_numbers, not pair.same_name, -round(pair.overlap, 1)))
    _check_no_rival(table, response, best, [pair for pair in others if pair.overlap >= _NEARLY_AS_GOOD * best.overlap])
    return best.key


def predictor_key(table: Table, named: str, response: Table | None = None, ids: pd.Series | None = None) -> str:
    """The predictors' ID column: the one that holds the response's labels, or a matrix's `ids`."""
    key = None
    if named and response and not table.can_find(named) and response.has(named):
        ids = response.text(response.find(named))
    elif named:
        key = table.find(named)
    elif response and response is not table:
        key = _best_pair(table, response)
    if key is None:
        keys = list(dict.fromkeys([*id_columns(table), *id_candidates(table), table.names[0]]))
        keys.sort(key=lambda name: is_row_number(table, name))
        known = loosely(pd.Index([] if ids is None else ids.dropna(), dtype="str"))
        key = (
            max(keys, key=lambda name: round(overlap(pd.Index(table.text(name)), known), 1)) if len(known) else keys[0]
        )
    guessed = not named and table.is_numeric(key) and key not in id_candidates(table)
    if (
        guessed
        and response not in (None, table)
        and not (response and response.has(key))
        and not table.text(key).is_unique
    ):
        raise InputError(
            f"{table.source} has no column that identifies its rows, and tables are never joined by position. "
            "Give each table a column of IDs, or name it with --id."
        )
    matched = "matches the response's IDs" if ids is not None or response not in (None, table) else "tells rows apart"
    table.assign([key], "ID", "named by --id" if named else matched)
    return key


def repeat_for_samples(table: Table, responses: list[Table], named: str) -> str:
    """Where predictors describe plots and `named` adds a year, give each sample its plot's row. Returns the plot."""
    own = [part for part in parts_of(named) if table.has(part)]
    added = [part for part in parts_of(named) if part not in own]
    if table.has(named) or not (own and added):
        return ""
    plot = table.find("+".join(own))
    samples = pd.concat([pd.DataFrame({n: t.text(t.find(n)) for n in [plot, *added]}) for t in responses])
    samples, plots = samples.dropna().drop_duplicates(), table.text(plot)
    if (twice := np.flatnonzero(plots.duplicated())).size:
        raise table.error(plot, twice, f"is in an earlier row too. Keep one, or add the columns {listed(added)}.")
    if not (found := (rows := pd.Index(plots).get_indexer(samples[plot])) >= 0).any():
        raise InputError(f"{table.source} has none of the response's {plot!r}. Write them the same way in both.")
    table.keep_rows(rows[found])
    cells = [pa.chunked_array([pa.array(samples[name][found], pa.string())]) for name in added]
    table.set_columns([*table.headers, *added], [*table.cells, *cells])
    return plot


def refuse_square(table: Table, key: str, location: Location) -> None:
    if len(table.names) != len(table) + 1:
        return
    ids, others = table.text(key), [name for name in table.names if name != key]
    if ids.is_unique and set(loosely(pd.Index(ids))) <= set(loosely(pd.Index(table.names))):
        across = [table.numbers(name)[0] for name in others]
        if np.allclose(table.numbers(others[0]), across, rtol=1e-2, equal_nan=True) or np.isnan(across[1:]).all():
            raise AmbiguousError(
                f"{table.source} is a square matrix of dissimilarities, not a table of cases.",
                ("To use it as it is", {"response": "", "distances": location}),
            )


def orientation(table: Table, options: TreeSource, key: str | None, ids: pd.Index, layout: str) -> tuple[str, bool]:
    """The column of row labels, and whether the cases are the columns. The predictors' IDs decide."""
    known = loosely(ids.dropna())
    named = [table.find(name) for name in (options.id, key) if name and table.can_find(name)][:1]
    settled = named and not (is_row_number(table, named[0]) or table.is_unnamed(named[0]))
    candidates = named if settled else list(dict.fromkeys([*named, *_labels(table)]))
    in_rows = {name: overlap(pd.Index(table.text(name)), known) for name in candidates}
    best = max(in_rows, key=lambda name: (round(in_rows[name], 1), name in named, not is_row_number(table, name)))
    in_columns = overlap(pd.Index([name for name in table.names if name != best], dtype="str"), known)
    if layout == "auto" and in_columns == in_rows[best] > 0 and not named:
        refuse_square(table, best, options.response)
        raise AmbiguousError(
            f"{table.source} has the cases' IDs on both its rows and its columns.",
            ("If each row is a case", {"layout": "wide"}),
            ("If each column is a case", {"layout": "transposed"}),
        )
    if layout == "transposed" or (layout == "auto" and in_columns > in_rows[best]):
        first = next((name for name in table.names[:2] if not is_row_number(table, name)), table.names[0])
        is_case = loosely(pd.Index([first], dtype="str")).isin(known)[0]
        return candidates[0] if is_case or (table.is_numeric(first) and first != table.names[0]) else first, True
    return best if in_rows[best] else candidates[0], False
