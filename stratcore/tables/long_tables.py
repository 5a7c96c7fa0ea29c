"""Turns a row for each value, or for each spell, into a row for each case."""

import re

import numpy as np
import pandas as pd

from stratcore.compute import Ints
from stratcore.errors import InputError, listed, name_key
from stratcore.tables.limits import MOST_CELLS
from stratcore.tables.table import Table

_MOST_STEPS = 100_000  # more means that the times are dates or seconds, not steps
_TIME = "^(time|t|month|year|wave|period|age|date|day|week|position|step|visit)$"
_SPECIES = "^(species|taxon|taxa|tax|otu|asv|feature)(id|code|name)?$"


def names_an_axis(name: str) -> bool:
    return bool(_named([name], f"{_TIME}|{_SPECIES}"))


def _named(names: list[str], pattern: str) -> list[str]:
    return [name for name in names if re.search(pattern, name_key(name))]


def _complete(table: Table, name: str, values: pd.Series) -> pd.Series:
    if values.isna().any():
        raise table.error(name, np.flatnonzero(values.isna()), "must be filled in, in a long table.")
    return values


def _spread(
    table: Table,
    key: str,
    origin: Ints,
    position: Ints,
    labels: list[str],
    values: np.ndarray,
    absent: object,
    clash: str,
) -> tuple[pd.DataFrame, Ints]:
    """`origin` is the table row of each value. Returns the wide frame and each case's first row."""
    case, ids = pd.factorize(_complete(table, key, table.text(key)))
    if len(ids) * len(labels) > MOST_CELLS:
        raise InputError(
            f"{table.source} spreads to {len(ids):,} by {len(labels):,} cells, and the limit is {MOST_CELLS:,}."
        )
    cell = case[origin] * len(labels) + position
    if (repeated := origin[pd.Index(cell).duplicated()]).size:
        raise table.error(key, repeated, clash)
    wide = np.full(len(ids) * len(labels), absent, values.dtype)
    wide[cell] = values[origin]
    return pd.DataFrame(wide.reshape(len(ids), -1), ids, labels), table.rows[np.unique(case, return_index=True)[1]]


def _times(table: Table, name: str) -> tuple[Ints, list[str]]:
    times = _complete(table, name, pd.Series(table.numbers(name)) if table.is_numeric(name) else table.text(name))
    if not table.is_numeric(name) and (odd := np.flatnonzero(~times.str.match(r"\d{4}-\d\d"))).size:
        raise table.error(name, odd, "has no clear order. Write times as numbers, or as dates like 2024-03-01.")
    position, labels = pd.factorize(times, sort=True)
    return position, [str(label).removesuffix(".0") for label in labels]


def from_long(table: Table, key: str, names: list[str], kind: str) -> tuple[pd.DataFrame, Ints]:
    """`kind` is abundances, series or states. A species with no row is absent; a time with none is a gap."""
    if len(names) != 2:
        raise InputError(
            f"{table.source} repeats its IDs, as a long table does, but has the columns {listed(names, 8)}. Name two "
            "with --columns: the species or time, then the value."
        )
    text = [name for name in names if not table.is_numeric(name)]
    if kind == "abundances":
        across = (text or _named(names, _SPECIES) or names)[0]
        position, found = pd.factorize(_complete(table, across, table.text(across)), sort=True)
        labels = list(found)
    else:
        numeric = [name for name in names if name not in text]
        across = (_named(names, _TIME) or (numeric if kind == "states" else text) or names)[0]
        position, labels = _times(table, across)
    value = next(name for name in names if name != across)
    values = table.categories(value).to_numpy(object) if kind == "states" else table.numbers(value)
    clash = f"has this {across!r} in an earlier row too. Keep one row for each, summing them if they are counts."
    absent = 0 if kind == "abundances" else np.nan
    return _spread(table, key, np.arange(len(table)), position, labels, values, absent, clash)


def from_spells(table: Table, key: str, names: list[str]) -> tuple[pd.DataFrame, Ints]:
    """A spell holds its state from its start to its end, both included."""
    numeric = [name for name in names if table.is_numeric(name)]
    start = _named(names, "start|begin|from|first") or numeric[:1]
    end = _named(names, "end|stop|^to$|last|until") or numeric[1:2]
    others = [name for name in names if name not in start[:1] + end[:1]]
    state = others if len(others) == 1 else _named(others, "state|status|activity")
    if not (start and end and len(state) == 1) or _named(end, "duration|length"):
        raise InputError(
            f"{table.source}: spells need a start, an end and a state. Name them, in that order, with --columns."
        )
    first, last = (_complete(table, name, pd.Series(table.numbers(name))).to_numpy() for name in (start[0], end[0]))
    if (bad := np.flatnonzero(~np.isfinite(first + last) | (last < first) | (first % 1 != 0) | (last % 1 != 0))).size:
        raise table.error(end[0], bad, "must be a whole number, as must the start, and not before the start.")
    if last.max() - first.min() > _MOST_STEPS or (last - first + 1).sum() > MOST_CELLS:
        raise InputError(
            f"{table.source}: the spells span {last.max() - first.min():,.0f} time steps. Use a coarser unit."
        )
    lengths = (last - first + 1).astype(np.int64)
    origin = np.repeat(np.arange(len(table)), lengths)
    position = np.arange(len(origin)) - (np.cumsum(lengths) - lengths - (first - first.min()).astype(np.int64))[origin]
    labels = [str(time) for time in range(int(first.min()), int(last.max()) + 1)]
    clash = "has spells that overlap. A spell includes its end, so start the next one a step later."
    return _spread(table, key, origin, position, labels, table.categories(state[0]).to_numpy(object), np.nan, clash)
