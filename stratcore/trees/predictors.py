"""Predictors as codes that the split search can sort and count."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from stratcore.compute import Floats, Ints, in_threads
from stratcore.dates import EPOCH, as_dates, as_days
from stratcore.errors import CellError, InputError, listed
from stratcore.frames import MISSING_CODES, as_numbers, as_text, category_name, check_unique
from stratcore.kernels import kernel
from stratcore.rules import Cells, Rows, enforce
from stratcore.trees.routes import DATE

MOST_LEVELS = 500
MISSING = "(missing)"
_THREADED_CASES = 5_000
_POSITION_BITS = 26
POSITION = (1 << _POSITION_BITS) - 1
"""Masks a key down to its case's position."""


def _categories(column: pd.Series) -> tuple[Ints, list[str]]:
    """Each cell's place among the names, of which two may be alike."""
    codes, found = as_text(column).array.factorize(use_na_sentinel=False)
    return codes, [name if isinstance(name, str) else MISSING for name in found.tolist()]


@dataclass(frozen=True)
class Predictor:
    name: str
    kind: Literal["numeric", "date", "ordered", "unordered"]
    levels: list[str]
    """An unordered predictor's are commonest first, and a missing value is one of them."""

    @classmethod
    def of(cls, column: pd.Series) -> Predictor:
        name = str(column.name)
        if pd.api.types.is_numeric_dtype(column.dtype) and column.dtype.kind != "b":
            return cls(name, "numeric", [])
        if column.dtype.kind == "M":
            return cls(name, "date", [])
        if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
            return cls(name, "ordered", list(map(category_name, column.cat.categories)))
        codes, names = _categories(column)
        counts = Counter[str]()
        for level, count in zip(names, np.bincount(codes).tolist(), strict=True):
            counts[level] += count
        if len(counts) > MOST_LEVELS:
            raise InputError(
                f"Predictor {name!r} has {len(counts):,} categories, and the limit is {MOST_LEVELS}. "
                "Merge the rare ones, or leave it out with --ignore."
            )
        return cls(name, "unordered", sorted(counts, key=lambda level: (-counts[level], level)))

    @property
    def width(self) -> int:
        return len(self.levels) if self.kind == "unordered" else DATE * (self.kind == "date")

    def labels(self, values: Floats) -> list[str | None]:
        """Encoded values in words, unless they are plain numbers."""
        if self.kind == "date":
            return [category_name((EPOCH + pd.Timedelta(days=value)).round("s")) for value in values]
        return [self.levels[int(value)] if self.levels else None for value in values]

    def encode(self, column: pd.Series) -> Floats:
        """Numbers, days since 1970, or positions in `levels`. Unknown categories are NaN."""
        if self.kind == "date":
            return as_days(column if column.dtype.kind == "M" else dated(as_text(column)))
        if self.kind == "numeric":
            return as_numbers(column)
        at, names = _categories(column)
        places = {level: k for k, level in enumerate(self.levels)}
        cells, codes = pd.Index(names, object), np.array([places.get(name, -1) for name in names], np.int64)
        if (unknown := codes < 0).any() and MISSING in self.levels:
            codes[unknown] = np.where(cells[unknown].str.lower().isin(MISSING_CODES), self.levels.index(MISSING), -1)
        if (unknown := codes < 0).any():  # a file may spell the category 1 as 1.0
            numbers = pd.to_numeric(pd.Series(self.levels), errors="coerce").dropna().drop_duplicates(keep=False)
            found = pd.Index(numbers, float).get_indexer(pd.to_numeric(cells[unknown], errors="coerce"))
            codes[unknown] = np.append(numbers.index, -1)[found]
        return np.where(codes < 0, np.nan, codes)[at]


def encoded(predictors: list[Predictor], used: list[int], frame: pd.DataFrame) -> Floats:
    """New cases' values of the predictors that a model has `used`, a row for each predictor."""
    frame, values = frame.rename(columns=str), np.zeros((len(predictors), len(frame)))
    if absent := [predictors[j].name for j in used if predictors[j].name not in frame]:
        raise InputError(f"The new cases lack {listed(absent)}. Give every predictor that the model uses.")
    for j in used:
        values[j] = predictors[j].encode(frame[predictors[j].name])
    enforce([Cells(Rows(frame.index), [predictors[j].name for j in used], values[used].T).finite()])
    return values


def dated(cells: pd.Series) -> pd.Series:
    try:
        return as_dates(cells)
    except CellError as error:
        remedy = " Or convert the column with pandas.to_datetime, or to a Categorical."
        raise InputError(
            f"Predictor {cells.name!r}: {cells.iloc[error.positions[0]]!r} {error.problem}{remedy}"
        ) from None


def identifies_rows(column: pd.Series) -> bool:
    """Text that never repeats explains nothing but the cases themselves."""
    if pd.api.types.is_numeric_dtype(kind := column.dtype) or kind.kind == "M" or isinstance(kind, pd.CategoricalDtype):
        return False
    return (count := column.count()) > 2 and column.nunique() == count


@dataclass(frozen=True)
class Columns:
    """The candidates at one node. Each array has a column for each of the node's cases."""

    ranks: Ints
    """A row for each ordered candidate. Equal values have equal ranks."""
    levels: np.ndarray
    """A row for each unordered one."""
    level_starts: Ints
    """Where each unordered candidate's levels start in a list of them all, and the list's end."""

    def of(self, cases: Ints) -> Columns:
        return Columns(self.ranks.take(cases, axis=1), self.levels.take(cases, axis=1), self.level_starts)

    @classmethod
    def none(cls, n: int) -> Columns:
        return cls(np.empty((0, n), np.int64), np.empty((0, n), np.int16), np.zeros(1, np.int64))

    @cached_property
    def keys(self) -> Ints:
        """Ranks with ties broken by position, which orders cases alike in a node and in its children."""
        return (self.ranks << _POSITION_BITS) | np.arange(self.ranks.shape[1])

    @cached_property
    def sorted_keys(self) -> Ints:
        return np.sort(self.keys, axis=1)

    def empty_products(self) -> tuple[Floats, Floats]:
        most = int(np.diff(self.level_starts).max()) if len(self.levels) else 0
        return np.empty(self.ranks.shape), np.zeros((len(self.levels), most, most))


@kernel
def _count_steps(ordered: Floats, order: Ints, out: Ints) -> None:
    rank = 1
    for k in range(len(order)):
        rank += k > 0 and ordered[k] != ordered[k - 1] and not np.isnan(ordered[k - 1])
        out[order[k]] = rank


def _ranks(values: Floats) -> Ints:
    """Within each row, from 1 and without gaps. Missing values share the last."""
    out = np.empty(values.shape, np.int64)

    def rank(j: int) -> None:
        order = values[j].argsort()
        _count_steps(values[j][order], order, out[j])

    in_threads(rank, range(len(values)), values.shape[1] > _THREADED_CASES)
    return out


class Design:
    """All predictors of all cases."""

    def __init__(self, columns: list[pd.Series], n_cases: int) -> None:
        check_unique(pd.Index([str(column.name) for column in columns], object), "predictor")
        if n_cases > POSITION:
            raise InputError(f"A tree takes at most {POSITION:,} cases.")
        # Sorted by name, so that ties between predictors do not depend on the order of the columns.
        given = sorted(columns, key=lambda column: str(column.name))
        self.predictors = [Predictor.of(column) for column in given]
        self.values = np.array(list(map(Predictor.encode, self.predictors, given, strict=True)))

        self.widths = np.array([predictor.width for predictor in self.predictors], np.int64)
        ordered, unordered = np.flatnonzero(self.widths <= 0), np.flatnonzero(self.widths > 0).tolist()
        values = self.values.reshape(-1, n_cases)[ordered]
        ranks, missing = _ranks(values), np.isnan(values)
        # Missing values sort last; a second candidate with them first lets them go either way.
        rows = np.repeat(np.arange(len(ordered)), 1 + missing.any(axis=1))
        if len(rows) > len(ordered):
            ranks = np.where(missing[rows] & (np.diff(rows, prepend=-1) == 0)[:, None], 0, ranks[rows])
        owners = ordered[rows].tolist()
        self.owners = np.array(owners + unordered, np.int64)
        """The predictor of each candidate, ordered ones first."""
        level_starts = np.cumsum([0, *(len(self.predictors[j].levels) for j in unordered)])
        levels = self.values[unordered].astype(np.int16)
        self.columns = Columns(ranks, levels, level_starts)

    @property
    def gaps(self) -> dict[str, int]:
        """How many cases lack each predictor that any lack."""
        counts = np.isnan(self.values).sum(axis=-1)
        own = [j for j, predictor in enumerate(self.predictors) if counts[j] or MISSING in predictor.levels]
        return {self.predictors[j].name: int(self.known(j).isna().sum()) for j in own}

    def known(self, j: int) -> pd.Series:
        """A predictor's numbers, or its categories' codes as whole numbers, with gaps where it is missing."""
        predictor, values = self.predictors[j], pd.Series(self.values[j])
        if predictor.kind != "unordered":
            return values
        return values.astype("Int64").mask(
            values == (predictor.levels.index(MISSING) if MISSING in predictor.levels else -1)
        )
