"""The limits on what is read. docs/files.md states them."""

import pyarrow as pa
import pyarrow.compute as pc

from stratcore.errors import InputError

MOST_BYTES = 4_000_000_000
MOST_CELLS = 500_000_000
MOST_COLUMNS = 100_000
MOST_FILES = 10_000
MOST_CELL_BYTES = 1_000_000  # the addresses of a paper with thousands of authors fit
_TEXT = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary(), pa.string_view())
_FEW_CELLS, _CELLS_PER_VALUE = 10_000_000, 100


def check_size(name: str, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{name} is larger than the limit of {MOST_BYTES / 1e9:g} GB. Keep only the columns you need.")


def is_hollow(cells: int, values: int) -> bool:
    """Whether a table would take far more memory than what it holds."""
    return cells > max(_FEW_CELLS, _CELLS_PER_VALUE * values)


def check_cells(name: str, columns: list[pa.ChunkedArray], rows: range | list[int]) -> None:
    """`rows` are the numbers that the user sees."""
    for number, column in enumerate(columns, start=1):
        coded = pa.types.is_dictionary(column.type)
        if column.nbytes > MOST_CELL_BYTES and (column.type.value_type if coded else column.type) in _TEXT:
            lengths = pc.binary_length(column if column.type == pa.string() else column.cast(pa.large_binary()))
            if (pc.max(lengths).as_py() or 0) > MOST_CELL_BYTES:
                at = pc.index(pc.greater(lengths, MOST_CELL_BYTES), True).as_py()
                raise InputError(
                    f"{name}, column {number}, row {rows[at]}: the cell is longer than the limit of "
                    f"{MOST_CELL_BYTES / 1e6:g} MB. Shorten it, or close the quote that opens there."
                )
