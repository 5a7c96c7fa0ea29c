"""PHYLIP matrices: a count, then each case's name and its part of a square or of either triangle."""

import re

import numpy as np
import pyarrow as pa

from stratcore.compute import Floats
from stratcore.dissimilarities.tiles import check_memory
from stratcore.errors import CellError, InputError
from stratcore.tables.limits import check_cells
from stratcore.tables.numbers import NUMBER_LIKE, Convention, parse_numbers

_NAME_WIDTH = 10


def _records(lines: list[str], n: int) -> list[list[str]]:
    """A long row may go on over several lines. Where tabs separate, a name may hold spaces."""
    records: list[list[str]] = []
    for line in lines:
        fields = [field.strip() for field in line.strip().split("\t")] if "\t" in line.strip() else line.split()
        goes_on = NUMBER_LIKE.match(fields[0]) and (line[0].isspace() or not fields[0].isdigit())
        if len(lines) > n and records and goes_on:
            records[-1] += fields
        else:
            records.append(fields)
    return records


def _is_name(words: list[str]) -> bool:
    """Only its last word may be a number, as in "Plot 3", and then it must fit PHYLIP's own width."""
    numbers = [bool(NUMBER_LIKE.match(word)) for word in words[1:]]
    ends_well = not any(numbers) or (words[-1].isdigit() and len(" ".join(words)) <= _NAME_WIDTH)
    return bool(words) and not any(numbers[:-1]) and ends_well


def read_phylip(file: str, text: str) -> tuple[list[str], Floats]:
    """The names, and the matrix with NaN where the file has no value."""
    count, _, body = text.lstrip().partition("\n")
    check_memory(n := int(count))
    records, row = _records([line for line in re.split(r"[\r\n]+", body) if line.strip()], n), np.arange(n)
    # The columns that each row holds, for the shapes with the most numbers first.
    shapes = [(0 * row, 0 * row + n), (0 * row, row + 1), (row, 0 * row + n), (0 * row, row), (row + 1, 0 * row + n)]
    for first, end in shapes if len(records) == n else []:
        starts = [len(record) - length for record, length in zip(records, end - first, strict=True)]
        if min(starts) < 1 or not all(_is_name(record[:k]) for record, k in zip(records, starts, strict=True)):
            continue
        names = [" ".join(record[:k]) for record, k in zip(records, starts, strict=True)]
        leading = [record[k] for record, k in zip(records, starts, strict=True) if k < len(record)]
        took_from_names = len(set(names)) < n and all(map(str.isdigit, leading))
        if not took_from_names and (max(starts) == 1 or all(map(NUMBER_LIKE.match, leading))):
            break
    else:
        raise InputError(
            f"{file} starts as a PHYLIP matrix of {n:,} cases, but its {len(records):,} rows make neither a square "
            "nor a triangle. It may be cut off."
        )
    check_cells(file, [pa.chunked_array([pa.array(names, pa.string())])], range(2, n + 2))
    cells = [cell for record, k in zip(records, starts, strict=True) for cell in record[k:]]
    try:
        numbers, _ = parse_numbers(pa.chunked_array([pa.array(cells, pa.string())]), Convention())
    except CellError as error:
        name = names[np.searchsorted(np.cumsum(end - first), at := error.positions[0], "right")]
        raise InputError(f"{file}, row {name!r}: {cells[at]!r} {error.problem}") from None
    values = np.full((n, n), np.nan)
    values[(first[:, None] <= row) & (row < end[:, None])] = numbers
    return names, values
