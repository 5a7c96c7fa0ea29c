"""A version's files as responses."""

import codecs
import io
from collections.abc import Iterator
from typing import BinaryIO
from urllib.parse import quote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response, StreamingResponse

from stratcore.store.names import MANIFEST
from stratcore.store.versions import Version

MATRICES = ("distances.parquet", "costs.parquet")
"""A row of these is a list as long as the table, which no spreadsheet's cell holds."""
# A report is a stored file, so it runs apart from these pages and from the password that Prefect's UI keeps.
_REPORT_POLICY = (
    "sandbox allow-scripts allow-modals allow-downloads; frame-ancestors 'none'; "
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:"
)
_FORMULA = r"^([\pZ\x00-\x1f]*[=+\-@＝＋－＠]|[\t\r])"
_AFTER_A_SEPARATOR = r"([;\t\r\n] *)([=+\-@])"  # which some locales split at, whatever the quotes
_NUMBER = r"^[+-]?\d+(\.\d+)?$"
_PIECE, _CELLS_AT_ONCE = 1 << 20, 1_000_000


def _inert(cells: pa.Array) -> pa.Array:
    """A spreadsheet would run text that starts like a formula. An apostrophe keeps it text."""
    if pa.types.is_primitive(cells.type):
        return cells
    if pa.types.is_list(cells.type):
        cells = pc.binary_join(cells.cast(pa.list_(pa.string())), "; ")
    text = cells.cast(pa.string())
    text = pc.replace_substring_regex(text, _AFTER_A_SEPARATOR, r"\1'\2")
    risky = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)


def _as_csv(file: BinaryIO) -> Iterator[bytes]:
    def lines(columns: list[pa.Array], with_names: bool) -> bytes:
        table = pa.table(list(map(_inert, columns)), names)
        pyarrow.csv.write_csv(table, text := io.BytesIO(), pyarrow.csv.WriteOptions(include_header=with_names))
        return text.getvalue()

    with file:
        stored = pq.ParquetFile(file)
        names = _inert(pa.array(stored.schema_arrow.names)).to_pylist()
        yield codecs.BOM_UTF8 + lines([pa.array([], pa.string())] * len(names), True)  # Excel needs the mark
        for batch in stored.iter_batches(max(1, _CELLS_AT_ONCE // len(names))):
            yield lines(batch.columns, False)


def _as_stored(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while piece := file.read(_PIECE):
            yield piece


def download(version: Version, name: str) -> Response:
    """Only a file that the manifest lists, and only if it has its checksum."""
    if name == MANIFEST:
        return JSONResponse(version.manifest)
    as_csv = name.endswith(".csv")
    stored = f"{name.removesuffix('.csv')}.parquet" if as_csv else name
    if stored not in version.file_names or (as_csv and stored in MATRICES):
        raise HTTPException(404, "This version has no such file.")
    file = version.open(stored)
    if name == "report.html":
        headers = {"Content-Security-Policy": _REPORT_POLICY}
        return StreamingResponse(_as_stored(file), media_type="text/html", headers=headers)
    saved_as = quote(f"{version.path.parent.name} {version.path.name} {name}")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{saved_as}"}
    kind = "text/csv" if as_csv else "application/octet-stream"
    return StreamingResponse(_as_csv(file) if as_csv else _as_stored(file), media_type=kind, headers=headers)
