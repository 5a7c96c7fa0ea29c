"""What a column is when the user has not said: an ID, a year, a rank, a number or a category."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from stratcore.errors import InputError, listed, name_key
from stratcore.frames import category_name
from stratcore.tables.exports import export_of
from stratcore.tables.numbers import NUMBER_LIKE
from stratcore.tables.table import WIDE, Table

_ID = re.compile(r"(source|sample|site|plot|case|object|feature|otu|row|record)?(id|identifier)|samplename")
_LIKELY_ID = re.compile(r"name|title|sample|site|plot|core|station|case|quadrat|releve")
_NO_MEASURE = {"id", "ids", "identifier", "code", "issn", "eissn", "isbn", "doi", "pmid", "zip", "postcode", "unnamed"}
_PLACINGS = {"rank", "ranking", "ranks", "rk", "position", "place", "rang", "strata", "stratum", "quartile", "tier"}
_YEARS = {"year", "yr", "jahr", "année", "annee", "año", "ano", "anno"}
_FIRST_ROWS = 5_000  # are enough to judge a column by
_FEWEST_RANKS = 5  # a shorter run of whole numbers may be chance
_MOSTLY_DISTINCT = 0.8  # an ID column with a few repeats keeps its place, so that they are reported


def named_as_id(name: str) -> bool:
    return bool(_ID.fullmatch(name_key(name)))


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _whole_numbers(table: Table, name: str) -> np.ndarray | None:
    """The first cells, if they are all plain whole numbers."""
    first = table.columns[name].slice(0, _FIRST_ROWS).drop_null().to_pylist()
    cells = [str(cell).strip().removesuffix(".0") for cell in first]
    return np.array(cells, float) if cells and all(cell.isascii() and cell.isdigit() for cell in cells) else None


def is_year(table: Table, name: str) -> bool:
    if name_key(name) in _YEARS:
        return True
    values = _whole_numbers(table, name)
    return values is not None and values.min() >= (1000 if _words(name) & _YEARS else 1900) and values.max() <= 2100


def why_no_criterion(table: Table, name: str) -> str | None:
    """Why a numeric column is not scored on unless the user names it."""
    words, whole = _words(name), _whole_numbers(table, name)
    if table.is_unnamed(name):
        return "unnamed"
    if named_as_id(name) or words & _NO_MEASURE or name_key(name) in ("no", "nr", "#", "number", "index"):
        return "an ID"
    if words & _PLACINGS and not {"scimago", "page", "eigen"} & words:
        return "a rank"
    if is_year(table, name) or name_key(name) in ("date", "month", "day"):
        return "a year or date"
    if whole is not None and len(whole) >= _FEWEST_RANKS:
        ordered = np.sort(whole)
        # Ranks 1, 2, 2, 4 and row numbers: each value is one more than the count below it.
        if (
            len(np.unique(whole)) > len(whole) / 2
            and (ordered - min(ordered[0], 1) == np.searchsorted(ordered, ordered)).all()
        ):
            return "a rank or row number"
    return None


def check_has_header(table: Table, names: list[str]) -> None:
    """With no header, the first row of data would name the columns and be lost."""
    numeric = [name for name in names if table.is_numeric(name)]
    if numeric and all(NUMBER_LIKE.match(name) and not re.fullmatch(r"(19|20)\d\d", name) for name in numeric):
        raise InputError(
            f"{table.source}: the columns are called {listed(numeric, 3)}, which look like data. "
            "Add a header, give its row with --header-row, or name the columns to use."
        )


def id_candidates(table: Table) -> list[str]:
    """Columns that may identify the rows, likeliest first."""
    names = table.names if len(table.names) <= WIDE else table.names[:20] + table.names[-5:]
    years = [name for name in names if name_key(name) in _YEARS]

    def distinct(name: str) -> float:
        cells = table.columns[name].slice(0, _FIRST_ROWS)
        if pa.types.is_nested(cells.type) or 2 * cells.null_count >= len(cells):
            return 0
        year = table.columns[years[0]].slice(0, _FIRST_ROWS).to_pylist() if years else [None] * len(cells)
        return len(set(zip(cells.to_pylist(), year, strict=True))) / len(cells)

    named = [name for name in names if named_as_id(name)]
    likely = [name for name in names if _LIKELY_ID.fullmatch(name_key(name)) or "id" in _words(name)]
    text = [name for name in names if not table.is_numeric(name) and not _words(name) & _PLACINGS]
    shares = {name: distinct(name) for name in likely + text + [n for n in names[:1] if table.is_unnamed(n)]}
    varied = [name for name in shares if shares[name] > 0.5]
    varied.sort(key=lambda name: -min(shares[name], _MOSTLY_DISTINCT))
    return list(dict.fromkeys(named + varied))


def find_id(table: Table) -> str | None:
    if export := export_of(table):
        return table.find(next(name for name in export.ids if table.has(name)))
    return next(iter(id_candidates(table)), None)


def typed_column(table: Table, name: str, lenient: bool = False) -> pd.Series:
    """Numbers where the column is numeric, else categories. If `lenient`, codes such as ISSNs stay text."""
    column = table.columns[name]
    if pa.types.is_dictionary(column.type) and column.type.ordered:
        return column.to_pandas().cat.rename_categories(category_name).rename(name)
    remedy = f"If these are distinct categories, add --categorical {name!r}."
    if not table.is_numeric(name) or (lenient and why_no_criterion(table, name) == "an ID"):
        return table.categories(name, None if lenient or name in table.categorical else remedy)
    try:
        return pd.Series(table.numbers(name, "" if lenient else remedy), name=name)
    except InputError:
        if lenient and (why_no_criterion(table, name) or "coverage" in _words(name)):
            return table.text(name)
        raise
