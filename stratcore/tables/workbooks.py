"""A workbook's one table as a grid of text cells."""

import datetime
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import chain
from typing import IO, Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from stratcore.errors import InputError, counted, listed, suggestion
from stratcore.tables.grid import Grid, grid_of
from stratcore.tables.limits import MOST_CELLS, check_size
from stratcore.tables.numbers import NUMBER_LIKE, marks_shown
from stratcore.tables.options import ReadOptions
from stratcore.tables.sources import Source

_MOST_CELLS = MOST_CELLS // 5
_SMALL = 2_000_000  # cells, which take little memory however few are filled
_STRAY = 10  # times the cells of the rows and columns that are in use
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]{1,3})(\d{1,7})"[^<>]*(?<!/)><(?!/)')
_ROW, _LETTERS = re.compile(rb'row [^<>]*?\br="(\d{1,7})"'), re.compile(rb' r="([A-Z]{1,3})\d')
_PIECE = 1 << 22  # bytes


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def _check_spread(filled: Iterable[tuple[int, int]], where: str) -> None:
    """A sheet is held as one rectangle, from its first cell to its last. Rows and columns count from 1."""
    rows, columns, count = set(), set(), 0
    for row, column in filled:
        rows.add(row)
        columns.add(column)
        count += 1
    span = count and (max(rows) - min(rows) + 1) * (max(columns) - min(columns) + 1)
    if span > _MOST_CELLS or span > max(_SMALL, _STRAY * len(rows) * len(columns)):
        raise InputError(
            f"{where} reaches to row {max(rows):,} and column {max(columns):,}, with {counted(count, 'cell')} filled. "
            "Delete any stray cell far from the table, choose another --sheet, or save the table as CSV."
        )


def _in_whole_rows(sheet: IO[bytes]) -> Iterator[bytes]:
    sheet.seek(0)
    rest = b""
    while piece := sheet.read(_PIECE):
        whole, end, rest = (rest[-_PIECE:] + piece).rpartition(b"row>")
        yield whole + end


def _span_at_most(sheet: IO[bytes]) -> int:
    """Quick, since it counts cells that have only a format too. The sheet's declared size is often stale."""
    last_row, columns = 0, {b"A"}
    for rows in _in_whole_rows(sheet):
        last_row = max([last_row, *map(int, _ROW.findall(rows))])
        columns.update(_LETTERS.findall(rows))
    return last_row * max(map(_column_number, columns))


def _filled_in_xml(sheet: IO[bytes]) -> Iterator[tuple[int, int]]:
    for rows in _in_whole_rows(sheet):
        yield from ((int(row), _column_number(letters)) for letters, row in _FILLED_CELL.findall(rows))


def _check_xlsx(source: Source, names: list[str]) -> None:
    """Before calamine opens a sheet, since it ends the process if the rectangle does not fit in memory."""
    with zipfile.ZipFile(io.BytesIO(source.data)) as archive:
        entries = {entry.filename.lower().replace("\\", "/"): entry for entry in archive.infolist()}
        if "xl/workbook.xml" not in entries:
            return
        targets = ElementTree.fromstring(archive.read(entries["xl/_rels/workbook.xml.rels"]))
        files = {each.get("Id"): each.get("Target", "").lstrip("/").removeprefix("xl/") for each in targets}
        for sheet in ElementTree.fromstring(archive.read(entries["xl/workbook.xml"])).iterfind(".//{*}sheet"):
            if (name := sheet.get("name")) in names:
                link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
                with archive.open(entry := entries[f"xl/{files[link]}".lower()]) as xml:
                    if _span_at_most(xml) > min(_MOST_CELLS, max(_SMALL, entry.file_size // _STRAY)):
                        _check_spread(_filled_in_xml(xml), f"{source.name}, sheet {name!r}")


def _check_from_corner(sheet: CalamineSheet, source: Source) -> None:
    """The chosen sheet is read from A1, to keep its rows' numbers. An xls sheet is small enough to check only now."""
    top, left = sheet.start or (0, 0)
    checked = sheet.height * sheet.width if source.data.startswith(b"PK") else 0
    if (top + sheet.height) * (left + sheet.width) > max(_SMALL, 2 * checked):
        rows = enumerate(sheet.to_python(), top + 1)
        filled = ((i, j) for i, row in rows for j, cell in enumerate(row, left + 1) if cell != "")
        _check_spread(chain([(1, 1)], filled), f"{source.name}, sheet {sheet.name!r}")


def _sheets(source: Source, options: ReadOptions) -> list[CalamineSheet]:
    if zipped := source.data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(source.data)) as archive:
            check_size(source.name, sum(entry.file_size for entry in archive.infolist()))
    book = CalamineWorkbook.from_filelike(io.BytesIO(source.data))
    names = [name for name in book.sheet_names if options.sheet.casefold() in ("", name.casefold())]
    if options.sheet and not names:
        raise InputError(f"{source.name} has no sheet {options.sheet!r}. {suggestion(options.sheet, book.sheet_names)}")
    if zipped:
        _check_xlsx(source, names)
    return [sheet for name in names if (sheet := book.get_sheet_by_name(name, load_merged_cells=True)).height]


def _as_text(cell: object, mark: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    return cell.isoformat() if isinstance(cell, datetime.date | datetime.time) else str(cell)


def _sheet_as_text(cells: list[list[Any]], options: ReadOptions) -> list[list[str]]:
    """True numbers are written with the decimal mark of those that were typed as text, so that one rule reads both."""
    typed = [cell for row in cells[:2_000] for cell in row if isinstance(cell, str) and NUMBER_LIKE.match(cell)]
    comma = options.decimal == "comma" or (options.decimal == "auto" and marks_shown(typed) == {","})
    return [[_as_text(cell, "," if comma else ".") for cell in row] for row in cells]


def workbook_grid(source: Source, options: ReadOptions) -> Grid:
    try:
        sheets = _sheets(source, options)
    except (CalamineError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError, EOFError) as error:
        raise InputError(f"{source.name} is not a whole workbook ({error}). Save or download it again.") from None
    tables = [sheet for sheet in sheets if sheet.width > 1 and sheet.height > 1] or sheets
    if len(tables) != 1:
        several = f"tables on the sheets {listed(sheet.name for sheet in tables)}. Choose one with --sheet"
        raise InputError(f"{source.name} has {several if tables else 'no cells'}.")
    _check_from_corner(tables[0], source)
    cells = tables[0].to_python(skip_empty_area=False)
    grid = grid_of(_sheet_as_text(cells, options), {"format": "workbook", "sheet": tables[0].name}, source.name)
    grid.widths, grid.merged = None, tables[0].merged_cell_ranges or []
    return grid
