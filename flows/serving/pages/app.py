"""The pages as an application: beside Prefect's own, or alone."""

import os
import secrets
from collections.abc import Sequence
from functools import partial
from typing import Any
from urllib.parse import quote, urlsplit

from prefect.settings import get_current_settings
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Mount, Route, Router

from stratcore.errors import InputError, explained
from stratcore.flows.serving import embedded
from stratcore.flows.serving.links import OWN_PATH, SETTING
from stratcore.flows.serving.pages.access import Access
from stratcore.flows.serving.pages.views import Views, page

_MOST_LOGIN_BYTES = 10_000


def _ask(request: Request, wrong: bool = False, then: str = "") -> Response:
    """Whoever has logged in to Prefect's UI on this port is not asked again: the page sends what the UI keeps."""
    nonce, then = secrets.token_urlsafe(), then or quote(request.scope["path"]) * (request.method == "GET")
    response = page(request, "login", 401, wrong=wrong, nonce=nonce, then=then)
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'nonce-{nonce}'; frame-ancestors 'none'"
    response.headers["Content-Security-Policy"] = policy
    return response


async def _log_in(access: Access, request: Request) -> Response:
    if not 0 < int(request.headers.get("content-length", 0)) < _MOST_LOGIN_BYTES:
        return _ask(request, wrong=True)
    async with request.form(max_files=0) as form:
        password, then = str(form.get("password", "")), str(form.get("then", ""))
    if not access.is_password(password):
        return _ask(request, wrong=True, then=then)
    front = f"{request.scope.get('root_path', '')}/"
    is_ours = then.startswith(front) and then == quote(then, safe="/%") and "//" not in then
    return access.log_in(RedirectResponse(then if is_ours else front, 303), front)


def _problem(request: Request, error: Any) -> Response:
    if isinstance(error, HTTPException):
        return page(request, "problem", error.status_code, message=error.detail)
    return page(request, "problem", 409 if isinstance(error, InputError) else 503, message=explained(error))


def _pages(stores: Sequence[str], access: Access, prefect_ui: str) -> Starlette:
    views = Views(stores)
    app = Starlette(
        routes=[
            Route("/", views.front),
            Route("/login", partial(_log_in, access), methods=["POST"]),
            Route("/upload", views.upload, methods=["POST"]),
            Route("/run", views.run),
            Route("/{store}/{name}", views.name),
            Route("/{store}/{name}/{version}", views.version),
            Route("/{store}/{name}/{version}/promote", views.make_current, methods=["POST"]),
            Route("/{store}/{name}/{version}/explain", views.explain),
            Route("/{store}/{name}/{version}/{file}", views.file),
        ],
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=partial(access.guard, ask=_ask))],
        exception_handlers=dict.fromkeys([HTTPException, InputError, OSError], _problem),
    )
    app.state.prefect_ui = prefect_ui
    return app


def beside(prefect: Any, stores: Sequence[str]) -> Any:
    """Prefect's application, with the pages under /results."""
    pages = Router([Mount(OWN_PATH, _pages(stores, Access(embedded.password(), ""), "/v2"))])

    async def both(scope: dict[str, Any], receive: Any, send: Any) -> None:
        is_ours = scope["type"] == "http" and f"{scope['path']}/".startswith(f"{OWN_PATH}/")
        await (pages if is_ours else prefect)(scope, receive, send)

    return both


def alone(stores: Sequence[str]) -> Any:
    """Under the path of their public address, and the password of the configured server."""
    settings, public = get_current_settings(), os.environ.get(SETTING, "").rstrip("/")
    if not (settings.api.url and settings.api.auth_string):
        raise InputError("Set PREFECT_API_URL and PREFECT_API_AUTH_STRING. With no server of your own, use serve.")
    access = Access(settings.api.auth_string.get_secret_value(), public)
    pages = _pages(stores, access, str(settings.ui_url).rstrip("/"))
    path = urlsplit(public).path
    return Router([Route("/", lambda _: RedirectResponse(f"{path}/")), Mount(path, pages)]) if path else pages
