"""Turns a row for each value, or for each record of a species, into a row for each case."""

import re

import numpy as np
import pandas as pd
from scipy import sparse

from stratcore.compute import Floats, Ints
from stratcore.dates import mostly_dates
from stratcore.dissimilarities.counts import Abundances, Counts, tidy
from stratcore.errors import Choice, InputError, asking, counted, listed, name_key
from stratcore.frames import category_name
from stratcore.tables.cover import amounts, is_coded
from stratcore.tables.exports import matched
from stratcore.tables.limits import MOST_CELLS
from stratcore.tables.options import TreeSource
from stratcore.tables.roles import dates_in, periods
from stratcore.tables.signs import by_name
from stratcore.tables.strays import named_as_no_species
from stratcore.tables.table import Table

TIME = "^(time|t|month|year|wave|period|age|date|day|week|position|step|visit)$"
SPECIES = "^(species|spp?|taxon|taxa|tax|otu|asv|feature|scientific|latin)(id|code|name|key)?$"
STATE = "state|status|activity"
_AMOUNT = "count|abund|cover|mass|density|reads|indiv|quantity|amount|freq|total|catch|cpue|presen"
_AMOUNT += "|^(n|no|num|number|values?|qty)(ind)?$"
Spread = tuple[Abundances, Ints]
"""The wide frame, and each case's first row in the file."""


def named(names: list[str], pattern: str) -> list[str]:
    return [name for name in names if re.search(pattern, name_key(name))]


def complete(table: Table, name: str, values: pd.Series) -> pd.Series:
    if values.isna().any():
        raise table.error(name, np.flatnonzero(values.isna()), "must be filled in, in a long table.")
    return values


def _cases(table: Table, key: str, width: int = 0) -> tuple[Ints, pd.Index, Ints]:
    case, ids = pd.factorize(complete(table, key, table.text(key)))
    if len(ids) * width > MOST_CELLS:
        raise InputError(f"{table.source} spreads to {len(ids):,} by {width:,} cells, and the limit is {MOST_CELLS:,}.")
    return case, ids, table.rows[np.unique(case, return_index=True)[1]]


def _added_up(case: Ints, ids: pd.Index, position: Ints, labels: list[str], values: Floats) -> Abundances:
    matrix = tidy(sparse.coo_array((values, (case, position)), (len(ids), len(labels))))
    return Counts(matrix, ids, pd.Index(labels, dtype="str")).simplest()


def spread(
    table: Table,
    key: str,
    origin: Ints,
    position: Ints,
    labels: list[str],
    values: np.ndarray,
    absent: object,
    clash: str,
    *choices: Choice,
) -> Spread:
    """`origin` is the table row of each value. `clash` is what to say of two values for one cell."""
    case, ids, rows = _cases(table, key, 0 if absent == 0 else len(labels))
    cell = case[origin] * len(labels) + position
    if (repeated := origin[pd.Index(cell).duplicated()]).size:
        raise table.error(key, repeated, clash, *choices)
    if absent == 0:
        return _added_up(case[origin], ids, position, labels, values[origin]), rows
    wide = np.full(len(ids) * len(labels), absent, values.dtype)
    wide[cell] = values[origin]
    return pd.DataFrame(wide.reshape(len(ids), -1), ids, labels), rows


def _times(table: Table, name: str, options: TreeSource) -> tuple[Ints, list[str]]:
    times = complete(table, name, pd.Series(table.numbers(name)) if table.is_numeric(name) else table.text(name))
    if not table.is_numeric(name):
        if mostly_dates(times):
            times = dates_in(table, name, options)
        elif (odd := np.flatnonzero(~times.str.match(r"\d{4}-?(Q\d|W?\d\d)"))).size:
            raise table.error(name, odd, "has no clear order. Write times as numbers, or as dates like 2024-03-01.")
    position, labels = pd.factorize(times, sort=True)
    return position, list(map(category_name, labels))


def _species_among(table: Table, names: list[str]) -> str:
    text = [name for name in names if not (table.is_numeric(name) or named([name], TIME) or is_coded(table, name))]
    return (named(names, SPECIES) or sorted(text, key=lambda name: -table.text(name).nunique()) or names)[0]


def _ways_to_add_up(table: Table, key: str, species: str, others: list[str]) -> list[Choice]:
    """Likeliest first. Where a place was visited in several years, each visit is a sample."""
    numbers = [name for name in others if table.is_numeric(name) or is_coded(table, name)]
    sizes = named(numbers, _AMOUNT)[:1]
    ways = [(f"To add up {name!r}", [species, name]) for name in sizes]
    ways += [("To count the rows", [species])]
    ways += [(f"To add up {name!r}", [species, name]) for name in numbers if len(others) == 1 and not sizes]
    if len(others) == 1 and not (sizes or by_name(others[0], whole=True) or named_as_no_species(others[0])):
        ways.reverse()
    choices = [(f"{words} by {key!r}", {"layout": "records", "columns": columns}) for words, columns in ways]
    times = [name for name in [*periods(table), *named(others, TIME)] if name in others]
    if times and table.text(times[0]).groupby(table.text(key)).nunique().max() > 1:
        words, options = choices[0]
        return [(f"{words} and {times[0]!r}", options | {"id": f"{key}+{times[0]}"}), *choices]
    return choices


def _ask_for_columns(table: Table, key: str, names: list[str], kind: str) -> InputError:
    if not names:
        return InputError(f"{table.source} has no columns beside its IDs. Check --id and --columns.")
    question = f"{table.source} repeats its IDs, as a long table does, but has the columns {listed(names, 10)}."
    if kind == "abundances":
        species = _species_among(table, names)
        return asking(question, *_ways_to_add_up(table, key, species, [n for n in names if n != species]))
    time = (named(names, TIME) or names)[0]
    values = [name for name in names if name != time and (kind == "states" or table.is_numeric(name))]
    values = named(values, f"{STATE}|value") or values
    return asking(
        question,
        *((f"To follow {name!r} by {time!r}", {"layout": "long", "columns": [time, name]}) for name in values[:3]),
    )


def from_long(table: Table, key: str, names: list[str], kind: str, options: TreeSource) -> Spread:
    """`kind` is abundances, series or states. A species with no row is absent; a time with none is a gap."""
    if len(names) != 2:
        raise _ask_for_columns(table, key, names, kind)
    if kind == "abundances":
        across = _species_among(table, names)
        position, found = pd.factorize(complete(table, across, table.text(across)), sort=True)
        labels = list(found)
    else:
        text, numeric = ([name for name in names if table.is_numeric(name) == wanted] for wanted in (False, True))
        across = (named(names, TIME) or (numeric if kind == "states" else text) or names)[0]
        position, labels = _times(table, across, options)
    value = next(name for name in names if name != across)
    table.assign([across], "species" if kind == "abundances" else "time", "a long table's")
    table.assign([value], "value", "a long table's")
    rows, clash = np.arange(len(table)), f"has this {across!r} in an earlier row too."
    if kind == "abundances":
        values, ways = amounts(table, [value], options.cover)[:, 0], _ways_to_add_up(table, key, across, [value])
        values = np.where(np.isnan(values), 0, values) if options.blanks == "zero" else values
        found = spread(table, key, rows, position, labels, values, 0, clash, *ways)
        if not (options.columns or options.layout == "long" or named([value], _AMOUNT) or "cover" in table.reading):
            raise asking(f"{table.source}: it is unclear whether {value!r} is the amount of each {across!r}.", *ways)
        return found
    values = table.categories(value).to_numpy(object) if kind == "states" else table.numbers(value)
    if options.blanks == "zero":
        return spread(table, key, rows, position, labels, np.nan_to_num(values), 0, f"{clash} Keep one row for each.")
    return spread(table, key, rows, position, labels, values, np.nan, f"{clash} Keep one row for each.")


def exported_columns(table: Table) -> list[str]:
    """The species, and the first of the export's amounts that is filled in."""
    found = [name for pattern in (table.export.columns if table.export else ()) for name in matched(table, pattern)]
    return [name for name in found if table.columns[name].null_count < len(table)][:2]


def _amount_of_each_record(table: Table, names: list[str], options: TreeSource) -> Floats:
    values = amounts(table, names[1:], options.cover)[:, 0] if len(names) > 1 else np.ones(len(table))
    column, mark = table.export.absent if table.export else ("", "")
    for name in matched(table, column):
        table.assign([name], "presence", f"{mark} counts as 0")
        values = np.where(table.text(name).str.lower() == mark, 0, values)
    if options.blanks == "zero":
        return np.nan_to_num(values)
    if (blank := np.flatnonzero(np.isnan(values) & table.text(names[0]).notna())).size:
        choices = ("To count the rows instead", {"columns": names[:1]}), ("To count it as none", {"blanks": "zero"})
        raise table.error(names[1], blank, "gives no amount.", *choices)
    return values


def from_records(table: Table, key: str, names: list[str], options: TreeSource) -> Spread:
    """Counts the rows of each case and species, or adds up their amounts."""
    if not 1 <= len(names) <= 2:
        raise _ask_for_columns(table, key, names, "abundances")
    names = sorted(names, key=_species_among(table, names).__ne__)
    table.assign(names[:1], "species", "its rows are added up" if names[1:] else "its rows are counted")
    table.assign(names[1:], "value", "added up")
    species = table.text(names[0])
    position, labels = pd.factorize(
        species.mask(species.isin(["NA", *table.na]) & (species.str.len().max() > 2)), sort=True
    )
    case, ids, rows = _cases(table, key)
    if not (known := position >= 0).all():
        table.notes.append(f"{table.source}: {counted(int((~known).sum()), 'row')} with no {names[0]!r} added nothing.")
    values = _amount_of_each_record(table, names, options)[known]
    return _added_up(case[known], ids, position[known], list(labels), values), rows
