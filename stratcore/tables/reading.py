"""Opens any supported file as a Table."""

import json
import re
import unicodedata
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from stratcore.dates import mostly_dates
from stratcore.dissimilarities.counts import stacked_counts
from stratcore.errors import AmbiguousError, InputError
from stratcore.options import Location
from stratcore.tables.exports import recognize
from stratcore.tables.grid import Grid, text_grid
from stratcore.tables.ingested import OPEN_END, Facts
from stratcore.tables.json_tables import json_table
from stratcore.tables.layout import find_layout
from stratcore.tables.limits import MOST_BYTES, MOST_CELLS, check_cells, check_size
from stratcore.tables.microbiome import is_biom, read_biom
from stratcore.tables.options import ReadOptions
from stratcore.tables.roles import dates_in, find_id, typed_column
from stratcore.tables.signs import counts_up
from stratcore.tables.sources import Source, fetch, locate, short_names
from stratcore.tables.table import Table
from stratcore.tables.workbooks import workbook_grid

SOURCE_COLUMN = "source"
_TOTAL = re.compile(r"(grand |column )?(totals?|sums?|means?|averages?)\W*", re.I)
_TOTAL_ROUNDING = 2e-3  # a total is often typed to three digits
_JSON = rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"'
_MARKS = {"auto": "", "point": ".", "comma": ","}


def _from_grid(grid: Grid, source: Source, options: ReadOptions, ragged: bool) -> Table:
    check_cells(source.name, grid.columns, range(1, len(grid) + 1))
    layout = find_layout(grid, source.name, options.header_row, ragged)
    grid.fill_merged(layout.rows)
    headers = [" ".join(unicodedata.normalize("NFC", name).split()) for name in layout.names]
    reading = grid.reading | {"header_row": layout.header_row}
    rows = np.arange(1, len(grid) + 1)
    table = Table(source.name, headers, grid.columns, rows, reading, _MARKS[options.decimal], options.na)
    table.notes, table.subtitles = layout.notes, dict(zip(headers, layout.subtitles, strict=False))
    table.categorical = {headers[j] for j in layout.categorical}
    table.keep_rows(layout.rows)
    used = [j for j, column in enumerate(table.cells) if headers[j] or column.null_count < len(table)]
    table.set_columns([headers[j] for j in used], [table.cells[j] for j in used])
    _drop_totals(table)
    return table


def _drop_totals(table: Table) -> None:
    """A last row called Total goes if it adds up the others. An object may have that name, so else ask."""
    last = {name: str(column[-1].as_py() or "").strip() for name, column in table.columns.items()}
    label = next((name for name, cell in last.items() if _TOTAL.fullmatch(cell)), None)
    if label is None or len(table) < 3 or (table.text(label) == last[label]).sum() > 1:
        return
    for name in table.names:
        if name != label and last[name] and table.is_numeric(name):
            values = table.numbers(name)
            summaries = [np.nansum(values[:-1]), np.nanmean(values[:-1])]
            if values[-1] and np.isclose(summaries, values[-1], rtol=_TOTAL_ROUNDING).any():
                where = f"{table.source}, row {table.rows[-1]} ({last[label]!r})"
                table.notes.append(f"{where} sums up the others and was left out.")
                table.keep_rows(np.arange(len(table) - 1))
                return _drop_totals(table)
    problem = "may be a row of totals, though it does not add up. Delete it, or move it up if it is data."
    raise table.error(label, np.array([len(table) - 1]), problem)


def _text_bytes(column: pa.ChunkedArray) -> int:
    return sum(pc.sum(pc.binary_length(part.dictionary).take(part.indices)).as_py() or 0 for part in column.chunks)


def _dictionary_columns(file: pq.ParquetFile) -> list[str]:
    """The text columns that Arrow can read as dictionaries, which delta-encoded ones are not."""
    about = file.metadata
    chunks = (about.row_group(k).column(j) for k in range(about.num_row_groups) for j in range(about.num_columns))
    delta = {chunk.path_in_schema for chunk in chunks if any("DELTA" in each for each in chunk.encodings)}
    texts = [each.path for each in file.schema if each.physical_type == "BYTE_ARRAY" and each.path == each.name]
    return [name for name in texts if name not in delta]


def _check_parquet(file: pq.ParquetFile, source: Source) -> None:
    """A value is stored once however often it recurs, so a small file can hold a huge table."""
    about = file.metadata
    if about.num_rows * about.num_columns > MOST_CELLS:
        raise InputError(f"{source.name} has more than {MOST_CELLS:,} cells. Keep only the columns you need.")
    check_size(source.name, packed := sum(about.row_group(k).total_byte_size for k in range(about.num_row_groups)))
    if packed * about.num_rows > MOST_BYTES and (texts := _dictionary_columns(file)):
        coded = pq.ParquetFile(pa.BufferReader(source.data), metadata=about, read_dictionary=texts).read(texts)
        check_size(source.name, sum(_text_bytes(each) for each in coded.columns if pa.types.is_dictionary(each.type)))


def _from_parquet(source: Source) -> Table:
    try:
        _check_parquet(file := pq.ParquetFile(pa.BufferReader(source.data)), source)
        data = file.read()
    except MemoryError:
        raise
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source.name} is damaged, cut off or not Parquet ({error}). Export it again.") from None
    if not data.num_rows or not data.num_columns:
        raise InputError(f"{source.name} has no rows of data. Export it again.")
    check_cells(source.name, data.columns, range(1, data.num_rows + 1))
    # pandas stores its index last, and it is the likeliest ID.
    index = json.loads((data.schema.metadata or {}).get(b"pandas", b"{}")).get("index_columns", [])
    names = data.column_names
    order = sorted(range(len(names)), key=lambda j: names[j] not in index)
    headers = ["" if names[j].startswith("__index_level") else names[j] for j in order]
    cells, rows = [data.column(j) for j in order], np.arange(1, data.num_rows + 1)
    return Table(source.name, headers, cells, rows, {"format": "parquet"})


def parse(source: Source, options: ReadOptions, ragged: bool = False) -> Table:
    """The format is told by the content, since downloads are often misnamed."""
    data = source.data
    source.check_is_no("phylogeny")
    with ThreadPoolExecutor(1) as aside:
        checksum = aside.submit(lambda: source.sha256)
        if data.startswith(b"PAR1") or source.suffix == ".parquet":
            table = _from_parquet(source)
        elif is_biom(source):
            counts = read_biom(source)[0]
            ids, rows = pa.chunked_array([pa.array(counts.index, pa.string())]), np.arange(len(counts)) + 1
            table = Table(source.name, ["sample-id"], [ids], rows, {"format": "BIOM"}, counts=counts)
        elif data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            table = _from_grid(workbook_grid(source, options), source, options, ragged)
        elif source.suffix in (".jsonl", ".ndjson") or re.match(_JSON, data[:200]):
            table = json_table(source, options)
        else:
            table = _from_grid(text_grid(source, options), source, options, ragged)
    table.decimal, table.na = _MARKS[options.decimal], options.na
    table.reading |= {"file": source.name, "sha256": checksum.result(), "rows": len(table)}
    table.reading["columns"] = len(table.counts.columns if table.counts else table.cells)
    if table.reading["format"] == "text" and source.may_be_cut:
        table.reading[OPEN_END] = True
        table.notes.append(f"{source.name} came with no length and ends within a line, so it may be cut off.")
    recognize(table)
    return table


def open_tables(location: Location, options: ReadOptions, ragged: bool = False) -> list[Table]:
    return [parse(fetch(path), options, ragged) for path in locate(location)]


@contextmanager
def no_options_for(role: str) -> Iterator[None]:
    """The options that settle a doubt are the main file's, so they must not be offered for another."""
    try:
        yield
    except AmbiguousError as error:
        remedy = "Save the table as a file of its own, with one header row and a point for decimals."
        raise InputError(f"{role}: {error.question} {remedy}") from None


def source_labels(tables: list[Table]) -> list[str]:
    return short_names([table.source for table in tables])


def _numbering(table: Table) -> str | None:
    """A first column of 1, 2, 3 and on. Other tables know the rows by it, and not by their lines in this file."""
    first = table.names[0]
    values = table.numbers_if_any(first) if len(table.names) > 1 and table.is_numeric(first) else None
    return first if values is not None and counts_up(values) and values[0] == 1 else None


def _plainly_typed(table: Table, name: str, options: ReadOptions) -> pd.Series:
    column = typed_column(table, name, lenient=True)
    ordered = options.dates != "auto" and column.dtype == "str" and mostly_dates(column)
    return dates_in(table, name, options) if ordered else column


def typed_frame(location: Location, id: str, options: ReadOptions) -> pd.DataFrame:
    tables, frames = open_tables(location, options), []
    Facts([table.reading for table in tables]).check_options_applied(options)
    if all(table.counts for table in tables):
        found = stacked_counts([table.counts for table in tables if table.counts]).simplest()
        if isinstance(found, pd.DataFrame):
            return found
        return pd.DataFrame.sparse.from_spmatrix(found.matrix, found.index, found.columns).astype(
            pd.SparseDtype(float, 0)
        )
    for table, label in zip(tables, source_labels(tables), strict=True):
        key = find_id(table, id) or _numbering(table)
        frame = pd.DataFrame({name: _plainly_typed(table, name, options) for name in table.names if name != key})
        if len(tables) > 1:
            frame[SOURCE_COLUMN] = label
        frames.append(frame.set_axis(pd.Index(table.text(key) if key else table.rows.astype(str))))
    return pd.concat(frames)
