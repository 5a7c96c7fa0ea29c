"""Recognises a table as one of the known exports."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from stratcore.errors import InputError, name_key
from stratcore.tables.known_exports import EXPORTS, Export
from stratcore.tables.table import UNUSED, WIDE, Table

_SIGNING = 2 * WIDE  # columns: a signature lies among the first


def matched(table: Table, pattern: str) -> list[str]:
    """The columns that an export's pattern matches."""
    return [name for name, key in table.keys.items() if pattern and re.fullmatch(pattern, key)]


def id_columns(table: Table) -> list[str]:
    return [name for pattern in (table.export.ids if table.export else ()) for name in matched(table, pattern)]


def _indicators(export: Export, keys: list[tuple[str, str]]) -> dict[str, str] | None:
    """Each criterion's column, if the table is that export."""
    if not all(any(re.fullmatch(pattern, key) for _, key in keys) for pattern in export.signature):
        return None
    found = {}
    for criterion, pattern in export.criteria.items():
        if len(names := [name for name, key in keys if re.fullmatch(pattern, key)]) == 1:
            found[criterion] = names[0]
        elif criterion not in export.optional:
            return None
    return found


def _without_years(table: Table) -> dict[str, str]:
    """So that Total Docs. finds Total Docs. (2021), and next year's too."""
    keys = pd.Series({name: re.sub(r"(19|20)\d\d", "", key) for name, key in table.keys.items()})
    lasting = keys[~keys.duplicated(keep=False) & (keys != "") & (keys != pd.Series(table.keys))]
    return dict(zip(lasting, lasting.index, strict=True))


def recognize(table: Table) -> None:
    """Let the lasting names of an export's indicators find this year's columns."""
    keys = list(table.keys.items())[:_SIGNING]
    for export in EXPORTS:
        if (found := _indicators(export, keys)) is not None:
            table.export, table.reading["export"] = export, export.name
            table.aliases = _without_years(table) | {name_key(lasting): name for lasting, name in found.items()}
            return


def set_aside_ignored(table: Table) -> None:
    for pattern, reason in table.export.ignored.items() if table.export else ():
        table.assign(matched(table, pattern), UNUSED, reason)


def year_in(header: str) -> str:
    """Of a column such as 2019, "2019 [YR2019]" or, once spread, "Population 2019"."""
    found = re.search(r"(?:^| )([12]\d{3})(?: \[YR\d{4}\])?$", header)
    return found[1] if found else ""


def spread_indicators(table: Table) -> None:
    """From a row for each object and indicator, to a row for each object and a column for each indicator and year."""
    naming = matched(table, table.export.indicators_in) if table.export else []
    if not naming or not (years := [name for name in table.names if year_in(name)]):
        return
    key = id_columns(table)[0]
    table.keep_rows(np.flatnonzero(table.text(key).notna()))  # the lines that credit the source have no ID
    (objects, ids), (indicators, names) = (pd.factorize(table.text(name).fillna("")) for name in (key, naming[0]))
    if len(names) == 1:
        return
    if len(names) > WIDE:
        raise InputError(
            f"{table.source} has {len(names):,} indicators. Download only those that you want to score on."
        )
    if (twice := np.flatnonzero(pd.Index(indicators * len(ids) + objects).duplicated())).size:
        raise table.error(key, twice, "has this indicator in an earlier row too. Keep one.")
    at = np.full((len(names), len(ids)), -1)
    at[indicators, objects] = np.arange(len(table))
    spread = {
        f"{name} {year_in(year)}": table.columns[year].take(pa.array(rows, mask=rows < 0))
        for name, rows in zip(names, at, strict=True)
        for year in years
    }
    kept = {name: table.columns[name] for name in [key, *matched(table, table.export.label if table.export else "")]}
    table.set_columns(list(kept), list(kept.values()))
    table.keep_rows(np.unique(objects, return_index=True)[1])
    table.set_columns([*table.headers, *spread], [*table.cells, *spread.values()])
