"""Which column identifies the rows, and the type of any other."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from stratcore.dates import as_dates, mostly_dates
from stratcore.errors import AmbiguousError, CellError, InputError, listed, name_key
from stratcore.frames import MISSING_CODES, category_name
from stratcore.tables.exports import id_columns
from stratcore.tables.numbers import NUMBER_LIKE
from stratcore.tables.options import ReadOptions, TableSource, TreeSource
from stratcore.tables.signs import (
    GRADE_WORDS,
    RANK_WORDS,
    YEAR_WORDS,
    by_name,
    look_like_years,
    named_as_code,
    named_as_id,
    words_of,
)
from stratcore.tables.table import WIDE, Table

_LIKELY_ID = re.compile(r"name|title|sample|site|plot|core|station|case|quadrat|releve")
_PERIOD = {*YEAR_WORDS, "time", "period", "wave", "edition"}
RANGE = r"=\d+|\d+=|[\d.,]+ ?[-–—] ?[\d.,]+|\d+\+"
SENTINELS = (-9, -99, -999, -9999, -99999, 999, 9999, 99999)
_FIRST_ROWS = 5_000  # are enough to judge a column by
_MOSTLY_DISTINCT = 0.8  # an ID column with a few repeats keeps its place, so that they are reported


def periods(table: Table) -> list[str]:
    """Columns that are named like a year or a period, and do not hold a rate such as citations a year."""
    named = [name for name in table.names[:WIDE] if words_of(name) & _PERIOD]
    values = {name: table.numbers_if_any(name) for name in named if name_key(name) not in YEAR_WORDS}
    return [
        name
        for name in named
        if name not in values or (name_key(name) in _PERIOD if (own := values[name]) is None else look_like_years(own))
    ]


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
    years = periods(table)

    def distinct(name: str) -> float:
        cells = table.columns[name].slice(0, _FIRST_ROWS)
        if pa.types.is_nested(cells.type) or 2 * cells.null_count >= len(cells):
            return 0
        year = table.columns[years[0]].slice(0, _FIRST_ROWS).to_pylist() if years else [None] * len(cells)
        return len(set(zip(cells.to_pylist(), year, strict=True))) / len(cells)

    named = [name for name in names if named_as_id(name)]
    likely = [name for name in names if _LIKELY_ID.fullmatch(name_key(name)) or "id" in words_of(name)]
    text = [name for name in names if not table.is_numeric(name) and not words_of(name) & (RANK_WORDS | GRADE_WORDS)]
    if years and name_key(years[0]) not in YEAR_WORDS:  # a panel with its own name for time has codes of its own too
        text.sort(key=lambda name: not named_as_code(name))
    shares = {name: distinct(name) for name in likely + text + [n for n in names[:1] if table.is_unnamed(n)]}
    varied = [name for name in shares if shares[name] > 0.5]
    varied.sort(key=lambda name: -min(shares[name], _MOSTLY_DISTINCT))
    return list(dict.fromkeys(named + varied))


def find_id(table: Table, named: str = "") -> str | None:
    exported, evidence = id_columns(table), "tells the rows apart"
    if named or exported:
        evidence = "named by --id" if named else f"the ID of {table.reading['export']}"
    key = table.find(named) if named else next(iter(exported or id_candidates(table)), None)
    table.assign([key] if key else [], "ID", evidence)
    return key


def check_sentinels(table: Table, name: str, options: TableSource | TreeSource) -> None:
    """SPSS and many loggers write a missing value as a number far from all others. A rule may allow that number."""
    if len(values := table.numbers(name)) < 5:
        return
    for code, rule in ((np.fmin.reduce(values), "min_value"), (np.fmax.reduce(values), "max_value")):
        if code not in SENTINELS or name in map(table.find, filter(table.has, getattr(options, rule))):
            continue
        at, rest = np.flatnonzero(values == code), values[(values != code) & np.isfinite(values)]
        apart = len(rest) > len(at) and (np.abs(rest).max() < abs(code) / 5 or code < 0 <= rest.min())
        if apart and (code < -9 or len(at) > 1):
            raise table.error(
                name,
                at,
                "lies far from the other values, and may mark a missing one.",
                ("If it does", {"na": [*options.na, f"{code:.0f}"]}),
                ("If it is a real value", {rule: getattr(options, rule) | {name: int(code)}}),
            )


def dates_in(table: Table, name: str, options: ReadOptions) -> pd.Series:
    try:
        return as_dates(less_codes(table.categories(name, None)), options.dates)
    except CellError as error:
        raise table.error(name, error.positions, error.problem, *error.choices) from None


def less_codes(cells: pd.Series) -> pd.Series:
    codes = [level for level in cells.unique().tolist() if isinstance(level, str) and level.lower() in MISSING_CODES]
    return cells.mask(cells.isin(codes)) if codes else cells


def typed_column(table: Table, name: str, lenient: bool = False) -> pd.Series:
    """Numbers where the column is numeric, else categories. If `lenient`, codes and ranges such as 51-60 stay text."""
    column = table.columns[name]
    if pa.types.is_dictionary(column.type) and column.type.ordered:
        return column.to_pandas().cat.rename_categories(category_name).rename(name)
    remedy = f"If these are distinct categories, add --categorical {name!r}."
    if not table.is_numeric(name) or (lenient and named_as_code(name)):
        return table.categories(name, None if lenient or name in table.categorical else remedy)
    try:
        return pd.Series(table.numbers(name, "" if lenient else remedy), name=name)
    except InputError as error:
        if lenient and not isinstance(error, AmbiguousError):
            cells = table.text(name)
            if table.is_unnamed(name) or by_name(name, whole=True) or cells.str.fullmatch(RANGE).any():
                return cells
        raise


def declared_column(table: Table, name: str, options: TreeSource) -> pd.Series:
    """A column as numbers or categories, as the options or else its cells say."""
    key = name_key(name)
    for wanted, levels in options.ordered.items():
        if name_key(wanted) == key:
            cells = table.text(name)
            cells = cells.where(cells.isin(levels), less_codes(table.categories(name, None)))
            if (unknown := np.flatnonzero(cells.notna() & ~cells.isin(levels))).size:
                raise table.error(name, unknown, f"is not among {listed(levels, 20)}. Add it to --ordered.")
            return cells.astype(pd.CategoricalDtype(list(dict.fromkeys(levels)), ordered=True))
    if key in map(name_key, options.categorical):
        return table.categories(name, None)
    return typed_column(table, name)


def predictor_column(table: Table, name: str, options: TreeSource) -> pd.Series:
    """Dates are ordered, and the codes of other programs for a missing value are missing."""
    declared = name in table.categorical or name_key(name) in map(name_key, [*options.categorical, *options.ordered])
    if not declared and table.columns[name].null_count < len(table):
        first = pd.Series(table.columns[name].slice(0, _FIRST_ROWS).to_pylist(), dtype="str").str.strip()
        if mostly_dates(less_codes(first)):
            return dates_in(table, name, options)
    column = declared_column(table, name, options)
    if column.dtype == float:
        check_sentinels(table, name, options)
    return less_codes(column) if column.dtype == "str" else column
