"""The checked objects of one stratification, in an order that their rows' order cannot change."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stratcore.compute import Floats, Ints
from stratcore.errors import InputError, listed
from stratcore.frames import check_unique, finite_or_missing

MOST_CRITERIA = 200


@dataclass(frozen=True)
class Objects:
    ids: pd.Index
    criteria: list[str]
    rows: Ints
    """Positions in `ids` of the objects that have every criterion."""
    values: Floats
    """A row for each criterion, a column for each of `rows`."""
    reasons: pd.Series
    """Why each other object cannot be placed, by its position in `ids`."""

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Objects":
        criteria = [str(name) for name in frame.columns]
        if not 1 <= len(criteria) <= MOST_CRITERIA:
            raise InputError(f"Give 1 to {MOST_CRITERIA} criteria, not {len(criteria):,}.")
        check_unique(pd.Index(criteria), "criterion")
        check_unique(frame.index, "ID")
        columns = [finite_or_missing(frame.iloc[:, j]) for j in range(len(criteria))]

        # Sorting by a hash of the values makes every sum, sample and draw the same for any row order.
        key, incomplete = np.zeros(len(frame), np.uint64), np.zeros(len(frame), bool)
        for column in columns:
            key ^= (column + 0.0).view(np.uint64)
            key ^= key >> np.uint64(32)
            key *= np.uint64(0x9E3779B97F4A7C15)
            key ^= key >> np.uint64(29)
            incomplete |= np.isnan(column)
        rows = np.argsort(key)
        rows = rows[~incomplete[rows]]
        values = np.empty((len(columns), len(rows)))
        for j, column in enumerate(columns):
            np.take(column, rows, out=values[j], mode="clip")

        unplaced = np.flatnonzero(incomplete)
        patterns, pattern = np.unique(np.isnan([c[unplaced] for c in columns]).T, axis=0, return_inverse=True)
        texts = np.array([f"missing {listed(np.array(criteria)[gaps])}" for gaps in patterns], object)
        return cls(frame.index, criteria, rows, values, pd.Series(texts[pattern.ravel()], unplaced, dtype=object))

    def check_enough_for(self, n_strata: int) -> None:
        distinct = self.distinct()
        if distinct < n_strata:
            raise InputError(
                f"{n_strata} strata need {n_strata} complete rows that differ, and there are {distinct}. "
                "Ask for fewer strata, or add rows."
            )

    def distinct(self) -> int:
        """Equal rows are neighbours in this order."""
        changes = np.zeros(max(len(self.rows) - 1, 0), bool)
        for column in self.values:
            changes |= column[1:] != column[:-1]
        return int(changes.sum()) + bool(len(self.rows))

    def spread(self, per_object: np.ndarray) -> Floats:
        """Values in the order of `ids` on the last axis, NaN for unplaced objects."""
        full = np.full((*per_object.shape[:-1], len(self.ids)), np.nan)
        full[..., self.rows] = per_object
        return full


def groups_of(labels: pd.Series) -> Iterator[tuple[str | None, Ints]]:
    """Each group's name and row positions. Rows with no group come last, under None."""
    codes, names = pd.factorize(labels, sort=True)
    codes = np.where(codes < 0, len(names), codes)
    order = np.argsort(codes, kind="stable")
    parts = np.split(order, np.cumsum(np.bincount(codes, minlength=len(names) + 1))[:-1])
    texts = [str(int(name)) if isinstance(name, float) and name.is_integer() else str(name) for name in names]
    yield from ((name, rows) for name, rows in zip([*texts, None], parts, strict=True) if len(rows))
