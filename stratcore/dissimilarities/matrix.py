"""Dissimilarities between labelled cases: in memory, on disk, or implied by coordinates."""

import mmap
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import psutil

from stratcore.compute import Floats, in_threads, spans
from stratcore.errors import InputError, listed
from stratcore.frames import LARGEST_NUMBER, check_unique, numeric_matrix
from stratcore.kernels import kernel

Tile = Callable[[slice, slice], Floats]
"""Computes the dissimilarities from some cases (rows) to others (columns)."""

MOST_IN_MEMORY = 20_000
MOST_ON_DISK = 200_000
ROUNDING = 1e-3
"""The asymmetry that is put down to rounding, as a share of the largest entry."""
_TILE = 256


@dataclass(frozen=True)
class Response:
    """What the dissimilarities were measured on, kept to describe a tree's leaves."""

    kind: Literal["abundances", "numbers", "series", "states"]
    variables: list[str]
    values: np.ndarray
    """As given; for sequences, positions in `states`, with -1 for none."""
    measured: np.ndarray | None = None
    """As the measure saw them, after any transform."""
    states: Sequence[str] = ()


@dataclass(repr=False)
class Dissimilarity:
    ids: pd.Index
    metric: str = "supplied"
    tiler: Callable[[], Tile] | None = None
    """Prepares the measure, which for sequences is most of the work."""
    stored: np.ndarray | None = None
    coordinates: Floats | None = None
    """Points whose Euclidean distances are the dissimilarities, where the measure has them."""
    response: Response | None = None
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Dissimilarity {self.metric}, {len(self):,} cases>"

    @property
    def needs_matrix(self) -> bool:
        """Whether a tree is better grown on the matrix than on coordinates."""
        if self.coordinates is None:
            return True
        return len(self) <= min(MOST_IN_MEMORY, 4 * self.coordinates.shape[1])

    @property
    def values(self) -> np.ndarray:
        """The square matrix. Past MOST_IN_MEMORY cases it is float32, in a temporary file."""
        if self.stored is None and len(self) <= MOST_IN_MEMORY:
            check_memory(len(self))
            self.stored = np.empty((len(self), len(self)))
            self.fill(self.stored)
        elif self.stored is None:
            with tempfile.TemporaryDirectory(prefix="stratcore-") as folder:
                path = reserve_matrix(Path(folder) / "matrix.npy", len(self))
                self.write_rows(path, slice(0, len(self)))
                self.stored = np.load(path, mmap_mode="r")  # the mapping outlives the file's name
        return self.stored

    def fill(self, out: np.ndarray) -> None:
        """Compute the lower triangle and mirror it."""
        assert self.tiler is not None
        tile, blocks = self.tiler(), spans(len(self), _TILE if len(self) > 2_000 else _TILE // 2)

        def fill_one(pair: tuple[slice, slice]) -> None:
            rows, columns = pair
            _place(tile(rows, columns), rows.start, columns.start, out)

        in_threads(fill_one, [(a, b) for i, a in enumerate(blocks) for b in blocks[: i + 1]])

    def write_rows(self, path: Path, rows: slice) -> None:
        """Write whole rows into a reserved file. Separate processes may write separate rows."""
        assert self.tiler is not None
        if rows == slice(0, len(self)) and len(self) <= MOST_IN_MEMORY:
            with path.open("wb") as file:
                return np.save(file, self.values)
        tile, mapped = self.tiler(), np.load(path, mmap_mode="r")

        def write_stripe(span: slice) -> None:
            own = slice(rows.start + span.start, rows.start + span.stop)
            stripe = np.empty((span.stop - span.start, len(self)), mapped.dtype)
            for columns in spans(len(self), 2 * _TILE):
                stripe[:, columns] = tile(own, columns)
            np.fill_diagonal(stripe[:, own], 0)
            with path.open("r+b") as file:
                file.seek(mapped.offset + own.start * mapped.strides[0])
                file.write(stripe.data)

        in_threads(write_stripe, spans(rows.stop - rows.start, _TILE))

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.values, self.ids, self.ids, copy=False)

    @classmethod
    def from_matrix(cls, matrix: pd.DataFrame | np.ndarray, ids: Sequence[object] | None = None) -> "Dissimilarity":
        """Check a square matrix. A frame's columns are matched to its rows by label."""
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
            raise InputError(f"A dissimilarity matrix must be square, and this one has shape {matrix.shape}.")
        if isinstance(matrix, pd.DataFrame):
            check_unique(matrix.index, "ID")
            columns = matrix.columns.astype(str)
            if absent := [name for name in matrix.index.astype(str) if name not in columns]:
                raise InputError(f"The matrix has no column for {listed(absent)}. Label columns as the rows.")
            labels, values = (
                matrix.index,
                numeric_matrix(matrix.iloc[:, columns.get_indexer(matrix.index.astype(str))]),
            )
        else:
            labels, values = pd.RangeIndex(len(matrix)) if ids is None else pd.Index(ids), matrix
            check_unique(labels, "ID")
            if len(labels) != len(values):
                raise InputError(f"There are {len(labels):,} IDs for a matrix of {len(values):,} rows.")
        values = as_matrix(values)
        rows = row_checks(values)
        for name, (limit, problem) in matrix_limits(rows).items():
            if (failed := np.flatnonzero(~(rows[name] <= limit))).size:
                row, column = labels[failed[0]], labels[rows[f"{name}_at"].iloc[failed[0]]]
                raise InputError(f"Matrix row {str(row)!r}, column {str(column)!r}: {problem}")
        exact = not (rows["asymmetry"].any() or rows["diagonal"].any() or rows["negative"].any())
        if exact:
            return cls(labels, stored=values)
        return cls(labels, tiler=lambda: lambda a, b: np.maximum((values[a, b] + values[b, a].T) / 2, 0, dtype=float))


def as_matrix(values: np.ndarray) -> np.ndarray:
    """Contiguous rows of float32 or float64, with no copy where they already are."""
    usable = values.dtype in (np.float32, np.float64) and values.flags.c_contiguous
    if not usable:
        check_memory(len(values))
    return values if usable else np.ascontiguousarray(values, float)


@kernel
def _place(tile: Floats, top: int, left: int, out: Floats) -> None:
    for i in range(tile.shape[0]):
        row = out[top + i, left:]
        for j in range(tile.shape[1]):
            row[j] = tile[i, j]
    for j in range(tile.shape[1]):
        row = out[left + j, top:]
        for i in range(j if top == left else 0, tile.shape[0]):
            row[i] = tile[i, j]
        if top == left:
            row[j] = 0.0


@kernel
def _check_rows(values: Floats, first: int, worst: Floats, at: np.ndarray) -> None:
    for left in range(0, len(values), 64):
        for r in range(len(worst)):
            i = first + r
            for j in range(left, min(left + 64, len(values))):
                value = np.float64(values[i, j])
                unusable = 0.0 if abs(value) <= LARGEST_NUMBER else 1.0
                faults = (unusable, -value, abs(value - values[j, i]), abs(value) if i == j else 0.0, value)
                for k in range(5):
                    if faults[k] > worst[r, k]:
                        worst[r, k], at[r, k] = faults[k], j


def row_checks(values: np.ndarray) -> pd.DataFrame:
    """The worst of each fault in each row, and the column that it is at."""
    names = ["unusable", "negative", "asymmetry", "diagonal", "largest"]
    worst, at = np.zeros((len(values), 5)), np.zeros((len(values), 5), np.int64)

    def check(rows: slice) -> None:
        _check_rows(values, rows.start, worst[rows], at[rows])
        release_pages(values)

    in_threads(check, spans(len(values), _TILE))
    return pd.DataFrame(worst, columns=names).join(pd.DataFrame(at, columns=names).add_suffix("_at"))


def matrix_limits(rows: pd.DataFrame) -> dict[str, tuple[float, str]]:
    """The most that each fault may be, and what to tell the user when it is more."""
    largest = float(rows["largest"].where(rows["unusable"] == 0, 0).max())
    return {
        "unusable": (0.0, "the dissimilarity is missing or infinite. Give every pair a finite value."),
        "negative": (1e-6 * largest, "the dissimilarity is negative. Give values of 0 or more."),
        "diagonal": (1e-6 * largest, "the diagonal is not 0. If these are similarities, convert them first."),
        "asymmetry": (ROUNDING * largest, "the value differs from its mirror image. Make the matrix symmetric."),
    }


def check_memory(n: int) -> None:
    needed, available = 8 * n * n, psutil.virtual_memory().available
    if needed > available:
        raise InputError(
            f"A matrix of {n:,} cases needs {needed / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB "
            "is free. Use fewer cases, or a metric that needs no matrix, such as hellinger."
        )


def reserve_matrix(path: Path, n: int) -> Path:
    """Create an empty .npy file for the matrix, unless it would not fit."""
    dtype = np.dtype(np.float64 if n <= MOST_IN_MEMORY else np.float32)
    needed, free = dtype.itemsize * n * n, shutil.disk_usage(path.parent).free
    if n > MOST_ON_DISK or needed > free:
        raise InputError(
            f"A matrix of {n:,} cases needs {needed / 1e9:,.1f} GB of disk. The limit is {MOST_ON_DISK:,} cases, "
            f"and {free / 1e9:,.1f} GB is free. Use fewer cases, or a metric that needs no matrix, such as hellinger."
        )
    np.lib.format.open_memmap(path, "w+", dtype, (n, n))
    return path


def release_pages(values: np.ndarray) -> None:
    """Hand a large mapped file's pages back to the system's cache, which may drop them."""
    if len(values) > MOST_IN_MEMORY and isinstance(values, np.memmap) and values.mode == "r":
        base = values.base
        if isinstance(base, mmap.mmap):
            base.madvise(mmap.MADV_DONTNEED)
