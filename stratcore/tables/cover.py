"""Amounts of species: plain numbers, or the codes of a cover-abundance scale."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from stratcore.compute import Floats
from stratcore.errors import AmbiguousError, CellError, InputError, asking, listed
from stratcore.tables.numbers import NUMBER_LIKE, is_missing, parse_numbers
from stratcore.tables.table import Table


@dataclass(frozen=True)
class Scale:
    about: str
    values: dict[str, float]
    takes_numbers: bool = False


_TRACES = {"r": 0.1, "+": 0.5}


def _with_sociability(values: dict[str, float]) -> dict[str, float]:
    """In 3.2, the 2 says how the plants clump."""
    return values | {f"{code}.{k}": value for code, value in values.items() for k in range(1, 6)}


SCALES = {
    "braun-blanquet": Scale(
        "Braun-Blanquet's codes, as the middle of each class in percent",
        _with_sociability(
            _TRACES | {"1": 3, "2m": 4, "2a": 8.75, "2": 15, "2b": 18.75, "3": 37.5, "4": 62.5, "5": 87.5}
        ),
    ),
    "van-der-maarel": Scale(
        "Braun-Blanquet's codes, on van der Maarel's ordinal scale",
        _with_sociability({"r": 1, "+": 2, "1": 3, "2m": 4, "2a": 5, "2": 5, "2b": 6, "3": 7, "4": 8, "5": 9}),
    ),
    "domin": Scale(
        "Domin's codes, as percent by Currall's formula", {"+": 0.1} | {str(k): k**2.6 / 4 for k in range(1, 11)}
    ),
    "percent": Scale("percent, with marks for traces", _TRACES, takes_numbers=True),
}
_CODES = {code for scale in SCALES.values() for code in scale.values if not NUMBER_LIKE.match(code)}
_PRESENT = {"true", "x", "yes"}
_ABSENT = ["", "0", ".", "-", "–"]


def _codes(table: Table, name: str) -> pd.Series:
    cells = table.text(name)
    return cells.mask(cells.isin(table.na), "na").fillna("").str.lower().str.replace(r"[.,]0$", "", regex=True)


def is_coded(table: Table, name: str) -> bool:
    cells = set(_codes(table, name).unique())
    return bool(cells & _CODES) and all(NUMBER_LIKE.match(cell) or is_missing(cell) for cell in cells - _CODES)


def are_presences(table: Table, names: list[str]) -> bool:
    """TRUE and FALSE, or x and a blank, in every column."""
    marks = {*_PRESENT, "false", "no", *_ABSENT}
    return bool(names) and all(not table.is_numeric(name) and set(_codes(table, name)) <= marks for name in names)


def _fits(scale: Scale, cell: str) -> bool:
    known = cell in scale.values or cell in _ABSENT or is_missing(cell)
    return known or bool(scale.takes_numbers and NUMBER_LIKE.match(cell))


def _scale_shown(table: Table, found: list[str]) -> str:
    fitting = [name for name, scale in SCALES.items() if all(_fits(scale, cell) for cell in found)]
    if fitting and fitting[0] != "braun-blanquet":
        raise AmbiguousError(
            f"{table.source} has the cover codes {listed(sorted(_CODES & set(found)))} among numbers that are not "
            "Braun-Blanquet's.",
            *((f"If they are {SCALES[name].about}", {"cover": name}) for name in fitting),
        )
    return "braun-blanquet"


def amounts(table: Table, names: list[str], cover: str) -> Floats:
    """A column for each of `names`. On a scale, a blank is an absence."""
    if cover == "auto":
        try:
            return np.column_stack(table.many_numbers(names))
        except InputError:
            if are_presences(table, names):
                return np.column_stack([_codes(table, name).isin(_PRESENT) for name in names]).astype(float)
            if not any(is_coded(table, name) for name in names):
                raise
    codes, found = pd.factorize(pd.concat([_codes(table, name) for name in names]))
    scale = SCALES[cover := _scale_shown(table, list(found)) if cover == "auto" else cover]
    if not (fitting := np.array([_fits(scale, cell) for cell in found])).all():
        wrong = ~fitting[codes].reshape(len(names), -1)
        j = int(wrong.any(axis=1).argmax())
        raise table.error(
            names[j], np.flatnonzero(wrong[j]), f"is not among {scale.about}. Correct it, or see --cover."
        )
    values = pd.Series(found).map(scale.values | dict.fromkeys(_ABSENT, 0))
    if scale.takes_numbers:
        plain = [cell if NUMBER_LIKE.match(cell) else None for cell in found]
        try:
            numbers = parse_numbers(pa.chunked_array([plain], pa.string()), table.convention)[0]
        except CellError as error:
            raise asking(f"{table.source}: {plain[error.positions[0]]!r} {error.problem}", *error.choices) from None
        values = values.fillna(pd.Series(numbers))
    stated = ", ".join(
        f"{code} = {value:.4g}" for code, value in scale.values.items() if code in found and "." not in code
    )
    table.notes.append(f"Cover was read as {scale.about}: {stated}, and a blank is 0. --cover names another scale.")
    table.reading["cover"] = cover
    return values.to_numpy(float)[codes].reshape(len(names), -1).T
