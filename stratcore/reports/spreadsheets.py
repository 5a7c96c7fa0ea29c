"""Tables as workbooks and as CSV, in which users' text stays text."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stratcore.errors import InputError
from stratcore.reports.blocks import Sheet

_FORMULA = r"^([\pZ\x00-\x1f]*[=+\-@＝＋－＠]|[\t\r])"
_AFTER_A_SEPARATOR = r"([;\t\r\n] *)([=+\-@])"  # which some locales split at, whatever the quotes
_NUMBER = r"^[+-]?\d+(\.\d+)?$"
_MOST_ROWS, _MOST_NAME_LETTERS = 1_048_575, 31  # Excel's
_MOST_CELLS = 20_000_000
_WIDEST, _PROSE_WIDTH = 60, 110


def _inert(cells: pa.Array) -> pa.Array:
    """A spreadsheet would run text that starts like a formula. An apostrophe keeps it text."""
    if pa.types.is_primitive(cells.type):
        return cells
    if pa.types.is_list(cells.type):
        cells = pc.binary_join(cells.cast(pa.list_(pa.string())), "; ")
    text = cells.cast(pa.string())
    text = pc.replace_substring_regex(text, _AFTER_A_SEPARATOR, r"\1'\2")
    risky = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)


def as_csv(names: list[str], batches: Iterable[list[pa.Array]]) -> Iterator[bytes]:
    """Each batch is a list of columns."""

    def lines(columns: list[pa.Array], with_names: bool) -> bytes:
        table = pa.table(list(map(_inert, columns)), titles)
        pyarrow.csv.write_csv(table, text := io.BytesIO(), pyarrow.csv.WriteOptions(include_header=with_names))
        return text.getvalue()

    titles = _inert(pa.array(names)).to_pylist()
    yield codecs.BOM_UTF8 + lines([pa.array([], pa.string())] * len(names), True)  # Excel needs the mark
    yield from (lines(columns, False) for columns in batches)


def _tab_names(sheets: list[Sheet]) -> list[str]:
    """Excel wants them short, distinct whatever their case, and free of some marks. History is its own."""
    taken, names = {"history"}, []
    for sheet in sheets:
        name = plain = re.sub(r"[\[\]:*?/\\\x00-\x1f]", " ", sheet.name)[:_MOST_NAME_LETTERS].strip(" '") or "Sheet"
        count = 1
        while name.casefold() in taken:
            name = f"{plain[: _MOST_NAME_LETTERS - 6]} ({(count := count + 1)})"
        taken.add(name.casefold())
        names.append(name)
    return names


def _number_format(title: str, values: np.ndarray) -> str:
    """Computed figures show three decimals, and an input's all of theirs. The cell keeps every digit."""
    if title.startswith(("Weight", "Share", "Bootstrap")) and (np.abs(values) <= 1).all():
        return "0.0%"
    return "General" if (values == values.round(6)).all() or 0 < np.median(np.abs(values)) < 0.01 else "0.000"


def _write_sheet(book: Any, tab: Any, sheet: Sheet) -> None:
    frame = sheet.frame.reset_index(drop=True)
    header = {"bold": True, "bottom": 1, "bg_color": "#EDEDED", "text_wrap": True, "num_format": "@"}
    for at, (title, cells) in enumerate(frame.items()):
        cells = cells.dropna().infer_objects()
        if cells.dtype.kind == "b":
            cells = cells.map({True: "yes", False: "no"})
        if cells.dtype.kind in "iuf":
            cells = cells[np.isfinite(cells)].astype(float)
            write, width, style = tab.write_number, 10, {"num_format": _number_format(str(title), cells.to_numpy())}
        else:  # as text, a cell stays no formula even when it is edited
            cells, write, style = cells.astype("str"), tab.write_string, {"num_format": "@"}
            width = min(np.quantile(np.append(cells.str.len(), 0), 0.98, method="higher") + 2, _WIDEST)
        if sheet.is_prose:
            width, style = _PROSE_WIDTH if at else 10, {"text_wrap": True, "valign": "top"}  # type: ignore[dict-item]
        tab.set_column(at, at, max(width, min(len(str(title)), 22) + 4), book.add_format(style))
        side = {"align": "right", "indent": 2} if cells.dtype.kind == "f" else {}  # clear of the filter's button
        tab.write_string(0, at, str(title), book.add_format(header | side))
        for row, value in zip((cells.index + 1).tolist(), cells.tolist(), strict=True):
            write(row, at, value)
    tab.freeze_panes(1, 0)
    tab.repeat_rows(0)
    tab.set_landscape()
    tab.fit_to_pages(1, 0)
    if not sheet.is_prose:
        tab.autofilter(0, 0, len(frame), len(frame.columns) - 1)


def write_workbook(sheets: list[Sheet], file: BinaryIO) -> None:
    import xlsxwriter

    if (
        max(len(sheet.frame) for sheet in sheets) > _MOST_ROWS
        or sum(sheet.frame.size for sheet in sheets) > _MOST_CELLS
    ):
        raise InputError(
            f"A workbook takes {_MOST_ROWS:,} rows a sheet, and {_MOST_CELLS:,} cells in all. Export to a .csv file."
        )
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        book.set_properties({"author": "stratcore"})
        for sheet, name in zip(sheets, _tab_names(sheets), strict=True):
            _write_sheet(book, book.add_worksheet(name), sheet)
