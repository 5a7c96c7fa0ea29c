"""A workbook's one table as a grid of text cells."""

import datetime
import io
import zipfile
import zlib
from itertools import chain
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from stratcore.errors import AmbiguousError, InputError, listed, suggestion
from stratcore.tables.grid import Grid, grid_of
from stratcore.tables.limits import check_size
from stratcore.tables.numbers import NUMBER_LIKE, marks_shown
from stratcore.tables.options import ReadOptions
from stratcore.tables.sheet_markup import SMALL, Markup, check_spread, is_ods, markup_of
from stratcore.tables.sources import Source

_DAMAGED = (CalamineError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError, EOFError, ValueError)
MOST_OFFERED = 4


class SeveralSheetsError(AmbiguousError):
    """A workbook has more than one table, and no option says which to read."""

    sheets: list[str]


def _check_from_corner(sheet: CalamineSheet, source: Source) -> None:
    """The chosen sheet is read from A1, to keep its rows' numbers. An xls sheet is small enough to check only now."""
    top, left = sheet.start or (0, 0)
    checked = sheet.height * sheet.width if source.data.startswith(b"PK") else 0
    if (top + sheet.height) * (left + sheet.width) > max(SMALL, 2 * checked):
        rows = enumerate(sheet.to_python(), top + 1)
        filled = ((i, j) for i, row in rows for j, cell in enumerate(row, left + 1) if cell != "")
        check_spread(chain([(1, 1)], filled), f"{source.name}, sheet {sheet.name!r}")


def _wanted(book: CalamineWorkbook, source: Source, wanted: str) -> list[str]:
    """A hidden sheet is read only by name."""
    if not wanted:
        return [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    if not (names := [name for name in book.sheet_names if name.casefold() == wanted.casefold()]):
        raise InputError(f"{source.name} has no sheet {wanted!r}. {suggestion(wanted, book.sheet_names)}")
    return names


def _sheets(source: Source, options: ReadOptions) -> list[tuple[CalamineSheet, Markup]]:
    archive = zipfile.ZipFile(io.BytesIO(source.data)) if source.data.startswith(b"PK") else None
    check_size(source.name, sum(entry.file_size for entry in archive.infolist()) if archive else 0)
    ods = markup_of(archive, [], source.name) if archive and is_ods(archive) else None  # which is loaded whole at once
    book = CalamineWorkbook.from_filelike(io.BytesIO(source.data))
    names = _wanted(book, source, options.sheet)
    markups = ods or (markup_of(archive, names, source.name) if archive else {})
    sheets = []
    for name in names:
        sheet, markup = book.get_sheet_by_name(name, load_merged_cells=not ods), markups.get(name, Markup())
        markup.merged = markup.merged if ods else sheet.merged_cell_ranges
        sheets += [(sheet, markup)] * bool(sheet.height)
    return sheets


def _as_text(cell: object, mark: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    return cell.isoformat() if isinstance(cell, datetime.date | datetime.time) else str(cell)


def _sheet_as_text(cells: list[list[Any]], markup: Markup, options: ReadOptions) -> list[list[str]]:
    """True numbers are written with the decimal mark of those that were typed as text, so that one rule reads both."""
    typed = [cell for row in cells[:2_000] for cell in row if isinstance(cell, str) and NUMBER_LIKE.match(cell)]
    comma = options.decimal == "comma" or (options.decimal == "auto" and marks_shown(typed) == {","})
    mark = "," if comma else "."
    for i, j in markup.percentages:
        if i < len(cells) and j < len(cells[i]) and type(cells[i][j]) in (int, float):
            cells[i][j] = f"{100 * cells[i][j]:.15g}%".replace(".", mark)
    return [[_as_text(cell, mark) for cell in row] for row in cells]


def workbook_grid(source: Source, options: ReadOptions) -> Grid:
    try:
        sheets = _sheets(source, options)
    except InputError:
        raise
    except _DAMAGED as error:
        raise InputError(f"{source.name} is not a whole workbook ({error}). Save or download it again.") from None
    if not (tables := [each for each in sheets if each[0].width > 1 and each[0].height > 1] or sheets):
        raise InputError(f"{source.name} has no cells.")
    if len(tables) > 1:
        largest_first = [sheet.name for sheet, _ in sorted(tables, key=lambda each: -each[0].height * each[0].width)]
        choices = [(f"To read {name!r}", {"sheet": name}) for name in largest_first[:MOST_OFFERED]]
        names = [sheet.name for sheet, _ in tables]
        several = SeveralSheetsError(f"{source.name} has tables on the sheets {listed(names, 20)}.", *choices)
        several.sheets = names
        raise several
    ((sheet, markup),) = tables
    _check_from_corner(sheet, source)
    cells = _sheet_as_text(sheet.to_python(skip_empty_area=False), markup, options)
    grid = grid_of(cells, {"format": "workbook", "sheet": sheet.name}, source.name)
    grid.widths, grid.merged = None, markup.merged
    return grid
