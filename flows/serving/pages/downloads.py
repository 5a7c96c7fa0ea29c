"""A version's files as responses."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response, StreamingResponse

from stratcore.store.names import MANIFEST
from stratcore.store.versions import Version

if TYPE_CHECKING:
    import pandas as pd

MATRICES = ("distances.parquet", "costs.parquet")
"""A row of these is a list as long as the table, which no spreadsheet's cell holds."""
# A report is a stored file, so it runs apart from these pages and from the password that Prefect's UI keeps.
_REPORT_POLICY = (
    "sandbox allow-scripts allow-modals allow-downloads; frame-ancestors 'none'; "
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:"
)
_FORMULA = r"[\s\x00-\x1f]*[=+\-@＝＋－＠]|[\t\r]"
_NUMBER = r"[+-]?\d+(\.\d+)?"
_PIECE, _CELLS_AT_ONCE = 1 << 20, 1_000_000


def _inert(cells: "pd.Series") -> "pd.Series":
    """A spreadsheet would run text that starts like a formula. An apostrophe keeps it text."""
    text = cells.astype("str")
    return text.mask(text.str.match(_FORMULA) & ~text.str.fullmatch(_NUMBER), "'" + text)


def _as_csv(file: BinaryIO) -> Iterator[bytes]:
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet as pq

    with file:
        table = pq.ParquetFile(file)
        names = _inert(pd.Series(table.schema_arrow.names))
        yield pd.DataFrame(columns=names).to_csv(index=False).encode("utf-8-sig")  # the mark tells Excel it is UTF-8
        for batch in table.iter_batches(max(1, _CELLS_AT_ONCE // len(names))):
            frame = batch.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
            for field in batch.schema:
                if pa.types.is_list(field.type):
                    frame[field.name] = [
                        items and "; ".join(map(str, items)) for items in batch[field.name].to_pylist()
                    ]
                if not pa.types.is_primitive(field.type):
                    frame[field.name] = _inert(frame[field.name])
            yield frame.to_csv(index=False, header=False).encode()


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
