"""JSON records as a table: one object a line, or a list of objects in one document."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from stratcore.errors import InputError, listed
from stratcore.tables.grid import decoded
from stratcore.tables.limits import MOST_CELLS, MOST_COLUMNS, check_cells, is_hollow
from stratcore.tables.options import ReadOptions
from stratcore.tables.sources import Source
from stratcore.tables.table import Table

# Values are kept as text, so that a column may mix numbers with "n/a" as any other table's may.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
Record = dict[str, Any]


def _flat(record: Record, prefix: str = "") -> Record:
    """An inner object's keys are joined to its own by a dot."""
    if not prefix and dict not in map(type, record.values()):
        return record
    flat: Record = {}
    for key, value in record.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def _lists_of_records(value: Any, path: str = "") -> Iterator[tuple[str, list[Record]]]:
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        yield path, value
    elif isinstance(value, list | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(item, list | dict):
                yield from _lists_of_records(item, f"{path}.{key}".lstrip("."))


def _lines(text: str, name: str) -> dict[int, Record]:
    records = {}
    for number, line in enumerate(re.split(r"\r\n?|\n", text), start=1):
        try:
            if line.strip():
                records[number] = _flat(_DECODER.decode(line))
        except ValueError, AttributeError, RecursionError:
            raise InputError(
                f"{name}, line {number}: {line[:40]!r} is not a whole JSON object. Write one object a line."
            ) from None
    return records


def _document(text: str, source: Source) -> dict[int, Record] | None:
    """None if it is JSON Lines."""
    try:
        document, end = _DECODER.raw_decode(text)
        if text[end:].strip() or source.suffix in (".jsonl", ".ndjson"):
            return None
        found = dict(_lists_of_records(document))
        if len(found) == 1:
            (records,) = found.values()
            return dict(enumerate(map(_flat, records), start=1))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source.name} is not whole JSON ({error}). Download it again.") from None
    lists = f"several lists of records, {listed(found)}" if found else "no list of records"
    raise InputError(f'{source.name} has {lists}. Save one list, as [{{"id": "a", "x": 1}}, ...].')


def json_table(source: Source, options: ReadOptions) -> Table:
    text, encoding = decoded(source, options)
    listed_records = _document(text.lstrip(), source)
    records = listed_records or _lines(text, source.name)
    names = list(dict.fromkeys(name for record in records.values() for name in record))
    size, values = len(names) * len(records), sum(map(len, records.values()))
    if not 0 < size <= MOST_CELLS or len(names) > MOST_COLUMNS or is_hollow(size, values):
        raise InputError(f"{source.name} has {len(records):,} rows and {len(names):,} keys, which is no usable table.")
    columns: dict[str, list[str | None]] = {name: [None] * len(records) for name in names}
    for row, record in enumerate(records.values()):
        for name, value in record.items():
            columns[name][row] = None if value in (None, "") else str(value)
    cells = [pa.chunked_array([pa.array(values, pa.string())]) for values in columns.values()]
    check_cells(source.name, cells, list(records))
    reading = {"format": "JSON" if listed_records else "JSON Lines", "encoding": encoding}
    return Table(source.name, names, cells, np.array(list(records)), reading)
