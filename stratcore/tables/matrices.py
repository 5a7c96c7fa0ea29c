"""Reads a ready matrix: labelled, PHYLIP, pairs or .npy."""

import hashlib
import io
import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stratcore.addresses import is_address
from stratcore.compute import Floats, Ints
from stratcore.dissimilarities.matrix import as_matrix
from stratcore.dissimilarities.tiles import check_memory
from stratcore.errors import InputError, listed
from stratcore.options import Location
from stratcore.tables.grid import decoded
from stratcore.tables.ids import loosely
from stratcore.tables.numbers import NUMBER_LIKE
from stratcore.tables.options import ReadOptions
from stratcore.tables.phylip import read_phylip
from stratcore.tables.reading import parse
from stratcore.tables.sources import Source, fetch, locate, steadily_open
from stratcore.tables.table import Table


@dataclass
class Matrix:
    ids: pd.Series
    values: np.ndarray
    """Not yet checked for symmetry or sign."""
    rows: Ints
    reading: dict[str, Any]


def _mirrored(values: Floats) -> Floats:
    """Fill a triangle, and the diagonal, where they were left wholly blank."""
    if np.isnan(np.diagonal(values)).all():
        np.fill_diagonal(values, 0)
    for side in (values, values.T):
        if all(np.isnan(side[i, i + 1 :]).all() for i in range(len(side))):
            for i in range(len(side)):
                side[i, i + 1 :] = side[i + 1 :, i]
    return values


def is_phylip(source: Source) -> bool:
    return bool(re.match(rb"(\xef\xbb\xbf)?\s*\d{1,9}[ \t]*\r?\n", source.data[:100]))


def _phylip(source: Source, text: str, encoding: str) -> Matrix:
    names, values = read_phylip(source.name, text)
    reading = {"format": "PHYLIP", "encoding": encoding, "file": source.name, "sha256": source.sha256}
    rows = np.arange(len(names)) + 2
    return Matrix(pd.Series(names, dtype="str"), _mirrored(values), rows, reading | {"rows": len(names)})


def _pairs(table: Table, value: int) -> Matrix:
    if table.reading["format"] == "text" and NUMBER_LIKE.match(table.headers[value]):  # mothur writes no header
        columns = zip(table.headers, table.cells, strict=True)
        table.cells = [pa.chunked_array([[top], *rest.chunks], pa.string()) for top, rest in columns]
        rows = np.append(table.rows[0] - 1, table.rows)
        table = Table(table.source, ["", "", ""], table.cells, rows, table.reading, table.decimal)
    name = table.names[value]
    ends = [table.text(other) for other in table.names if other != name]
    codes, ids = pd.factorize(pd.concat(ends), sort=True, use_na_sentinel=False)
    check_memory(len(ids))
    (a, b), given = np.split(codes, 2), table.numbers(name)
    values = np.full((len(ids), len(ids)), np.nan)
    values[a, b] = given
    if (clash := np.flatnonzero((values[a, b] != given) & ~np.isnan(given))).size:
        raise table.error(name, clash, "differs from a later row for the same pair. Keep one.")
    values = np.where(np.isnan(values), values.T, values)
    np.fill_diagonal(values, np.nan_to_num(np.diagonal(values)))
    if (absent := np.isnan(values)).any():
        i, j = divmod(int(absent.argmax()), len(ids))
        raise InputError(
            f"{table.source} has no value for the pair {ids[i]!r} and {ids[j]!r} (1 of {absent.sum() // 2:,}). "
            "An absent pair is not 0: export every pair, with no cut-off."
        )
    first_row = table.rows[np.unique(codes, return_index=True)[1] % len(table)]
    return Matrix(pd.Series(ids), values, first_row, table.reading | {"layout": "pairs"})


def _labelled(table: Table) -> Matrix:
    headers, names = pd.Index(table.headers, dtype="str"), table.names
    if len(names) == len(table) and headers.is_unique and all(map(table.is_numeric, names[:1])) and all(headers):
        values = np.column_stack(table.many_numbers(names))
        return Matrix(pd.Series(headers), _mirrored(values), table.rows, table.reading)
    key = next((name for name in (names[0], names[-1]) if table.text(name).isin(headers).mean() > 0.5), names[0])
    ids = table.text(key)
    if (repeated := np.flatnonzero(ids.duplicated() | ids.isna())).size:
        raise table.error(key, repeated, "is a repeated or missing ID. Give each row its own.")
    columns, rows = pd.Index([name for name in names if name != key], dtype="str"), pd.Index(ids)
    # R and spreadsheets alter column names and leave row names alone.
    if not rows.isin(columns).all() and loosely(rows).is_unique and loosely(columns).is_unique:
        row_of = dict(zip(loosely(rows), rows, strict=True))
        labelled = {row_of.get(loose, name): name for loose, name in zip(loosely(columns), columns, strict=True)}
    else:
        labelled = dict(zip(columns, columns, strict=True))
    absent, spare = rows[~rows.isin(labelled)], [name for label, name in labelled.items() if label not in rows]
    if len(absent) or any(map(table.is_numeric, spare)):
        raise InputError(
            f"{table.source} is not a square matrix: it has {len(rows):,} rows and {len(columns):,} columns, and "
            f"{listed([*absent, *spare], 3)} label only one side. Label both alike, "
            "or give a table of species as --response."
        )
    check_memory(len(rows))
    values = np.column_stack(table.many_numbers([labelled[row] for row in rows]))
    return Matrix(ids, _mirrored(values), table.rows, table.reading)


def _private_copy(path: str) -> tuple[np.ndarray, str]:
    """The array and its checksum, both of one reading, since the user's file may be rewritten during the run."""
    digest = hashlib.sha256()
    with tempfile.NamedTemporaryFile(prefix="stratcore-") as copy:  # the mapping outlives the file's name
        if (size := os.path.getsize(path)) > shutil.disk_usage(copy.name).free:
            raise InputError(f"{path} needs {size / 1e9:,.1f} GB of temporary space. Set TMPDIR to a larger disk.")
        with steadily_open(path) as file:
            while piece := file.read(1 << 22):
                digest.update(piece)
                copy.write(piece)
        copy.flush()
        return np.load(copy.name, mmap_mode="r"), digest.hexdigest()


def _npy(file: Source | str, ids: pd.Series | None) -> Matrix:
    name = file if isinstance(file, str) else file.name
    if ids is None:
        raise InputError(
            f"{name} has no labels. Give --matrix-ids FILE with one ID a line, "
            "or --matrix-ids predictors if its rows follow theirs."
        )
    try:
        values, checksum = (
            _private_copy(file) if isinstance(file, str) else (np.load(io.BytesIO(file.data)), file.sha256)
        )
    except InputError:
        raise
    except (ValueError, EOFError, MemoryError) as error:
        raise InputError(f"{name} is not a whole .npy array of numbers ({error}). Save it again.") from None
    if getattr(values, "shape", None) != (len(ids), len(ids)) or values.dtype.kind not in "fiu":
        raise InputError(f"{name} must be a square array of numbers with a row for each of the {len(ids):,} IDs.")
    reading = {"format": "npy", "file": name, "sha256": checksum, "rows": len(ids)}
    reading["ids_sha256"] = hashlib.sha256("\n".join(ids.fillna("")).encode()).hexdigest()
    return Matrix(ids.reset_index(drop=True), as_matrix(values), np.arange(len(ids)) + 1, reading)


def read_id_list(location: Location, options: ReadOptions) -> pd.Series:
    text, _ = decoded(fetch(locate(location)[0]), options)
    return pd.Series([line.strip() for line in text.splitlines() if line.strip()], dtype="str")


def read_matrix(location: Location, options: ReadOptions, ids: pd.Series | None = None) -> Matrix:
    """`ids` label an .npy array."""
    path, *more = locate(location)
    if more:
        raise InputError(f"{location} matches {len(more) + 1} files, but a matrix is one file.")
    if path.lower().endswith(".npy") and not is_address(path):  # it may be past memory
        return _npy(path, ids)
    source = fetch(path)
    if source.suffix == ".npy" or source.data.startswith(np.lib.format.MAGIC_PREFIX):
        return _npy(source, ids)
    if is_phylip(source):
        return _phylip(source, *decoded(source, options))
    table = parse(source, options, ragged=True)
    if len(table.cells) == 3 and not table.text(table.names[0]).isin(table.headers).all():
        numeric = [j for j, name in enumerate(table.names) if table.is_numeric(name)]
        if numeric:
            return _pairs(table, numeric[-1])
    return _labelled(table)
