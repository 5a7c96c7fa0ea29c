"""Kemeny-Snell distances between orderings with ties."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from stratcore.compute import Floats, Ints
from stratcore.errors import InputError
from stratcore.strata.partition import best_boundaries, strata_of

_MOST_CELLS = 25_000_000  # of the contingency table, of which several copies are made


def distance_between(a: Ints, b: Ints) -> float:
    """The distance between two numberings of the same objects, from their contingency table."""
    n = len(a)
    if n < 2:
        return 0.0
    rows, columns = a.max() + 1, b.max() + 1
    table = np.bincount(a * columns + b, minlength=rows * columns).reshape(rows, columns).astype(float)
    above = np.cumsum(table, axis=0) - table
    above_right = np.cumsum(above[:, ::-1], axis=1)[:, ::-1] - above
    reversed_pairs = (table * above_right).sum()
    tied_in_one = (np.square(table.sum(axis=0)).sum() + np.square(table.sum(axis=1)).sum()) / 2
    tied_in_one -= np.square(table).sum()
    return float((2 * reversed_pairs + tied_in_one) / (n * (n - 1)))


def kemeny_snell(a: ArrayLike, b: ArrayLike) -> float:
    """0 for the same strata, 1 for a strict order and its reverse. Series are matched by ID.

    Objects that either leaves unplaced are left out.
    """
    both = pd.DataFrame({"a": a, "b": b}).dropna()
    codes = [pd.factorize(both[side], sort=True)[0] for side in ("a", "b")]
    if len(both) and (codes[0].max() + 1) * (codes[1].max() + 1) > _MOST_CELLS:
        raise InputError("kemeny_snell compares strata, and these have thousands of distinct values each.")
    return distance_between(*codes)


def distance_by_object(a: Ints, b: Ints) -> Floats:
    """Each object's mean distance from the others. Their mean is the distance, and their spread gives its error."""
    cells, cell, counts = np.unique(a * (b.max() + 1) + b, return_inverse=True, return_counts=True)
    first, second = (np.sign(own[:, None] - own) for own in np.divmod(cells, b.max() + 1))
    return (np.abs(first - second) @ counts / 2 / max(len(a) - 1, 1))[cell]


def strata_by_criterion(normalized: Floats, n_strata: int) -> Iterator[Ints]:
    """The best cut of each criterion alone."""
    return (strata_of(x, best_boundaries(x, n_strata)) for x in normalized)


def distances_to_criteria(normalized: Floats, strata: Ints, n_strata: int) -> Floats:
    return np.array([distance_between(strata, own) for own in strata_by_criterion(normalized, n_strata)])
