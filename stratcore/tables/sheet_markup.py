"""What calamine does not tell of a sheet, read from its XML: its extent, its percentages, and merged cells in ods."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from itertools import product
from typing import IO
from xml.etree import ElementTree

from stratcore.errors import InputError, counted
from stratcore.tables.limits import MOST_CELLS

MOST_SHEET_CELLS = MOST_CELLS // 5
SMALL = 2_000_000  # cells, which take little memory however few are filled
_STRAY = 10  # times the cells of the rows and columns that are in use
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]{1,3})(\d{1,7})"[^<>]*(?<!/)><(?!/)')
_ROW, _LETTERS = re.compile(rb'row [^<>]*?\br="(\d{1,7})"'), re.compile(rb' r="([A-Z]{1,3})\d')
_PIECE = 1 << 22  # bytes
_BUILT_IN_PERCENT = {"9", "10"}  # ECMA-376, part 1, 18.8.30
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"


@dataclass
class Markup:
    """Rows and columns count from 0."""

    percentages: list[tuple[int, int]] = field(default_factory=list)
    merged: list[tuple[tuple[int, int], tuple[int, int]]] = field(default_factory=list)


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def _too_wide(where: str, rows: int, columns: int, count: int) -> InputError:
    return InputError(
        f"{where} reaches to row {rows:,} and column {columns:,}, with {counted(count, 'cell')} filled. "
        "Delete any stray cell far from the table, choose another --sheet, or save the table as CSV."
    )


def check_spread(filled: Iterable[tuple[int, int]], where: str) -> None:
    """A sheet is held as one rectangle, from its first cell to its last. Rows and columns count from 1."""
    rows, columns, count = set(), set(), 0
    for row, column in filled:
        rows.add(row)
        columns.add(column)
        count += 1
    span = count and (max(rows) - min(rows) + 1) * (max(columns) - min(columns) + 1)
    if span > MOST_SHEET_CELLS or span > max(SMALL, _STRAY * len(rows) * len(columns)):
        raise _too_wide(where, max(rows), max(columns), count)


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


def _cells_matching(sheet: IO[bytes], cell: re.Pattern[bytes]) -> Iterator[tuple[int, int]]:
    for rows in _in_whole_rows(sheet):
        yield from ((int(row), _column_number(letters)) for letters, row in cell.findall(rows))


def _percent_styles(styles: ElementTree.Element) -> list[bytes]:
    """A % in quotes, or after a backslash, is only a letter."""
    codes = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/{*}numFmt")}
    scaled = {key for key, code in codes.items() if "%" in re.sub(r'"[^"]*"|[\\_*].|\[[^]]*]', "", code)}
    scaled |= _BUILT_IN_PERCENT - codes.keys()
    return [b"%d" % k for k, each in enumerate(styles.iterfind("{*}cellXfs/{*}xf")) if each.get("numFmtId") in scaled]


def _of_xlsx(
    archive: zipfile.ZipFile, entries: dict[str, zipfile.ZipInfo], names: list[str], file: str
) -> dict[str, Markup]:
    targets = ElementTree.fromstring(archive.read(entries["xl/_rels/workbook.xml.rels"]))
    files = {each.get("Id"): each.get("Target", "").lstrip("/").removeprefix("xl/") for each in targets}
    styles = entries.get("xl/styles.xml")
    percent = b"|".join(_percent_styles(ElementTree.fromstring(archive.read(styles))) if styles else [])
    styled = re.compile(_FILLED_CELL.pattern.replace(b"c ", rb'c (?=[^<>]*?\bs="(?:%b)")' % percent, 1))
    found = {}
    for sheet in ElementTree.fromstring(archive.read(entries["xl/workbook.xml"])).iterfind(".//{*}sheet"):
        if (name := sheet.get("name", "")) in names:
            link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
            with archive.open(entry := entries[f"xl/{files[link]}".lower()]) as xml:
                if _span_at_most(xml) > min(MOST_SHEET_CELLS, max(SMALL, entry.file_size // _STRAY)):
                    check_spread(_cells_matching(xml, _FILLED_CELL), f"{file}, sheet {name!r}")
                found[name] = Markup([(i - 1, j - 1) for i, j in _cells_matching(xml, styled)] if percent else [])
    return found


def _of_ods(content: IO[bytes], file: str) -> dict[str, Markup]:
    """A row or a cell may be written once with a count of repeats, so a small file can hold a huge table."""
    found, markup, row, filled, written, last_row, last_column = {}, Markup(), 0, 0, 0, 0, 0
    for _, element in ElementTree.iterparse(content):
        if element.tag == f"{_TABLE}table":
            found[element.get(f"{_TABLE}name", "")], markup, row, last_row, last_column = markup, Markup(), 0, 0, 0
        elif element.tag == f"{_TABLE}table-row":
            rows, column = int(element.get(f"{_TABLE}number-rows-repeated", 1)), 0
            for cell in element:
                columns = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                if kind := cell.get(f"{_OFFICE}value-type"):
                    filled, written = filled + rows * columns, written + 1
                    last_row, last_column = row + rows, max(last_column, column + columns)
                    if last_row * last_column > min(MOST_SHEET_CELLS, max(SMALL, 10 * _STRAY * written)):
                        raise _too_wide(file, last_row, last_column, filled)
                    down, across = (int(cell.get(f"{_TABLE}number-{way}-spanned", 1)) for way in ("rows", "columns"))
                    if down * across > 1:
                        markup.merged.append(((row, column), (row + down - 1, column + across - 1)))
                    if kind == "percentage":
                        markup.percentages += product(range(row, row + rows), range(column, column + columns))
                column += columns
            row += rows
            element.clear()
    return found


def is_ods(archive: zipfile.ZipFile) -> bool:
    return "content.xml" in archive.namelist()


def markup_of(archive: zipfile.ZipFile, names: list[str], file: str) -> dict[str, Markup]:
    """Call it before calamine opens a sheet, since that ends the process if the rectangle does not fit in memory."""
    if is_ods(archive):
        with archive.open("content.xml") as content:
            return _of_ods(content, file)
    entries = {entry.filename.lower().replace("\\", "/"): entry for entry in archive.infolist()}
    return _of_xlsx(archive, entries, names, file) if "xl/workbook.xml" in entries else {}
