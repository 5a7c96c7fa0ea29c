"""Finds the header and the data rows in a grid that may have titles, notes and totals around them."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stratcore.compute import Ints
from stratcore.errors import InputError
from stratcore.tables.grid import Grid
from stratcore.tables.numbers import NUMBER_LIKE, is_missing, mostly_numbers

QIIME_METADATA = "QIIME 2 metadata"
_LOOKED_AT, _MOST_FOOTER = 60, 15  # rows: more than any export's titles and remarks take
_FULL = 0.75  # of the widest row: a header may leave a few cells blank
_REMARK = re.compile(
    r"^(#|\*|```|©|\(c\)|(copyright|source|notes?|retrieved|generated|exported|downloaded)\b)|https?://|: |\.$", re.I
)
_QIIME_ID = re.compile(r"(?i:sample[- ]?id|feature[- ]?id)|#Sample ?ID|sample_name")
_UNIT = re.compile(r"^$|^[(\[#]|^units?$|^-$", re.I)


@dataclass
class Layout:
    header_row: int
    names: list[str]
    rows: Ints
    """Positions of the data rows in the grid."""
    categorical: list[int] = field(default_factory=list)
    """Columns that the file itself declares to be categories."""
    subtitles: list[str] = field(default_factory=list)
    """A second row of names."""
    notes: list[str] = field(default_factory=list)


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _all_words(row: list[str], numeric: list[int]) -> bool:
    """Whether a row has words wherever the data have numbers."""
    cells = [row[j] for j in numeric if j or row[j]]
    return bool(cells) and not any(is_missing(cell) or NUMBER_LIKE.match(cell) for cell in cells)


def _lacks_only_the_corner(head: list[list[str]], widths: Ints | None, k: int, numeric: list[int]) -> bool:
    """Whether row k is a header as R writes it, with no field above the row names."""
    if widths is None or k + 1 >= len(head) or not _filled(head[k]) == widths[k] == widths[k + 1] - 1:
        return False
    # A lone cell may be a title instead, but R's names have no spaces.
    named = 1 in numeric or re.fullmatch(r"[\w.]+", head[k][0]) is not None
    return widths[k] > 1 or (widths[k] == 1 and named and not _all_words(head[k + 1], numeric))


def _find_header(head: list[list[str]], widths: Ints | None, numeric: list[int]) -> int:
    """The first full row, unless it has gaps or repeats and the next full row reads as names."""
    widest = max(map(_filled, head))
    used = [j for j in range(len(head[0])) if any(row[j] for row in head)]
    least = max(_FULL * widest, min(2, widest))
    filled = [any(row) and _filled(row) + (not row[used[0]]) >= least for row in head]  # the corner may be blank
    full = [k for k in range(len(head)) if filled[k] or _lacks_only_the_corner(head, widths, k, numeric)]
    header = full[0]
    for below in full[1:]:
        names = [head[header][j] for j in used[1:]]
        flawed = len(set(names)) < len(names) or not all(names) or below > header + 1 or _REMARK.search(head[header][0])
        caption = head[header][0].endswith(":")
        if not ((flawed or caption) and _all_words(head[below], numeric)):
            break
        if all(names) and len(set(names)) == len(names) and not head[below][used[0]]:
            break  # a row of units
        header = below
    return header


def _names(grid: Grid, head: list[list[str]], header: int) -> list[str]:
    """Merged cells repeat their name. The row above names blank cells and tells repeated names apart."""
    names = list(head[header])
    for (top, left), (bottom, right) in grid.merged:
        if top <= header <= bottom:
            names[left : right + 1] = [head[top][left]] * len(names[left : right + 1])
    if header and _filled(above := head[header - 1]) > 1:
        repeats, group = Counter(names), ""
        for j, name in enumerate(names):
            group = above[j] or group
            names[j] = f"{group} {name}".strip() if name and repeats[name] > 1 else name or above[j]
    return names


def _rows_to_skip(grid: Grid, rows: Ints, header: list[str]) -> Ints:
    """Blank rows, comments, and the header again where files were pasted together."""
    lead = next((j for j, name in enumerate(header) if name), 0)
    first = pc.utf8_trim_whitespace(grid.columns[0]).fill_null("")
    suspect = pc.or_(pc.is_in(first, pa.array(["", header[0]])), pc.starts_with(first, "#")).to_numpy()[rows]
    rows = rows[suspect]
    blank, repeated = np.ones(len(rows), bool), np.full(len(rows), bool(header[lead]))
    for j, column in enumerate(grid.columns if len(rows) else []):
        cells = pc.utf8_trim_whitespace(column.take(rows)).fill_null("")
        blank &= pc.match_substring_regex(cells, "^$" if j else "^$|^# ").to_numpy()
        repeated &= pc.equal(cells, header[j]).to_numpy()
    return rows[blank | repeated]


def _footer_length(grid: Grid, rows: Ints, numeric: list[int], width: int) -> int:
    """Lines of remarks below the table. A last row with an ID and no values is data."""
    last = rows[-_MOST_FOOTER:]
    cells = grid.cells(last[0], last[-1] - last[0] + 1)
    length = 0
    for count, row in enumerate(reversed(last), start=1):
        line = cells[row - last[0]]
        has_numbers = any(NUMBER_LIKE.match(line[j]) for j in numeric)
        if count == len(rows) or has_numbers or width < 2 or _filled(line) > max(1, width // 3):
            break
        text = next(filter(None, line))
        after_gap = rows[-count - 1] < row - 1
        short = grid.widths is not None and grid.widths[row] < width and len(text.split()) > 3
        remark = _REMARK.search(text) and (len(text.split()) > 3 or not text.endswith("."))  # "Acme Inc." is a name
        if after_gap or short or remark or (0 in numeric and line[0]):
            length = count
    return length


def _qiime_layout(grid: Grid, head: list[list[str]], name: str) -> Layout | None:
    """By QIIME 2's specification, a line that starts with # is a comment or a directive, and a row may end early."""
    lines = (k for k, row in enumerate(head) if any(row) and (_QIIME_ID.fullmatch(row[0]) or row[0][:1] != "#"))
    header = next(lines, None)
    directives = {row[0]: row for row in head if row[0].startswith("#q2:")}
    tabbed = grid.reading.get("separator") == "\t"
    if header is None or not (directives or (tabbed and _QIIME_ID.fullmatch(head[header][0]))):
        return None
    rows = np.arange(header + 1, len(grid))
    first = pc.utf8_trim_whitespace(grid.columns[0]).fill_null("")
    rows = np.setdiff1d(rows[~pc.starts_with(first, "#").to_numpy()[rows]], _rows_to_skip(grid, rows, head[header]))
    if not len(rows):
        return None
    types = [j for j, cell in enumerate(directives.get("#q2:types", [])) if cell.lower() == "categorical"]
    layout = Layout(header + 1, head[header], rows, types)
    grid.reading["export"] = QIIME_METADATA
    if grid.widths is not None:
        _check_widths(grid, grid.widths, layout, name, 0, ragged=True)
    return layout


def _skip_second_header(layout: Layout, below: list[str], numeric: list[int], name: str) -> None:
    """A row of units, or of other names."""
    named = [j for j, column in enumerate(layout.names) if column and j not in numeric][:1] or [0]
    wordless = numeric and not any(NUMBER_LIKE.match(below[j]) for j in numeric)
    units = wordless and _UNIT.search(below[named[0]]) and _UNIT.search(below[0])
    words = {below[j] for j in numeric if len(below[j]) > 2}
    if units or (len(words) == len(numeric) > 1 and _all_words(below, numeric)):
        what = "units" if units else "a second header"
        layout.notes.append(f"{name}, row {layout.rows[0] + 1} was read as {what}, not as data.")
        layout.subtitles, layout.rows = below, layout.rows[1:]


def find_layout(grid: Grid, name: str, header_row: int, ragged: bool) -> Layout:
    """`header_row` counts from 1, or is 0 to find it. `ragged` allows rows that end early."""
    head = grid.cells(0, _LOOKED_AT + header_row)
    if not any(map(any, head)) or header_row > len(head):
        raise InputError(f"{name} has no header in its first rows. Name the header's row with --header-row.")
    if (qiime := _qiime_layout(grid, head, name)) and header_row in (0, qiime.header_row):
        return qiime
    sample = [row for row in head if _filled(row) > 1] or head
    below_titles = zip(*sample[len(sample) // 3 :], strict=True)
    numeric = [j for j, cells in enumerate(below_titles) if mostly_numbers(list(cells))]
    header = header_row - 1 if header_row else _find_header(head, grid.widths, numeric)
    layout = Layout(header + 1, _names(grid, head, header), np.arange(header + 1, len(grid)))
    layout.rows = np.setdiff1d(layout.rows, _rows_to_skip(grid, layout.rows, head[header]), assume_unique=True)

    if len(layout.rows) and layout.rows[0] < len(head):
        _skip_second_header(layout, head[layout.rows[0]], numeric, name)
    if not len(layout.rows):
        raise InputError(f"{name} has a header but no rows of data. Export or download it again.")

    width = max(j for j, column in enumerate(layout.names) if column) + 1 if any(layout.names) else 0
    if footer := _footer_length(grid, layout.rows, numeric, width):
        text = next(filter(None, grid.cells(layout.rows[-footer], 1)[0]))
        layout.notes.append(f"{name}, from row {layout.rows[-footer] + 1} ({text[:60]!r}), was read as a footer.")
        layout.rows = layout.rows[:-footer]
    if grid.widths is not None:
        _check_widths(grid, grid.widths, layout, name, width, ragged)
    return layout


def _check_widths(grid: Grid, widths: Ints, layout: Layout, name: str, named: int, ragged: bool) -> None:
    declared, own = widths[layout.header_row - 1], widths[layout.rows]
    beyond = np.zeros(len(own), bool)
    for column in grid.columns[declared:]:
        beyond |= column.is_valid().to_numpy()[layout.rows]
    if len(own) > 1 and (own == declared + 1).all() and beyond.any():
        layout.names = ["", *layout.names[:-1]]  # R writes no name above its row names
        return
    bad = beyond if ragged else beyond | (own < named)
    if bad.any():
        k = int(bad.argmax())
        cut_off = k == len(own) - 1 and own[k] < named
        remedy = "Quote text that holds the separator, and give every row every field."
        remedy = "The file looks cut off: download it again." if cut_off else remedy
        raise InputError(
            f"{name}, row {layout.rows[k] + 1}: {own[k]} fields, where the header in row {layout.header_row} has "
            f"{declared}, split at {grid.reading['separator']!r}. {remedy}"
        )
