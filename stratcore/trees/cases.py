"""The cases of one analysis: response, predictors, weights and blocks, joined by ID."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stratcore.compute import TINY, Bools, Floats, Ints, single_threaded
from stratcore.dates import mostly_dates
from stratcore.dissimilarities.matrix import Dissimilarity
from stratcore.dissimilarities.responses import measured_among
from stratcore.errors import InputError, counted, listed, suggestion
from stratcore.frames import as_numbers, as_text
from stratcore.rules import Cells, Rows, Rule, id_rules
from stratcore.tables.ids import match_ids
from stratcore.tables.roles import less_codes
from stratcore.trees.geometry import Geometry
from stratcore.trees.matrix_geometry import MatrixGeometry
from stratcore.trees.permutations import Permuter, Shuffler, mostly_between
from stratcore.trees.predictors import Columns, Design, dated, identifies_rows
from stratcore.trees.vector_geometry import VectorGeometry

type PerCase = pd.Series | str | None
"""Values by ID, or the name of the predictors' column that holds them."""
type Coordinates = pd.DataFrame | Sequence[str]
"""A frame by ID, or the names of the predictors' columns."""
_SAMPLED_FOR_DIMENSIONS = 200
FEW_BLOCKS = 8  # fewer, split evenly, cannot reach p = 0.05
_MOST_NAMED = 8
_FEWEST_CASES = 3  # two on one side of a fold, and one held out


@dataclass(frozen=True)
class Predictors:
    """What is known of each case besides its response. Every column follows `rows`."""

    rows: Rows
    frame: pd.DataFrame
    roles: dict[str, pd.Series] = field(default_factory=dict)
    """The `weights`, `blocks` and `folds` that were given."""
    groupings: list[pd.Series] = field(default_factory=list)
    """To test one by one, by PERMANOVA."""
    places: list[pd.Series] = field(default_factory=list)
    """The coordinates."""

    @cached_property
    def columns(self) -> list[pd.Series]:
        return [column for _, column in self.frame.items()]

    @classmethod
    def of(cls, frame: pd.DataFrame, coordinates: Coordinates = (), **roles: PerCase) -> Predictors:
        found = {role: _per_case(given, role, frame) for role, given in roles.items() if given is not None}
        axes = [column for _, column in coordinates.items()] if isinstance(coordinates, pd.DataFrame) else coordinates
        axes = [axes] if isinstance(axes, str) else axes
        places = [_per_case(axis, "coordinates", frame) for axis in axes]
        named = [name for name in [*roles.values(), *axes] if isinstance(name, str)]
        frame = frame.drop(columns=named) if named else frame.copy(deep=False)
        given = cls(Rows(frame.index), frame, found, places=places)
        changed = {j: own for j, column in enumerate(given.columns) if (own := _understood(column)) is not column}
        for j, column in changed.items():
            frame.isetitem(j, column)
        return replace(given) if changed else given  # a copy forgets the cached columns


def _understood(column: pd.Series) -> pd.Series:
    """Text as dates, or without its codes for a missing value."""
    if column.dtype.kind != "O" or column.dtype not in ("str", object):
        return column
    if mostly_dates(column):
        return dated(as_text(column))
    return less_codes(column) if column.dtype == "str" else column


def _per_case(given: pd.Series | str, role: str, frame: pd.DataFrame) -> pd.Series:
    if isinstance(given, str):
        if given not in frame:
            raise InputError(f"{role}: the predictors have no column {given!r}. {suggestion(given, map(str, frame))}")
        return frame[given]
    if not isinstance(given, pd.Series) or not given.index.is_unique:
        raise InputError(f"{role}: give a Series with each ID once, or the name of a column of the predictors.")
    return given.set_axis(given.index.astype("str")).reindex(frame.index.astype("str")).rename(given.name or role)


def predictor_rules(predictors: Predictors, responded: pd.Index | None = None) -> list[Rule]:
    """Values are checked only in the rows whose IDs have `responded`, since no other row is used."""
    rows = predictors.rows
    all_used = responded is None or responded.equals(rows.ids)

    def cells(columns: list[pd.Series], values: list[Any]) -> Cells:
        table = np.array(values, float).reshape(len(columns), len(rows.ids)).T
        if not all_used:
            table[~rows.ids.astype("str").isin(pd.Index(responded, "str"))] = 1
        return Cells(rows, [str(column.name) for column in columns], table)

    weights = [column for role, column in predictors.roles.items() if role == "weights"]
    numbers = [column for column in predictors.columns if column.dtype.kind == "f"] + weights + predictors.places
    needed = [*predictors.roles.values(), *predictors.places]
    return [
        *id_rules(rows),
        cells(numbers, list(map(as_numbers, numbers))).finite(),
        cells(weights, list(map(as_numbers, weights))).within("no weight is negative", "is a negative weight.", low=0),
        cells(needed, [np.where(column.isna(), np.nan, 1) for column in needed]).filled(
            "Fill it in, or remove the case."
        ),
    ]


def sum_of_squares(geometry: Geometry, weights: Floats, cases: Ints) -> float:
    return float(weights[cases] @ geometry.from_centre(geometry.sums(cases, Columns.none(len(cases))), cases))


def dimensions_of(geometry: Geometry, cases: Ints) -> float:
    """How many equal, independent axes would vary by chance as the response does, judged by some of the cases."""
    with single_threaded():  # or BLAS's threads would go on spinning beside those that grow the trees
        squared = geometry.squared_block(cases[:: -(-len(cases) // _SAMPLED_FOR_DIMENSIONS)])
    products = squared.mean(axis=0) + squared.mean(axis=1)[:, None] - squared - squared.mean()
    lengths = np.diagonal(products)
    across = (np.square(products).sum() - lengths @ lengths) / (products.size - len(lengths))
    return float(max(lengths.mean() ** 2 / max(across, TINY), 1))


@dataclass(repr=False)
class Cases:
    dissimilarity: Dissimilarity
    at: Ints
    """Each case's position in the dissimilarity."""
    predictors: Predictors
    chosen: Ints
    """Each case's position in the predictors."""
    design: Design
    weights: Floats
    responded: pd.Index
    """Every ID of the response, those left out included."""
    notes: list[str]

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "geometry"}  # it would copy the matrix

    @cached_property
    def ids(self) -> pd.Index:
        ids = self.dissimilarity.ids
        return ids.copy() if np.array_equal(self.at, np.arange(len(ids))) else ids[self.at]

    @cached_property
    def id_rank(self) -> Ints:
        """Random draws follow this order, so the order of the rows cannot change them."""
        rank = np.empty(len(self.ids), np.int64)
        rank[self.ids.astype("str").argsort()] = np.arange(len(rank))
        return rank

    def numbered(self, role: str) -> Ints | None:
        """Each case's block or fold, from 0."""
        column = self.predictors.roles.get(role)
        return None if column is None else pd.factorize(as_text(column.iloc[self.chosen]), sort=True)[0]

    @cached_property
    def blocks(self) -> Ints | None:
        return self.numbered("blocks")

    @cached_property
    def geometry(self) -> Geometry:
        if self.dissimilarity.needs_matrix or self.dissimilarity.coordinates is None:
            return MatrixGeometry(self.dissimilarity.values, self.at, self.weights)
        return VectorGeometry(self.dissimilarity.coordinates, self.at, self.weights)

    @property
    def units(self) -> Ints:
        """What is independent: each case's block, or else its own number."""
        return self.id_rank if self.blocks is None else self.blocks

    @cached_property
    def between_blocks(self) -> Bools:
        """For each candidate, whether its predictor describes whole blocks."""
        columns = (self.design.known(j) for j in range(len(self.design.predictors)))
        return np.array([self.blocks is not None and mostly_between(own, self.blocks) for own in columns])[
            self.design.owners
        ]

    @cached_property
    def dimensions(self) -> float:
        return dimensions_of(self.geometry, np.argsort(self.id_rank))

    @cached_property
    def total(self) -> float:
        """The sum of squares of all cases."""
        return self.sum_of_squares(np.arange(len(self.at)))

    def sum_of_squares(self, cases: Ints) -> float:
        return sum_of_squares(self.geometry, self.weights, cases)

    def from_own_centres(self, cases: Ints, groups: Ints) -> Floats:
        """Each of these cases' squared distance to the centre of its group."""
        everyone = np.full(len(self.at), groups.max() + 1)
        everyone[cases] = groups
        return self.geometry.from_group_centres(everyone)[cases]

    def check_usable(self, total: float) -> None:
        if not self.design.predictors:
            raise InputError(" ".join(["There is no predictor to split on. Give at least one.", *self.notes]))
        if not total > 0:
            raise InputError("All the dissimilarities are 0, so there is nothing to explain.")

    def among(self, rows: Ints) -> Cases:
        """Only these, with a measure that the others do not shape."""
        response = self.dissimilarity.response
        assert response
        measured, chosen = measured_among(self.dissimilarity, response, self.at[rows]), self.chosen[rows]
        design = Design([], len(rows))
        return replace(
            self,
            dissimilarity=measured,
            at=np.arange(len(rows)),
            chosen=chosen,
            design=design,
            weights=self.weights[rows],
        )

    def permuter(self, cases: Ints) -> Permuter:
        return Permuter(self.id_rank[cases], None if self.blocks is None else self.blocks[cases])

    def shuffler(self, cases: Ints, columns: Columns, between: Bools) -> Shuffler:
        return Shuffler(columns, self.permuter(cases), between)

    def few_blocks(self) -> str:
        """What too few blocks rule out, if there are so few."""
        if self.blocks is None or (count := int(self.blocks.max()) + 1) >= FEW_BLOCKS:
            return ""
        names = dict.fromkeys(self.design.predictors[j].name for j in self.design.owners[self.between_blocks])
        return bool(names) * (
            f"There are only {counted(count, 'block')}, and {listed(names)} hardly varies within any. So few cannot "
            "show that it matters, and not the blocks themselves: that takes about 8."
        )

    def sample(self, most: int) -> Ints:
        """Up to `most` cases, evenly spaced in the order of their IDs."""
        return np.argsort(self.id_rank)[:: -(-len(self.ids) // most)]


def select_cases(dissimilarity: Dissimilarity, predictors: Predictors) -> Cases:
    """The stage that keeps the cases that have a response, predictors and a weight above 0."""
    response = dissimilarity.response
    filtered = response.left_out if response and response.left_out is not None else pd.Series(dtype="str")
    responded = dissimilarity.ids.append(filtered.index) if len(filtered) else dissimilarity.ids
    match = match_ids(responded, predictors.rows.ids)
    at, notes = np.flatnonzero(match.rows[: len(dissimilarity)] >= 0), list(match.notes)
    weights = np.ones(len(at))
    if "weights" in predictors.roles:
        weights = as_numbers(predictors.roles["weights"])[match.rows[at]]
    if not weights.all():
        notes.append(f"Cases with a weight of 0 take no part in the fit: {listed(responded[at[weights == 0]])}.")
        at, weights = at[weights > 0], weights[weights > 0]
    if len(at) < _FEWEST_CASES:
        raise InputError(f"The analysis needs {_FEWEST_CASES} cases or more, and there are {len(at)}.")
    chosen = match.rows[at]
    takes_weights = response and response.options.is_estimated and response.options.measure.reads == "states"
    own = weights if takes_weights and "weights" in predictors.roles else None
    if response and (len(at) < len(dissimilarity) or own is not None):
        dissimilarity, at = measured_among(dissimilarity, response, at, own), np.arange(len(at))

    are_all = np.array_equal(chosen, np.arange(len(predictors.frame)))
    columns = predictors.columns if are_all else [column.iloc[chosen] for column in predictors.columns]
    if labels := [column.name for column in columns if identifies_rows(column)]:
        notes.append(f"Not used as predictors, being different in every row: {listed(labels)}.")
    design = Design([column for column in columns if column.name not in labels], len(at))
    if gaps := [f"{name} is missing for {counted(count, 'case')}" for name, count in design.gaps.items()]:
        notes.append(
            f"Cases with gaps were kept: {'; '.join(gaps[:_MOST_NAMED])}{'; and more' * (len(gaps) > _MOST_NAMED)}."
        )
    cases = Cases(dissimilarity, at, predictors, chosen, design, weights, responded, dissimilarity.notes + notes)
    cases.notes += filter(None, [cases.few_blocks()])
    return cases
