"""What a file is likely to be for, and each of its columns in words."""

from itertools import groupby
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from stratcore.dates import mostly_dates
from stratcore.errors import AmbiguousError, InputError, counted
from stratcore.tables.cover import is_coded
from stratcore.tables.joins import refuse_square
from stratcore.tables.layout import QIIME_METADATA
from stratcore.tables.long_tables import SPECIES, named
from stratcore.tables.matrices import is_phylip
from stratcore.tables.options import ReadOptions
from stratcore.tables.reading import parse
from stratcore.tables.roles import less_codes
from stratcore.tables.sheet_pairs import PREDICTORS_NAME, RESPONSE_NAME
from stratcore.tables.signs import named_as_code
from stratcore.tables.sources import fetch, locate
from stratcore.tables.steps import look_like_states
from stratcore.tables.table import WIDE, Table
from stratcore.tables.workbooks import SeveralSheetsError

_SPARSE = 0.15  # of the cells are 0 in most tables of species, and in few of indicators
_SHOWN_ALIKE = 3  # of a long run of columns that were read alike
_LONG_RUN = 12


def _holds_sequences(table: Table) -> bool:
    names = table.names[:WIDE]
    are_spells = named(names, "^(start|begin)") and named(names, "^(end|stop)") and named(names, "state|status|activ")
    return bool(are_spells) or look_like_states(table, table.names[1:])


def _holds_species(table: Table) -> bool:
    if named(table.names[:WIDE], SPECIES) or table.has("clade_name") or len(table.names) > WIDE:
        return True
    columns = {name: table.numbers_if_any(name) for name in table.names[1:]}
    values = np.array([own for own in columns.values() if own is not None])
    sparse = len(values) > 2 and not (values < 0).any() and (values == 0).mean() > _SPARSE
    return bool(sparse) or any(is_coded(table, name) for name, own in columns.items() if own is None)


def likely_use(file: str, options: ReadOptions) -> dict[str, Any]:
    """The options of a job that would read the file: as `file` to stratify it, or as one of a tree's inputs."""
    source = fetch(locate(file)[0])
    source.check_is_no("taxonomy")
    if is_phylip(source) or source.suffix == ".npy":
        return {"distances": file}
    try:
        table = parse(source, options, ragged=True)
        refuse_square(table, table.names[0], file)
    except SeveralSheetsError as several:
        return {"response" if any(PREDICTORS_NAME.search(name.lower()) for name in several.sheets) else "file": file}
    except AmbiguousError as error:
        return {"distances" if "distances" in error.choices[0][1] else "file": file}
    stem = PurePath(source.name).stem.lower()
    if table.counts:
        return {"response": file}
    if table.export:
        return {"file" if table.export.objects else "response": file}
    if _holds_sequences(table):
        return {"response": file, "metric": "om"}
    if table.reading.get("export") == QIIME_METADATA or PREDICTORS_NAME.search(stem):
        return {"predictors": file}
    if RESPONSE_NAME.search(stem) or _holds_species(table):
        across = named(table.names[:1], f"{SPECIES}|^clade") and sum(map(table.is_numeric, table.names[:WIDE])) > 2
        places = named(table.names[:WIDE], "^(site|plot|sample|station|quadrat)") if not across else []
        return {"response": file} | ({"layout": "transposed"} if across else {"id": places[0]} if places else {})
    measured = any(table.is_numeric(name) and not named_as_code(name) for name in table.names)
    return {"file" if measured else "predictors": file}


def in_brief(reading: dict[str, Any]) -> str:
    """A file's format and shape."""
    separator = {"\t": "tabs", " ": "spaces", ",": "commas", ";": "semicolons", "|": "bars"}
    parts = [reading["format"], reading.get("encoding")]
    if "separator" in reading:
        parts.append(f"separated by {separator.get(reading['separator'], repr(reading['separator']))}")
    parts += [f"sheet {reading['sheet']!r}" if "sheet" in reading else None]
    parts += [f"header in row {reading['header_row']}" if "header_row" in reading else None]
    known = f" Recognised as {reading['export']}." if "export" in reading else ""
    shape = f"{counted(reading['rows'], 'row')} by {counted(reading.get('columns', reading['rows']), 'column')}"
    return f"{reading['file']}: {', '.join(filter(None, parts))}. {shape}.{known}"


def _type_and_missing(table: Table, name: str) -> tuple[str, int]:
    if table.is_numeric(name) and (values := table.numbers_if_any(name)) is not None:
        return "number", int(np.isnan(values).sum())
    try:
        cells = (
            table.text(name) if table.roles.get(name, ("",))[0] == "ID" else less_codes(table.categories(name, None))
        )
    except InputError:
        return "nested", table.columns[name].null_count
    kind = "date" if mostly_dates(cells) else "cover" if is_coded(table, name) else "text"
    return kind if cells.notna().any() else "empty", int(cells.isna().sum())


def columns_of(table: Table) -> pd.DataFrame:
    """A row for each column. A long run of columns with one role shows its first few, and the rest as one row."""
    rows = []
    for (role, reason), run in groupby(table.names, lambda name: table.roles.get(name, ("", ""))):
        names = list(run)
        shown = (
            names if len(names) < _LONG_RUN or role in ("unused", "criterion", "predictor") else names[:_SHOWN_ALIKE]
        )
        shown = shown[:WIDE]
        rows += [(name, *_type_and_missing(table, name), role, reason) for name in shown]
        if rest := names[len(shown) :]:
            blank = sum(table.columns[name].null_count for name in rest)
            rows.append((f"{len(rest):,} more, to {rest[-1]}", "", blank, role, reason))
    return pd.DataFrame(rows, columns=["Column", "Type", "Missing", "Role", "Why"])
