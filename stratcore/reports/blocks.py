"""A report as plain blocks, which the page, the terminal and the Prefect artifact each render."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def number(value: Any) -> str:
    """About three significant digits, never fewer than the whole part."""
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value + 0.0:.3g}"
    return str(value)


def number_among(value: float, spread: float) -> str:
    """With more digits where the values that it stands among lie close together."""
    if pd.isna(value) or not 0 < spread < abs(value) / 10:
        return number(value)
    return f"{value:,.{max(0, 2 - int(np.floor(np.log10(spread))))}f}"


def precise(value: float) -> str:
    """For a figure that objects are measured against."""
    return "" if pd.isna(value) else f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value + 0.0:,.6g}"


def fixed(values: pd.Series, form: str = ".3f") -> pd.Series:
    return values.map(lambda value: "" if pd.isna(value) else format(value, form)).astype(object)


def in_a_row(items: list[str], more: int = 0) -> str:
    """a, b and c."""
    items = [*items, f"{more:,} more"] if more > 0 else items
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)


def names_of(table: pd.DataFrame) -> pd.Series:
    return table["label"].fillna(table["id"]) if "label" in table else table["id"]


def titled(table: pd.DataFrame, *columns: str | tuple[str, str]) -> pd.DataFrame:
    """The columns that are not empty, each under the title given with it, or else its own name."""
    titles = dict((column, column.capitalize()) if isinstance(column, str) else column for column in columns)
    shown = table[list(titles)].rename(columns=titles)
    return shown.dropna(axis=1, how="all") if len(shown) else shown


@dataclass
class Table:
    """Text shows the `most` first rows. A page shows a longer table whole, with a search."""

    frame: pd.DataFrame
    caption: str = ""
    most: int = 30

    @cached_property
    def rows(self) -> list[list[str]]:
        return [list(map(number, row)) for row in self.frame.head(self.most).to_numpy(object)]

    @property
    def numeric(self) -> list[bool]:
        """Which columns to align on the right."""
        texts = ["".join(cells).replace("e", "").replace("to", "") for cells in zip(*self.rows, strict=True)]
        return [not any(map(str.isalpha, text)) for text in texts]

    @property
    def omitted(self) -> str:
        return f"The first {self.most:,} of {len(self.frame):,} rows." if len(self.frame) > self.most else ""


class Field(str):
    """Stands for a row's cell in the column of this name."""


Line = Sequence[str]
"""Words and fields. A line is left out where one of its fields is empty."""


@dataclass
class Listed:
    """Left out where all its `items` are."""

    lead: Line
    items: list[Line]


@dataclass
class Grid:
    titles: list[str]
    rows: list[list[Line]]


@dataclass
class Neighbours:
    """The rows next to it by the column `order`, among those that are the same `within` another."""

    order: str
    within: str
    shown: dict[str, str]
    """Each column with its title."""


@dataclass
class Search(Table):
    """A table that the reader can search, filter and sort, however short it is. Its first column names the rows."""

    stored_as: str = ""
    filters: Sequence[str] = ()
    minor: Sequence[str] = ()
    """The columns that a phone leaves out."""
    unlisted: pd.DataFrame | None = None
    """More columns for each row, for `opens`. Their numbers are shown unrounded."""
    also_found_by: Sequence[str] = ()
    opens: Sequence[Line | Listed | Grid | Neighbours] = ()
    exact: Sequence[str] = ()
    """Listed columns that are shown unrounded too."""
    total: int = 0
    """Of rows, if the frame has only some."""


@dataclass
class Picture:
    name: str
    draw: Callable[[], Figure]
    caption: str

    @cached_property
    def figure(self) -> Figure:
        return self.draw()


@dataclass
class Fold:
    """Blocks under a title, which opens and closes them."""

    title: str
    blocks: list[Block]
    is_open: bool = False


@dataclass
class Sheet:
    """Of a workbook."""

    name: str
    frame: pd.DataFrame
    is_prose: bool = False
    is_appendix: bool = False


Block = str | list[str] | Table | Picture | Fold
Section = tuple[str, list[Block]]


def every_block(blocks: list[Block]) -> Iterator[Block]:
    for block in blocks:
        yield from every_block(block.blocks) if isinstance(block, Fold) else [block]


@dataclass
class Report:
    title: str
    finding: list[str]
    """The answer, in up to three sentences."""
    overview: list[Block]
    """Shown after the finding in every medium."""
    details: Callable[[], list[Section]]
    """Only the page has these."""
    method: str
    picture: Picture | None = None
    cautions: list[str] = field(default_factory=list)
    excluded: Callable[[], pd.DataFrame] | None = None
    reading: str = ""
    """How the input was read, in one line."""
    context: list[str] = field(default_factory=list)
    """What else every reader should be told."""
    warnings: list[str] = field(default_factory=list)
    """What must be read before the answer."""
    first: Callable[[], list[Section]] = list
    """What the page has between the answer and the overview."""

    @property
    def sentences(self) -> list[str]:
        return [*self.warnings, *self.finding, *self.context]
