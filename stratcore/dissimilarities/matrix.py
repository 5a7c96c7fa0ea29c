"""Dissimilarities between labelled cases: in memory, on disk, or implied by coordinates."""

import html
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from stratcore.compute import Floats, MapWork, in_threads, spans
from stratcore.dissimilarities import tiles
from stratcore.dissimilarities.counts import Abundances
from stratcore.dissimilarities.measure import Tile
from stratcore.dissimilarities.options import MeasureOptions
from stratcore.dissimilarities.supplied import matrix_rules
from stratcore.dissimilarities.tiles import MOST_IN_MEMORY
from stratcore.errors import InputError, NotHereError, listed
from stratcore.frames import as_numbers
from stratcore.rules import Rows, enforce, id_rules

_TILES_IN_A_BATCH = 200  # 100 MB, and worth a trip to a cluster
_CASES_PER_COORDINATE = 4  # with fewer, reading a matrix is quicker than reading the coordinates


@dataclass(frozen=True)
class Response:
    """What dissimilarities are measured on."""

    frame: Abundances
    options: MeasureOptions
    costs: pd.DataFrame | None = None
    phylogeny: pd.DataFrame | None = None
    taxonomy: pd.Series | None = None
    weights: Floats | None = None
    left_out: pd.Series | None = None
    """Why each sample that was filtered out was. None until the frame has been prepared."""
    notes: tuple[str, ...] = ()

    def of(self, rows: np.ndarray) -> Response:
        return replace(self, frame=self.frame.take(rows), weights=None if self.weights is None else self.weights[rows])


@dataclass(frozen=True)
class Variables:
    """A response as the leaves of a tree are described by it."""

    kind: Literal["abundances", "numbers", "series", "states"]
    names: list[str]
    values: np.ndarray
    """The `quantity` that the measure compares; for sequences, positions in `states`, with -1 for none."""
    measured: np.ndarray
    """As the measure saw them, after any transform."""
    states: Sequence[str] = ()
    quantity: str = "values"


@dataclass(repr=False)
class Dissimilarity:
    """Dissimilarities between cases, labelled by `ids`. Get one from `stratcore.dissimilarity` or `from_matrix`."""

    ids: pd.Index
    tiler: Callable[[], Tile] | None = None
    """Prepares the measure, which for sequences is most of the work."""
    stored: np.ndarray | None = None
    coordinates: Floats | None = None
    """Points whose Euclidean distances are the dissimilarities, where the measure has them."""
    response: Response | None = None
    variables: Variables | None = None
    notes: list[str] = field(default_factory=list)
    file: Path | None = None
    """Holds a matrix past memory, for as long as a flow runs."""

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Dissimilarity {self.response.options.metric if self.response else 'supplied'}, {len(self):,} cases>"

    def _repr_html_(self) -> str:
        first = slice(0, min(len(self), 6))
        corner = self.tile(first, first) if self.stored is None else self.stored[first, first]
        table = pd.DataFrame(corner, self.ids[first], self.ids[first])
        return f"<p>{html.escape(repr(self)[1:-1])}</p>{table.to_html()}"

    def __getstate__(self) -> dict[str, Any]:
        """A matrix past memory travels as its file's name. If that has gone, a measure is computed again."""
        state = {key: value for key, value in vars(self).items() if key != "tile"}
        return state | {"stored": None, "tiler": self.response and self.tiler} if self.file else state

    @cached_property
    def tile(self) -> Tile:
        if not self.tiler:
            raise NotHereError(f"The matrix was kept in {self.file}, which this process cannot read.")
        return self.tiler()

    @property
    def needs_matrix(self) -> bool:
        """Whether a tree is better grown on the matrix than on coordinates."""
        if self.coordinates is None:
            return True
        return len(self) <= min(MOST_IN_MEMORY, _CASES_PER_COORDINATE * self.coordinates.shape[1])

    @property
    def values(self) -> np.ndarray:
        """The square matrix. Past 20,000 cases it is float32, in a temporary file."""
        return self.fill()

    def fill(self, map_work: MapWork = map, folder: Path | None = None) -> np.ndarray:
        """Compute the matrix, once. One past memory goes into `folder`, where other processes can read it."""
        if self.stored is None and self.file and self.file.exists():
            self.stored = np.load(self.file, mmap_mode="r")
        if self.stored is None:
            self.stored = self._in_memory(map_work) if len(self) <= MOST_IN_MEMORY else self._on_disk(map_work, folder)
            vars(self).pop("tile", None)
        return self.stored

    def _tiles(self, corners: list[tiles.Corner]) -> list[Floats]:
        tile = self.tile
        return in_threads(lambda corner: tile(*corner), corners)

    def _in_memory(self, map_work: MapWork) -> Floats:
        corners = tiles.lower_triangle(len(self))
        batches = [corners[part] for part in spans(len(corners), _TILES_IN_A_BATCH)]
        if map_work is map or len(batches) == 1 or (self.variables and self.variables.states):
            return tiles.square(self.tile, len(self))
        out = tiles.empty_square(len(self))
        for batch, computed in zip(batches, map_work(self._tiles, batches), strict=True):
            for (rows, columns), tile in zip(batch, computed, strict=True):
                tiles.place(tile, rows.start, columns.start, out)
        return out

    def _stripe(self, rows: slice) -> np.ndarray:
        return tiles.stripe(self.tile, len(self), rows)

    def _on_disk(self, map_work: MapWork, folder: Path | None) -> np.ndarray:
        with tempfile.TemporaryDirectory(prefix="stratcore-") as temporary:  # the mapping outlives the file's name
            path = Path(folder or temporary) / "matrix.npy"
            stripes = partial(map_work, self._stripe, spans(len(self), tiles.SIDE))
            self.file = path if folder or self.response else None
            return tiles.on_disk(path, len(self), np.dtype(np.float32), stripes)

    def to_frame(self) -> pd.DataFrame:
        """The square matrix, labelled by ID."""
        return pd.DataFrame(self.values, self.ids, self.ids, copy=False)

    @classmethod
    def from_matrix(cls, matrix: pd.DataFrame | np.ndarray, ids: Sequence[object] | None = None) -> Dissimilarity:
        """Check a square matrix. A frame's columns are matched to its rows by label; `ids` label an array."""
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not len(matrix):
            raise InputError(f"A dissimilarity matrix must be square, and this one has shape {matrix.shape}.")
        labels = pd.RangeIndex(len(matrix)) if ids is None else pd.Index(ids)
        if isinstance(matrix, pd.DataFrame):
            labels, columns = matrix.index, matrix.columns.astype(str)
            enforce(id_rules(Rows(labels)))
            if absent := [name for name in labels.astype(str) if name not in columns]:
                raise InputError(f"The matrix has no column for {listed(absent)}. Label columns as the rows.")
            matrix = as_numbers(matrix.iloc[:, columns.get_indexer(labels.astype(str))])
        if len(labels) != len(matrix):
            raise InputError(f"There are {len(labels):,} IDs for a matrix of {len(matrix):,} rows.")
        values = as_matrix(matrix)
        rules, exact = matrix_rules(Rows(labels), values)
        enforce(rules)
        return cls(labels, stored=values) if exact else cls(labels, partial(_evened_out, values))


def _evened_out(values: np.ndarray) -> Tile:
    return lambda rows, columns: np.maximum((values[rows, columns] + values[columns, rows].T) / 2, 0, dtype=float)


def as_matrix(values: np.ndarray) -> np.ndarray:
    """Contiguous rows of float32 or float64, with no copy where they already are."""
    if values.dtype in (np.float32, np.float64) and values.flags.c_contiguous:
        return values
    copy = tiles.empty_square(len(values))
    copy[:] = values
    return copy
