"""The cases of one analysis: response, predictors, weights and blocks, joined by ID."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd

from stratcore.compute import Floats, Ints
from stratcore.dissimilarities.matrix import Dissimilarity
from stratcore.errors import InputError, listed
from stratcore.frames import finite_or_missing
from stratcore.tables.ids import match_ids
from stratcore.trees.geometry import Geometry
from stratcore.trees.matrix_geometry import MatrixGeometry
from stratcore.trees.permutations import Shuffler
from stratcore.trees.predictors import Columns, Design, identifies_rows
from stratcore.trees.vector_geometry import VectorGeometry

PerCase: TypeAlias = pd.Series | str | None
"""Values by ID, or the name of the predictors' column that holds them."""


@dataclass(repr=False)
class Cases:
    dissimilarity: Dissimilarity
    at: Ints
    """Each case's position in the dissimilarity."""
    frame: pd.DataFrame
    """The predictors, in the cases' order."""
    weights: Floats
    blocks: Ints | None
    notes: list[str]

    @cached_property
    def ids(self) -> pd.Index:
        return self.dissimilarity.ids[self.at]

    @cached_property
    def id_rank(self) -> Ints:
        """Random draws follow this order, so the order of the rows cannot change them."""
        rank = np.empty(len(self.ids), np.int64)
        rank[self.ids.astype("str").argsort()] = np.arange(len(rank))
        return rank

    @cached_property
    def design(self) -> Design:
        return Design(self.frame)

    @cached_property
    def geometry(self) -> Geometry:
        d = self.dissimilarity
        if d.needs_matrix or d.coordinates is None:
            return MatrixGeometry(d.values, self.at, self.weights)
        return VectorGeometry(d.coordinates, self.at, self.weights)

    def shuffler(self, cases: Ints, columns: Columns) -> Shuffler:
        return Shuffler(columns, self.id_rank[cases], None if self.blocks is None else self.blocks[cases])

    def sample(self, most: int) -> Ints:
        """Up to `most` cases, evenly spaced in the order of their IDs."""
        return np.argsort(self.id_rank)[:: -(-len(self.ids) // most)]


def per_case(given: pd.Series | str, what: str, predictors: pd.DataFrame) -> pd.Series:
    """A complete value for each row of the predictors."""
    if isinstance(given, str) and given not in predictors:
        raise InputError(f"{what}: the predictors have no column {given!r}.")
    if not isinstance(given, str | pd.Series):
        raise InputError(f"{what}: give a Series indexed by ID, or the name of a column of the predictors.")
    values = (
        predictors[given]
        if isinstance(given, str)
        else given.set_axis(given.index.astype("str")).reindex(predictors.index.astype("str"))
    )
    if values.isna().any():
        raise InputError(f"{what}: the cases {listed(values.index[values.isna()])} have none. Fill them in.")
    return values


def join(
    response: Dissimilarity | pd.DataFrame, predictors: pd.DataFrame, weights: PerCase = None, blocks: PerCase = None
) -> Cases:
    if not isinstance(response, Dissimilarity):
        response = Dissimilarity.from_matrix(response)
    match = match_ids(response.ids, predictors.index)
    at, notes = np.flatnonzero(match.rows >= 0), response.notes + match.notes
    frame = predictors.iloc[match.rows[at]]

    sizes = np.ones(len(at)) if weights is None else finite_or_missing(per_case(weights, "weights", frame))
    if (sizes < 0).any():
        raise InputError(f"weights: the cases {listed(frame.index[sizes < 0])} have negative ones.")
    if not sizes.all():
        notes.append(f"Cases with a weight of 0 take no part in the fit: {listed(frame.index[sizes == 0])}.")
        at, frame, sizes = at[sizes > 0], frame[sizes > 0], sizes[sizes > 0]
    if len(at) < 3:
        raise InputError(f"The analysis needs 3 cases or more, and there are {len(at)}.")
    codes = None if blocks is None else pd.factorize(per_case(blocks, "blocks", frame).astype("str"), sort=True)[0]

    frame = frame.drop(columns=[name for name in (weights, blocks) if isinstance(name, str)])
    if labels := [name for name, column in frame.items() if identifies_rows(column)]:
        notes.append(f"Not used as predictors, being different in every row: {listed(labels)}.")
    return Cases(response, at, frame.drop(columns=labels), np.array(sizes), codes, notes)
