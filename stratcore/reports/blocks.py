"""A report as plain blocks, which the page, the terminal and the Prefect artifact each render."""

from collections.abc import Callable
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
    frame: pd.DataFrame
    caption: str = ""
    most: int = 30

    @cached_property
    def rows(self) -> list[list[str]]:
        shown = self.frame.head(self.most).astype(object)
        return [list(map(number, row)) for row in shown.itertuples(index=False)]

    @property
    def numeric(self) -> list[bool]:
        """Which columns to align on the right."""
        texts = ["".join(cells).replace("e", "").replace("to", "") for cells in zip(*self.rows, strict=True)]
        return [not any(map(str.isalpha, text)) for text in texts]

    @property
    def omitted(self) -> str:
        return f"The first {self.most:,} of {len(self.frame):,} rows." if len(self.frame) > self.most else ""


@dataclass
class Picture:
    name: str
    draw: Callable[[], "Figure"]
    caption: str

    @cached_property
    def figure(self) -> "Figure":
        return self.draw()


@dataclass
class Search:
    """A table that the reader can filter."""

    frame: pd.DataFrame
    stored_as: str


@dataclass
class Sheet:
    """Of a workbook."""

    name: str
    frame: pd.DataFrame
    is_prose: bool = False
    is_appendix: bool = False


Block = str | list[str] | Table | Picture | Search
Section = tuple[str, list[Block]]


@dataclass
class Report:
    title: str
    finding: list[str]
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
