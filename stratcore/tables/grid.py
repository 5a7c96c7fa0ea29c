"""A text file as a grid of text cells, before anything is known about a header."""

import csv
import io
import re
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stratcore.compute import Ints
from stratcore.errors import InputError
from stratcore.tables.limits import MOST_COLUMNS, is_hollow
from stratcore.tables.options import ReadOptions
from stratcore.tables.sources import Source

_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
_ENCODINGS = [*_UNICODE, "cp1252", "cp1251", "gb18030", "cp932", "cp949"]
_SAMPLE = 200_000  # characters, which hold the header and some rows of even a very wide table
_SEPARATORS = [",", ";", "\t", "|"]


@dataclass
class Grid:
    columns: list[pa.ChunkedArray]
    """Empty cells are null. Row k is row k + 1 of the spreadsheet."""
    reading: dict[str, Any]
    widths: Ints | None = None
    """The fields that each row had, where they differ."""
    merged: list[tuple[tuple[int, int], tuple[int, int]]] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.columns[0])

    def cells(self, first: int, count: int) -> list[list[str]]:
        parts = [column.slice(first, count).to_pylist() for column in self.columns]
        return [[(cell or "").strip() for cell in row] for row in zip(*parts, strict=True)]

    def fill_merged(self, rows: Ints) -> None:
        """A merged cell stands for each of the data `rows` that it covers. One that starts a row is its heading."""
        covered: dict[int, list[tuple[int, int, str | None]]] = {}
        for (top, left), (bottom, right) in self.merged:
            if rows[0] <= top <= rows[-1] and left < len(self.columns):
                for j in range(left, min(right + 1 if left else 1, len(self.columns))):
                    covered.setdefault(j, []).append((top, bottom, self.columns[left][top].as_py()))
        for j, ranges in covered.items():
            cells = self.columns[j].to_numpy()
            for top, bottom, value in ranges:
                cells[top : bottom + 1] = value
            self.columns[j] = pa.chunked_array([pa.array(cells, pa.string())])


def grid_of(rows: list[list[str]], reading: dict[str, Any], name: str) -> Grid:
    widths = np.array([len(row) for row in rows], np.int64)
    if not widths.any():
        raise InputError(f"{name} is empty. Export or download it again.")
    if widths.max() > MOST_COLUMNS or is_hollow(int(widths.max()) * len(rows), int(widths.sum())):
        raise InputError(f"{name}, row {widths.argmax() + 1}: {widths.max():,} fields are too many for this table.")
    columns = [pa.chunked_array([pa.array(cells, pa.string())]) for cells in zip_longest(*rows)]
    return Grid([pc.if_else(pc.equal(column, ""), None, column) for column in columns], reading, widths)


def decoded(source: Source, options: ReadOptions) -> tuple[str, str]:
    """The text and its encoding."""
    data = source.data
    examined = _SAMPLE if data.isascii() else len(data)
    encoding = options.encoding or chardet.detect(data, max_bytes=examined, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(f"{source.name} is not a table: it holds binary data. Save it as CSV, xlsx or Parquet.")
    try:
        return data.decode(encoding).removeprefix("\ufeff"), encoding
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{source.name} is not {encoding} text ({error}). Name its encoding with --encoding."
        ) from None


def _separator(text: str, options: ReadOptions) -> str:
    if options.separator:
        separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(options.separator, options.separator)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
            raise InputError(f"separator: {options.separator!r} is not one character, tab or space.")
        return separator
    import clevercsv

    lines = [line for line in text[:_SAMPLE].splitlines()[:40] if line.strip()]
    if all(re.fullmatch(r'"[^"]*"( [^ ]+)+', line) for line in lines) and len(lines) > 1:  # as R's write.table
        return " "
    # Spaces separate only where nothing else does, since names are full of them.
    bare = [re.sub('"[^"]*"', "", line) for line in lines]
    usual = [s for s in _SEPARATORS if 2 * sum(s in line for line in bare) > len(bare) or s in bare[0]]
    if len(usual) < 2:
        return usual[0] if usual else " " if all(" " in line.strip() for line in lines[1:]) else ","
    dialect = clevercsv.Sniffer().sniff("\n".join(lines), delimiters=usual)
    return dialect.delimiter if dialect and dialect.delimiter else usual[0]


def _has_inner_quotes(data: bytes, separator: str) -> bool:
    """Whether some quote stands between two ordinary characters."""
    ordinary = np.ones(256, bool)
    ordinary[list(f'{separator}"\r\n'.encode())] = False
    characters = np.frombuffer(data, np.uint8)[: data.rfind(b'"') + 2]
    before = np.flatnonzero(characters[1:-1] == ord('"'))
    return bool((ordinary[characters[before]] & ordinary[characters[before + 2]]).any())


def _escape_inner_quotes(text: str, separator: str) -> str:
    """Double the quotes in a field such as "Institute "North" of the Academy"."""
    s = re.escape(separator)
    quoted = rf'(?<![^{s}\n\r])"((?:[^"\n\r]*+"[^"\n\r{s}]++")++[^"\n\r]*+)"(?![^{s}\n\r])'
    return re.sub(quoted, lambda field: '"' + field[1].replace('"', '""') + '"', text)


def text_grid(source: Source, options: ReadOptions) -> Grid:
    text, encoding = decoded(source, options)
    if "\0" in text:
        text = text.replace("\0", "")
    if re.match(r"\s*<(!doctype|html|\?xml)", text[:200], re.IGNORECASE):
        raise InputError(f"{source.name} is a web page, not a table. Download the export itself.")
    if not text[:_SAMPLE].strip():
        raise InputError(f"{source.name} starts with no text. Export or download it again.")
    separator = _separator(text, options)
    reading = {"format": "text", "encoding": encoding, "separator": separator}
    data = source.data if text.isascii() and len(text) == len(source.data) else text.encode()
    if _has_inner_quotes(data, separator):
        text = _escape_inner_quotes(text, separator)
        data = text.encode()
    last_line = text[-_SAMPLE:].rstrip("\r\n").rpartition("\n")[2]
    if last_line.count('"') % 2 and re.search(f'{re.escape(separator)}"[^"]+$', last_line):
        raise InputError(f"{source.name} ends inside a quoted field, so it looks cut off. Download it again.")

    csv.field_size_limit(1 << 30)
    first_line = re.split("[\r\n]", text[: text.find("\n") + 1 or None], maxsplit=1)[0]
    width = len(next(csv.reader([first_line], delimiter=separator)))
    quoted_rows = first_line.count('"') % 2 == 1 or text.find('"', len(first_line)) >= 0
    padded = separator == " " or f'{separator} "' in text[:_SAMPLE]
    grid = None
    if not padded and 0 < width <= MOST_COLUMNS:
        grid = _regular_grid(data, separator, width, quoted_rows, reading)
    if grid is None:
        lines = io.StringIO(text, newline="")
        stripped = map(str.strip, lines) if separator == " " else lines
        records = csv.reader(stripped, delimiter=separator, skipinitialspace=True)
        grid = grid_of(list(records), reading, source.name)
    if quoted_rows and len(grid) < data.count(b"\n"):
        _refuse_swallowed_rows(grid, separator, source.name)
    return grid


def _regular_grid(data: bytes, separator: str, width: int, quoted: bool, reading: dict[str, Any]) -> Grid | None:
    """Arrow reads rows of one width, in threads. It refuses any others."""
    names = [str(k) for k in range(width)]
    as_text = dict.fromkeys(names, pa.string())
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=min(1 << 30, max(1 << 20, width << 15))),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=quoted, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=as_text, null_values=[""], strings_can_be_null=True, check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    return Grid(table.columns, reading)


def _refuse_swallowed_rows(grid: Grid, separator: str, name: str) -> None:
    s = re.escape(separator)
    whole_row = f"\\n([^{s}\\n]*{s}){{{min(max(len(grid.columns) - 1, 1), 100)}}}"
    for column in grid.columns:
        if (row := pc.index(pc.match_substring_regex(column, whole_row), True).as_py()) >= 0:
            raise InputError(f"{name}, row {row + 1}: a quote opens and swallows the rows below. Close or remove it.")
