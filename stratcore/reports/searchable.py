"""A table as the packed data that a page's script searches, sorts and opens."""

import base64
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from isal import isal_zlib
from pydantic_core import to_json

from stratcore.reports.blocks import Field, Grid, Line, Listed, Neighbours, Search, Table

_MOST_ROWS, _ROWS_OF_MORE = 100_000, 20_000
_MOST_LETTERS = 500  # of a cell
_MOST_CHOICES = 200  # of a filter
_DIGITS = 4


def rows_on_a_page(count: int) -> int:
    """A table that cannot be whole anyway is kept small."""
    return count if count <= _MOST_ROWS else _ROWS_OF_MORE


@dataclass(frozen=True)
class Packed:
    data: str
    rows: int
    total: int


def _rounded(values: np.ndarray) -> np.ndarray:
    """To four digits, and never fewer than the whole part."""
    scale = 10.0 ** np.clip(_DIGITS - 1 - np.floor(np.log10(np.abs(np.where(values, values, 1)))), 0, 22)
    return np.round(values * scale) / scale


def _column(cells: pd.Series, is_rounded: bool) -> dict[str, Any]:
    """What repeats is stored once."""
    if cells.dtype.kind == "b":
        cells = cells.map({True: "yes", False: "no"})
    if cells.dtype.kind in "iuf":
        values = cells.to_numpy(float, na_value=np.nan)
        codes, found = pd.factorize(_rounded(values) if is_rounded else values, use_na_sentinel=False)
    else:
        codes, found = pd.factorize(cells.astype("str").str.slice(0, _MOST_LETTERS).fillna(""))
    if 4 * len(found) < len(codes):
        return {"values": found.tolist(), "codes": codes.tolist()}
    return {"values": found.take(codes).tolist()}


def _opening(search: Search, names: list[str]) -> list[dict[str, Any]]:
    def line(parts: Line) -> list[str | int]:
        return [names.index(part) if isinstance(part, Field) else part for part in parts]

    def item(own: Line | Listed | Grid | Neighbours) -> dict[str, Any]:
        if isinstance(own, Listed):
            return {"lead": line(own.lead), "items": list(map(line, own.items))}
        if isinstance(own, Grid):
            return {"titles": own.titles, "rows": [list(map(line, row)) for row in own.rows]}
        if isinstance(own, Neighbours):
            places = {"order": names.index(own.order), "within": names.index(own.within)}
            return places | {"titles": list(own.shown.values()), "shown": list(map(names.index, own.shown))}
        return {"line": line(own)}

    return list(map(item, search.opens))


def packed(table: Table, most_bytes: int) -> Packed:
    """As many of the first rows as fit."""
    search = table if isinstance(table, Search) else Search(table.frame)
    frame = pd.concat([search.frame, search.unlisted], axis=1) if search.unlisted is not None else search.frame
    frame, listed, names = frame.head(rows_on_a_page(len(frame))), search.frame.shape[1], list(map(str, frame.columns))
    roles = [
        {
            "name": name,
            "isListed": at < listed,
            "isNumeric": cells.dtype.kind in "iuf"
            or (at < listed and table.numeric[at] and name not in ("ID", "Case")),
            "isMinor": name in search.minor,
            "isFilter": name in search.filters and 1 < cells.nunique(dropna=False) <= _MOST_CHOICES,
            "isSearched": cells.dtype.kind not in "iuf" and (at < listed or name in search.also_found_by),
        }
        for at, (name, (_, cells)) in enumerate(zip(names, frame.items(), strict=True))
    ]
    while True:
        columns = [
            role | _column(cells, bool(role["isListed"]) and role["name"] not in search.exact)
            for role, (_, cells) in zip(roles, frame.items(), strict=True)
        ]
        whole = to_json(
            {"count": len(frame), "columns": columns, "opens": _opening(search, names)}, inf_nan_mode="null"
        )
        if len(data := base64.b64encode(isal_zlib.compress(whole, 3))) <= most_bytes or len(frame) < 2:
            return Packed(data.decode(), len(frame), search.total or len(search.frame))
        frame = frame.head(int(0.95 * len(frame) * most_bytes / len(data)))
