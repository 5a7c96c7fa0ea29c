"""What each page shows and does."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import Any
from urllib.parse import quote, urlencode

import httpx
import jinja2
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from stratcore.errors import InputError
from stratcore.flows.serving.events import tell_any_server
from stratcore.flows.serving.links import store_key
from stratcore.flows.serving.pages import uploads
from stratcore.flows.serving.pages.downloads import MATRICES, download, explanation
from stratcore.store.names import LATEST, NAME, is_version, version_name
from stratcore.store.storage import storage_at
from stratcore.store.versions import FORMAT, History, Version

_ON_THE_FRONT_PAGE = 4  # versions of each name
_PATIENCE_SECONDS = 10
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("stratcore.flows.serving.pages", "."), autoescape=True, trim_blocks=True
)


def page(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    shared = {"root": request.scope.get("root_path", ""), "prefect": request.app.state.prefect_ui}
    return HTMLResponse(_TEMPLATES.get_template(f"{template}.html").render(shared | values), status)


@dataclass(frozen=True)
class Row:
    name: str
    status: str
    created: str = ""
    kind: str = ""
    source: str = ""


def _row(history: History, number: int, latest: int | None) -> Row:
    try:
        manifest = history.open(number).manifest
    except InputError:
        return Row(version_name(number), "damaged, and current" if number == latest else "damaged")
    status = "current" if number == latest else "held" if manifest["held"] else ""
    files = list(dict.fromkeys(PurePath(entry["file"]).name for entry in manifest["inputs"]))
    source = ", ".join(files[:2]) + f" and {len(files) - 2:,} more" * (len(files) > 2)
    return Row(version_name(number), status, manifest["created"][:16].replace("T", " "), manifest["kind"], source)


def _listing(history: History, most: int | None = None) -> dict[str, Any]:
    numbers, latest = history.numbers()[::-1], history.latest_number()
    shown = [number for k, number in enumerate(numbers) if most is None or k < most or number == latest]
    rows = [_row(history, number, latest) for number in shown]
    return {"name": history.name, "address": _address(history), "rows": rows, "count": len(numbers)}


def _address(history: History) -> str:
    return f"{store_key(history.path.parent)}/{quote(history.name)}"


def _fields(deployment: Any) -> set[str]:
    return set(deployment.parameter_openapi_schema["properties"])


def _forms() -> list[dict[str, Any]]:
    """The deployments that read a file, the blank forms first."""
    from prefect import get_client

    from stratcore.flows.names import FORM, our_deployments

    with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
        found = [each for each in our_deployments(client) if _fields(each) & {"file", "response"}]
        flows = {identifier: client.read_flow(identifier).name for identifier in {each.flow_id for each in found}}
        titles = {each.id: flows[each.flow_id] if each.name == FORM else f"the job {each.name}" for each in found}
        found.sort(key=lambda each: (each.name != FORM, titles[each.id] not in ("stratify", "tree"), titles[each.id]))
        return [
            {"id": str(each.id), "title": titles[each.id], "fields": _fields(each), "given": each.parameters}
            for each in found
        ]
    return []


class Views:
    def __init__(self, stores: Sequence[str]) -> None:
        self.stores = {store_key(storage_at(store).path): store for store in stores}
        self.for_uploads = stores[0]

    def _history(self, request: Request) -> History:
        store, name = self.stores.get(request.path_params["store"]), request.path_params["name"]
        if not store:
            raise HTTPException(
                404, "Only the served jobs' stores are shown here. Run again, and leave the field store as it is."
            )
        if not (NAME.fullmatch(name) and (history := History(store, name, _PATIENCE_SECONDS)).numbers()):
            raise HTTPException(404, "The store has no such name.")
        return history

    def _version(self, request: Request) -> tuple[History, Version]:
        history, which = self._history(request), request.path_params["version"]
        if which != LATEST and not (is_version(which) and int(which[1:]) in history.numbers()):
            raise HTTPException(404, f"{history.name} has no such version. It may have been pruned.")
        return history, history.open(which)

    def front(self, request: Request) -> Response:
        stores = {
            store: [_listing(history, _ON_THE_FRONT_PAGE) for history in History.all_in(store)]
            for store in self.stores.values()
        }
        sent = uploads.newest(self.for_uploads)
        return page(request, "front", stores=stores, uploads=sent, forms=_forms() if sent else [])

    def name(self, request: Request) -> Response:
        history, earlier = self._history(request), None
        with suppress(InputError):
            earlier = version_name(history.before_latest())
        return page(
            request, "name", listing=_listing(history), earlier=earlier, untold="untold" in request.query_params
        )

    def version(self, request: Request) -> Response:
        from stratcore.flows.jobs import JOBS
        from stratcore.flows.parameters import in_the_forms_words
        from stratcore.results.kind import KINDS
        from stratcore.results.reporting import what_changed, why_held

        history, version = self._version(request)
        kind, row = KINDS[version.kind], _row(history, version.number, history.latest_number())
        worded = partial(in_the_forms_words, job=JOBS[version.kind])
        about = {
            f"{schema.name}.parquet": worded(schema.about).replace("`", "")
            for schema in (*kind.tables, *kind.change_tables)
        }
        tables = [name for name in dict.fromkeys([*about, *version.file_names]) if name in version.file_names]
        return page(
            request,
            "version",
            name=history.name,
            address=_address(history),
            row=row,
            finding=worded(" ".join(kind.report(version).sentences)),
            is_older=version.manifest["format"] < FORMAT,
            reason=worded(why_held(version)) if row.status == "held" else "",
            moves=what_changed(version),
            tables=[
                (name[:-8], about.get(name, ""), name not in MATRICES) for name in tables if name[-8:] == ".parquet"
            ],
        )

    def file(self, request: Request) -> Response:
        return download(self._version(request)[1], request.path_params["file"])

    def explain(self, request: Request) -> Response:
        return explanation(self._version(request)[1], request.query_params.get("object", ""))

    def make_current(self, request: Request) -> Response:
        """The address names the version, so a second click or a stale page cannot go back twice."""
        history, version = self._version(request)
        untold = ""
        if history.latest_number() != version.number:
            try:
                history.promote(version.number)
            except TimeoutError:
                raise HTTPException(409, f"A run is writing {history.name}. Try again when it has ended.") from None
            untold = tell_any_server("rolled-back" if "back" in request.query_params else "promoted", version)
        return RedirectResponse(
            f"{request.scope.get('root_path', '')}/{_address(history)}{'?untold' * bool(untold)}", 303
        )

    async def upload(self, request: Request) -> Response:
        """The server reads no more than the declared length, so that is all there is to check."""
        if not 0 < int(request.headers.get("content-length", 0)) <= uploads.MOST_BYTES:
            raise HTTPException(413, f"An upload may have up to {uploads.MOST_BYTES / 1e9:g} GB. Gzip a larger file.")
        async with request.form(max_files=20, max_fields=0) as form:
            files = [each for each in form.getlist("files") if isinstance(each, UploadFile) and each.size]
            if not files:
                raise HTTPException(400, "No file came, or it was empty. Choose one, and upload again.")
            for file in reversed(files):
                await run_in_threadpool(uploads.keep, self.for_uploads, file.filename or "", file.file)
        return RedirectResponse(f"{request.scope.get('root_path', '')}/", 303)

    def run(self, request: Request) -> Response:
        """Opens Prefect's form with the files filled in. Nothing runs until it is submitted there."""
        asked, known = request.query_params, {str(each.path) for each in uploads.newest(self.for_uploads)}
        form = next((each for each in _forms() if each["id"] == asked.get("form")), None)
        if not form or asked.get("file") not in known or asked.get("predictors", "") not in {"", *known}:
            raise HTTPException(404, "That form or that upload is not there. Choose again.")
        given = form["given"]
        files = {
            "file" if "file" in form["fields"] else "distances" if given.get("distances") else "response": asked["file"]
        }
        if asked.get("predictors") and "predictors" in form["fields"]:
            files["predictors"] = asked["predictors"]
        query = urlencode({"parameters": json.dumps(given | files)}, quote_via=quote)
        return RedirectResponse(f"{request.app.state.prefect_ui}/deployments/deployment/{form['id']}/run?{query}", 303)
