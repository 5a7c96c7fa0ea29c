"""A version's files as responses."""

import io
from collections.abc import Iterator
from typing import BinaryIO
from urllib.parse import quote

import pyarrow.parquet as pq
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, JSONResponse, Response, StreamingResponse

from stratcore.store.names import MANIFEST
from stratcore.store.versions import Version

MATRICES = ("distances.parquet", "costs.parquet")
"""A row of these is a list as long as the table, which no spreadsheet's cell holds."""
# A report is a stored file, so it runs apart from these pages and from the password that Prefect's UI keeps.
_REPORT_POLICY = (
    "sandbox allow-scripts allow-modals allow-downloads; frame-ancestors 'none'; "
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:"
)
_EXPORTS = {
    "export.xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "export.csv": "text/csv",
}
_PIECE, _CELLS_AT_ONCE = 1 << 20, 1_000_000


def _as_csv(file: BinaryIO) -> Iterator[bytes]:
    from stratcore.reports.spreadsheets import as_csv

    with file:
        names = (stored := pq.ParquetFile(file)).schema_arrow.names
        yield from as_csv(names, (each.columns for each in stored.iter_batches(max(1, _CELLS_AT_ONCE // len(names)))))


def _as_stored(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while piece := file.read(_PIECE):
            yield piece


def _saved_as(version: Version, name: str) -> dict[str, str]:
    whole = quote(f"{version.path.parent.name} {version.path.name} {name}")
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{whole}"}


def _exported(version: Version, name: str) -> Response:
    from stratcore.results.exporting import write_export

    write_export(version, file := io.BytesIO(), as_workbook=name.endswith(".xlsx"))
    return Response(file.getvalue(), media_type=_EXPORTS[name], headers=_saved_as(version, name))


def explanation(version: Version, wanted: str) -> Response:
    from stratcore.results.strata.explanation import Explanation

    return HTMLResponse(Explanation(version, wanted).page(), headers={"Content-Security-Policy": _REPORT_POLICY})


def download(version: Version, name: str) -> Response:
    """An export, or else only a file that the manifest lists, and only if it has its checksum."""
    if name == MANIFEST:
        return JSONResponse(version.manifest)
    if name == "export.html":
        from stratcore.results.reporting import page_of

        return HTMLResponse(page_of(version), headers={"Content-Security-Policy": _REPORT_POLICY})
    if name in _EXPORTS:
        return _exported(version, name)
    as_csv = name.endswith(".csv")
    stored = f"{name.removesuffix('.csv')}.parquet" if as_csv else name
    if stored not in version.file_names or (as_csv and stored in MATRICES):
        raise HTTPException(404, "This version has no such file.")
    file = version.open(stored)
    if name == "report.html":
        headers = {"Content-Security-Policy": _REPORT_POLICY}
        return StreamingResponse(_as_stored(file), media_type="text/html", headers=headers)
    headers = _saved_as(version, name)
    kind = "text/csv" if as_csv else "application/octet-stream"
    return StreamingResponse(_as_csv(file) if as_csv else _as_stored(file), media_type=kind, headers=headers)
