"""Builds a matrix from tiles: in memory from its lower triangle, or on disk from whole rows."""

import mmap
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from stratcore.compute import Floats, in_threads, spans
from stratcore.dissimilarities.measure import Tile
from stratcore.errors import InputError
from stratcore.kernels import kernel

MOST_IN_MEMORY = 20_000  # cases: 3.2 GB
MOST_ON_DISK = 200_000  # cases: 160 GB
SIDE = 256  # a tile and its cases' columns then stay in the processor's cache
_REMEDY = "Use fewer cases, or a metric that needs no matrix, such as hellinger."
Corner = tuple[slice, slice]


@kernel
def place(tile: Floats, top: int, left: int, out: Floats) -> None:
    """Write a tile of the lower triangle, and its mirror image."""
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


def lower_triangle(size: int) -> list[Corner]:
    blocks = spans(size, SIDE if size > 8 * SIDE else SIDE // 2)  # a small matrix still feeds every thread
    return [(rows, columns) for k, rows in enumerate(blocks) for columns in blocks[: k + 1]]


def check_memory(size: int) -> None:
    if size <= SIDE:
        return
    import psutil

    needed, free = 8 * size * size / 1e9, psutil.virtual_memory().available / 1e9
    if needed > free:
        raise InputError(
            f"A matrix of {size:,} cases needs {needed:,.1f} GB of memory, and {free:,.1f} GB is free. {_REMEDY}"
        )


def empty_square(size: int) -> Floats:
    check_memory(size)
    return np.empty((size, size))


def square(tile: Tile, size: int) -> Floats:
    out = empty_square(size)
    in_threads(lambda corner: place(tile(*corner), corner[0].start, corner[1].start, out), lower_triangle(size))
    return out


def stripe(tile: Tile, size: int, rows: slice) -> np.ndarray:
    """Whole rows, as they are kept on disk."""
    out = np.empty((rows.stop - rows.start, size), np.float32)
    in_threads(lambda columns: np.copyto(out[:, columns], tile(rows, columns)), spans(size, 2 * SIDE))
    np.fill_diagonal(out[:, rows], 0)
    return out


def on_disk(path: Path, size: int, dtype: np.dtype, stripes: Callable[[], Iterable[np.ndarray]]) -> np.ndarray:
    """Write a matrix stripe by stripe, unless it would not fit, and map it."""
    needed, free = dtype.itemsize * size * size / 1e9, shutil.disk_usage(path.parent).free / 1e9
    if size > MOST_ON_DISK or needed > free:
        limits = f"The limit is {MOST_ON_DISK:,} cases, and {free:,.1f} GB is free."
        raise InputError(f"A matrix of {size:,} cases needs {needed:,.1f} GB of disk. {limits} {_REMEDY}")
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": (size, size)})
        file.writelines(rows.data for rows in stripes())
    return np.load(path, mmap_mode="r")


def release_pages(values: np.ndarray) -> None:
    """Hand a large mapped file's pages back to the system's cache, which may drop them."""
    if len(values) > MOST_IN_MEMORY and getattr(values, "mode", "") == "r" and isinstance(values.base, mmap.mmap):
        values.base.madvise(mmap.MADV_DONTNEED)
