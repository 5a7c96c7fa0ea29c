"""Rules on an input table, each stated once. The library enforces them here, and flows through Great Expectations."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from stratcore.compute import Bools
from stratcore.errors import InputError

LARGEST_NUMBER = 1e100  # past this, sums of squares could overflow


@dataclass(frozen=True)
class Rows:
    """A table's IDs, and how a message points at its rows."""

    ids: pd.Index
    origins: pd.DataFrame | None = None
    """The `file` and `row` of each, where the table was read from files."""

    def take(self, positions: np.ndarray) -> Rows:
        return Rows(self.ids[positions], None if self.origins is None else self.origins.iloc[positions])

    def source(self) -> str:
        first, *more = ["The table"] if self.origins is None else self.origins["file"].unique()
        return f"{first} and {len(more)} more" if more else str(first)

    def origin(self, at: int) -> tuple[str, int]:
        return ("The table", at + 1) if self.origins is None else tuple(self.origins.iloc[at])

    def cell(self, at: int, column: object) -> str:
        file, row = self.origin(at)
        return f"{file}, column {str(column)!r}, row {row} (ID {str(self.ids[at])!r})"


@dataclass(frozen=True)
class Rule:
    about: str
    columns: Sequence[str]
    values: np.ndarray | pd.Index
    """A row for each of the table's, and a column for each of `columns`; or IDs."""
    broken: Callable[[], Bools]
    """Marks the values that break the rule."""
    explain: Callable[[int, int], str]
    """The fault at a row and a column, with its remedy."""
    expectation: str
    """The type of Great Expectations that says the same, given `limits`."""
    limits: dict[str, Any] = field(default_factory=dict)


def enforce(rules: Iterable[Rule]) -> None:
    for rule in rules:
        if rule.columns and (broken := rule.broken()).any():
            raise InputError(rule.explain(*divmod(int(broken.argmax()), len(rule.columns))))


@dataclass(frozen=True)
class Cells:
    """Some columns of a table, on which rules are stated. Only `filled` refuses a missing value."""

    rows: Rows
    columns: Sequence[str]
    values: np.ndarray

    def within(self, about: str, problem: str, low: float = -np.inf, high: float = np.inf) -> Rule:
        return Rule(
            about,
            self.columns,
            self.values,
            lambda: (self.values < low) | (self.values > high),
            lambda at, j: f"{self.rows.cell(at, self.columns[j])}: {self.values[at, j]:g} {problem}",
            "ExpectColumnValuesToBeBetween",
            {key: limit for key, limit in (("min_value", low), ("max_value", high)) if np.isfinite(limit)},
        )

    def finite(self) -> Rule:
        problem = "is not a usable number. Correct it, or leave the cell empty."
        return self.within("numbers are finite", problem, -LARGEST_NUMBER, LARGEST_NUMBER)

    def among(self, about: str, problem: str, allowed: list[Any]) -> Rule:
        return Rule(
            about,
            self.columns,
            self.values,
            lambda: pd.DataFrame(self.values).pipe(lambda cells: cells.notna() & ~cells.isin(allowed)).to_numpy(),
            lambda at, j: f"{self.rows.cell(at, self.columns[j])}: {self.values[at].tolist()[j]!r} {problem}",
            "ExpectColumnValuesToBeInSet",
            {"value_set": allowed},
        )

    def filled(self, remedy: str) -> Rule:
        return Rule(
            "no value is missing",
            self.columns,
            self.values,
            lambda: np.isnan(self.values),
            lambda at, j: f"{self.rows.cell(at, self.columns[j])}: the value is missing. {remedy}",
            "ExpectColumnValuesToNotBeNull",
        )


def id_rules(rows: Rows, groups: pd.Series | None = None, included: Bools | None = None) -> list[Rule]:
    """With `groups`, an ID may recur in another group. It may also recur in rows that are not `included`."""
    ids, column = rows.ids.to_flat_index(), str(rows.ids.name or "ID")
    if rows.origins is not None and column == "row" and ids.is_unique and not ids.hasnans:
        return []  # a file's row numbers, which cannot fail
    keys = ids
    if groups is not None:
        numbered = pd.factorize(ids)[0] + pd.factorize(groups, use_na_sentinel=False)[0] * len(ids)
        keys = pd.Index(np.where(ids.isna(), np.nan, numbered))
    if included is not None and not included.all():
        keys = pd.Index(
            np.where(keys.isna(), np.nan, np.where(included, keys.factorize()[0], -1 - np.arange(len(ids))))
        )

    def missing(at: int, _: int) -> str:
        file, row = rows.origin(at)
        return f"{file}, column {column!r}, row {row}: the ID is missing. Fill it in, or delete the row."

    def repeated(at: int, _: int) -> str:
        (file, row), (other_file, other_row) = map(rows.origin, keys.get_indexer_for([keys[at]])[:2].tolist())
        where = "" if other_file == file else f" of {other_file}"
        return (
            f"{file}, column {column!r}, row {row}: the ID {str(ids[at])!r} is also in row {other_row}{where}. "
            "Remove one, or name another column with --id. A stratification can also be grouped with --by."
        )

    def repeats() -> Bools:
        return np.zeros(1, bool) if keys.is_unique else keys.duplicated(keep=False) & keys.notna()

    return [
        Rule("every row has an ID", [column], keys, keys.isna, missing, "ExpectColumnValuesToNotBeNull"),
        Rule("IDs are unique", [column], keys, repeats, repeated, "ExpectColumnValuesToBeUnique"),
    ]
