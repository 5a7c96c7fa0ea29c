"""A table whose columns are found by loose names, and typed only when their role is known."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stratcore.compute import Floats, Ints, in_threads
from stratcore.dissimilarities.counts import Counts
from stratcore.errors import CellError, Choice, InputError, asking, matching, name_key
from stratcore.tables.known_exports import Export
from stratcore.tables.numbers import MISSING, Convention, marks_shown, mostly_numbers, parse_numbers

UNUSED = "unused"
WIDE = 200  # columns: more are species or times, among which no ID, year or title is sought
_SAMPLED_CELLS = 300  # of a column, to tell its type; a tenth as many in a wide table
_MOST_CATEGORIES = 10_000  # more are free text, which is not searched for look-alikes
_THREADED_ROWS = 50_000  # fewer are parsed before a thread has started


def _is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def _is_number(column: pa.ChunkedArray) -> bool:
    return pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or pa.types.is_decimal(column.type)


def parts_of(name: str) -> list[str]:
    return [part.strip() for part in re.split("[+,]", name)]


@dataclass(repr=False, eq=False)
class Table:
    source: str
    headers: list[str]
    """As the file has them. `names` are unique and never blank."""
    cells: list[pa.ChunkedArray]
    rows: Ints
    """Each row's number in the user's spreadsheet."""
    reading: dict[str, Any]
    decimal: str = ""
    na: list[str] = field(default_factory=list)
    """The user's own codes for a missing value."""
    categorical: set[str] = field(default_factory=set)
    vouched: set[str] = field(default_factory=set)
    """Variables of a model's own response, which are not doubted again."""
    subtitles: dict[str, str] = field(default_factory=dict)
    """What a second header says of each header."""
    export: Export | None = None
    counts: Counts | None = None
    """A BIOM table's cells. Its one column then holds the samples' IDs."""
    aliases: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    roles: dict[str, tuple[str, str]] = field(default_factory=dict)
    """What each column was read as, and the evidence for it."""
    _parts: dict[str, list[str]] = field(default_factory=dict, init=False)
    _parsed: dict[str, Floats] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def columns(self) -> dict[str, pa.ChunkedArray]:
        """Of columns with one header, the only numeric one keeps it. Exact copies count once."""
        twins: dict[str, list[int]] = {}
        for j, header in enumerate(self.headers):
            same = twins.setdefault(header or f"column {j + 1}", [])
            if not any(self.cells[j].equals(self.cells[i]) for i in same):
                same.append(j)
        names: dict[int, str] = {}
        for header, same in twins.items():
            numeric = [j for j in same if len(same) == 1 or self._numeric(self.cells[j])]
            names |= {j: header if numeric == [j] else f"{header} ({k + 1})" for k, j in enumerate(same)}
        return {names[j]: self.cells[j] for j in sorted(names)}

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def is_unnamed(self, name: str) -> bool:
        return bool(re.fullmatch(r"column \d+", name)) and name not in self.headers

    def find(self, wanted: str) -> str:
        """`plot+year` joins two columns, where none has that name."""
        if wanted in self.columns:
            return wanted
        if not self.has(wanted) and len(parts := parts_of(wanted)) > 1:
            found = list(map(self.find, parts))
            self._parts["+".join(found)] = found
            return "+".join(found)
        return self.aliases.get(name_key(wanted)) or matching(wanted, self.columns, self.source)

    def parts(self, name: str) -> list[str]:
        return self._parts.get(name, [name])

    def can_find(self, wanted: str) -> bool:
        return self.has(wanted) or (bool(wanted) and all(map(self.has, parts_of(wanted))))

    def assign(self, names: Iterable[str], role: str, evidence: str) -> None:
        """A column keeps the first role that it is given."""
        for name in names:
            for part in self.parts(name):
                self.roles.setdefault(part, (role, evidence))

    def free(self) -> list[str]:
        return [name for name in self.columns if name not in self.roles]

    def has(self, wanted: str) -> bool:
        return name_key(wanted) in self.aliases or name_key(wanted) in self._known

    @cached_property
    def keys(self) -> dict[str, str]:
        return {name: name_key(name) for name in self.columns}

    @cached_property
    def _known(self) -> set[str]:
        return set(self.keys.values())

    def _sample(self, column: pa.ChunkedArray, most: int) -> list[str]:
        """Up to `most` filled cells, from the start, the middle and the end."""
        filled = column.drop_null() if column.null_count else column
        starts = (0,) if len(filled) <= most else (0, len(filled) // 2, len(filled) - most // 3)
        return [cell.strip() for start in starts for cell in filled.slice(start, most // len(starts)).to_pylist()]

    def _numeric(self, column: pa.ChunkedArray) -> bool:
        if not _is_text(column):
            return _is_number(column)
        return mostly_numbers(self._sample(column, _SAMPLED_CELLS // (1 if len(self.cells) < 500 else 10)))

    def is_numeric(self, name: str) -> bool:
        return name in self.columns and name not in self.categorical and self._numeric(self.columns[name])

    @cached_property
    def convention(self) -> Convention:
        if self.decimal:
            return Convention(self.decimal)
        most = max(30, 30_000 // len(self.cells))  # about as many cells in all, whatever the table's width
        samples = [self._sample(column, min(most, 1_000)) for column in self.cells[:1_000] if _is_text(column)]
        marks = marks_shown([cell for cells in samples if mostly_numbers(cells[:100]) for cell in cells])
        mark = next(iter(marks)) if len(marks) == 1 else ""
        self.reading["decimal"] = mark or "by column"
        return Convention("", mark, "," not in marks and self.reading.get("separator") != ";")

    def numbers(self, name: str, remedy: str = "") -> Floats:
        if name not in self._parsed:
            values = self._parse(name, remedy)
            codes = [float(code) for code in self.na if re.fullmatch(r"-?\d+(\.\d+)?", code)]
            self._parsed[name] = np.where(np.isin(values, codes), np.nan, values) if codes else values
        return self._parsed[name]

    def numbers_if_any(self, name: str) -> Floats | None:
        try:
            return self.numbers(name)
        except InputError:
            return None

    def _parse(self, name: str, remedy: str) -> Floats:
        column = self._column(name)
        if _is_number(column) or pa.types.is_boolean(column.type):
            return pc.cast(column, pa.float64(), safe=False).to_numpy()
        column = self._as_strings(name)
        if self.na:
            column = pc.if_else(pc.is_in(pc.utf8_trim_whitespace(column), pa.array(self.na)), None, column)
        try:
            values, below = parse_numbers(column, self.convention)
        except CellError as error:
            problem = error.problem if error.choices else f"{error.problem} {remedy}".strip()
            raise self.error(name, error.positions, problem, *error.choices) from None
        if below:
            self.notes.append(f"{self.source}, column {name!r}: {below:,} given as below a limit, read as half of it.")
        return values

    def many_numbers(self, names: list[str]) -> list[Floats]:
        return self.for_each(self.numbers, names)

    def for_each[Result](self, read: Callable[[str], Result], names: list[str]) -> list[Result]:
        self.convention  # noqa: B018  (settled once, before the threads ask)
        return in_threads(read, names, len(self) > _THREADED_ROWS)

    def _column(self, name: str) -> pa.ChunkedArray:
        if name in self.columns:
            return self.columns[name]
        first, *others = map(self.text, self._parts[name])
        return pa.chunked_array([pa.array(first.str.cat(others, sep="|"), pa.string())])

    def _as_strings(self, name: str) -> pa.ChunkedArray:
        column = self._column(name)
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), None, column)
            if pc.all(pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))).as_py():
                column = pc.cast(column, pa.int64())
        try:
            return column if _is_text(column) else pc.cast(column, pa.string())
        except pa.ArrowNotImplementedError, pa.ArrowInvalid:
            raise InputError(
                f"{self.source}, column {name!r} holds {column.type}, not plain values. Leave it out."
            ) from None

    def text(self, name: str) -> pd.Series:
        """As typed, less outer spaces. Only an empty cell is missing, so NA and 007 are IDs like any other."""
        cells = pc.utf8_trim_whitespace(self._as_strings(name))
        if not pc.all(pc.string_is_ascii(cells)).as_py():
            cells = pa.array([cell and unicodedata.normalize("NFC", cell) for cell in cells.to_pylist()], pa.string())
            cells = pc.replace_substring_regex(cells, "[\u00a0\u202f]", " ")
        if pc.any(empty := pc.equal(cells, "")).as_py():
            cells = pc.if_else(empty, None, cells)
        return pd.Series(pd.array(cells, dtype="str"), name=name)

    def categories(self, name: str, remedy: str | None = "") -> pd.Series:
        """Text with the usual spellings of missing removed. With a `remedy` of None, look-alikes may differ."""
        cells = self.text(name)
        levels = cells.dropna().unique()
        if len(levels) > _MOST_CATEGORIES:
            return cells
        codes = all(re.fullmatch("[A-Z]{2}", level) for level in levels)  # among these, NA is a place
        missing = [] if codes and len(levels) > 2 else [level for level in levels if level.lower() in MISSING]
        cells = cells.mask(cells.isin(missing + self.na))
        counts = cells.value_counts()
        plain = {level: unicodedata.normalize("NFKC", level).casefold() for level in counts.index}
        folded = {level: " ".join(text.split()).rstrip(".") for level, text in plain.items()}
        repeats = Counter(folded.values())
        alike = [level for level, key in folded.items() if repeats[key] > 1 and len(key) > 2]
        if alike and remedy is not None and 2 * len(counts) <= len(cells) + 2:
            usual = next(level for level in alike if folded[level] == folded[alike[-1]])
            raise self.error(
                name, np.flatnonzero(cells == alike[-1]), f"looks like {usual!r}. Spell them alike. {remedy}".strip()
            )
        return cells

    def error(self, name: str, positions: Ints, problem: str, *choices: Choice) -> InputError:
        value = self._column(name)[int(positions[0])].as_py()
        others = f" (1 of {len(positions):,} in this column)" if len(positions) > 1 else ""
        shown = "the empty cell" if value is None else repr(str(value)[:80])
        message = f"{self.source}, column {name!r}, row {self.rows[positions[0]]}: {shown}{others} {problem}"
        return asking(message, *choices)

    def keep_rows(self, kept: Ints) -> None:
        unbroken = len(kept) and (np.diff(kept) == 1).all()
        cells = [column.slice(kept[0], len(kept)) if unbroken else column.take(kept) for column in self.cells]
        self.rows = self.rows[kept]
        self.set_columns(self.headers, cells)

    def set_columns(self, headers: list[str], cells: list[pa.ChunkedArray]) -> None:
        self.headers, self.cells, self._parsed = headers, cells, {}
        for cached in ("columns", "keys", "_known"):
            self.__dict__.pop(cached, None)
