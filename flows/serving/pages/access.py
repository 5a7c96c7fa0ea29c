"""Who may see the pages: whoever has the password, and only from the pages themselves."""

import base64
import hmac
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

_LOGIN_SECONDS = 12 * 3600
_OWN_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"


@dataclass(frozen=True)
class Access:
    password: str
    public: str
    """The address that a proxy gives the pages, if any."""

    def _is_own(self, request: Request) -> bool:
        """Another name for this host may be an attacker's, rebound to loopback."""
        host, public = request.headers.get("host", ""), urlsplit(self.public)
        if host.partition(":")[0] not in ("127.0.0.1", "localhost") and host != public.netloc:
            return False
        if origin := request.headers.get("origin"):
            return origin in (f"http://{host}", f"{public.scheme}://{public.netloc}")
        # With no Origin, a browser may still be loading this as part of another site's page.
        from_elsewhere = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        return not from_elsewhere or (request.method, request.headers.get("sec-fetch-dest")) == ("GET", "document")

    def _signed(self, until: str) -> str:
        return f"{until}.{hmac.digest(self.password.encode(), f'results {until}'.encode(), 'sha256').hex()}"

    def _cookie(self) -> str:
        """Cookies ignore ports, so two servers on one machine need two names."""
        return f"stratcore-{self._signed('name')[-8:]}"

    def is_password(self, text: str) -> bool:
        return hmac.compare_digest(text.strip().encode(), self.password.encode())

    def _is_known(self, request: Request) -> bool:
        basic = b"Basic " + base64.b64encode(self.password.encode())
        if hmac.compare_digest(request.headers.get("authorization", "").encode(), basic):
            return True
        until = (ticket := request.cookies.get(self._cookie(), "")).partition(".")[0]
        return hmac.compare_digest(ticket.encode(), self._signed(until).encode()) and int(until) > time.time()

    def log_in(self, response: Response, path: str) -> Response:
        ticket, secure = self._signed(str(int(time.time()) + _LOGIN_SECONDS)), self.public.startswith("https:")
        response.set_cookie(self._cookie(), ticket, _LOGIN_SECONDS, path=path, httponly=True, secure=secure)
        return response

    async def guard(
        self, request: Request, answer: Callable[[Request], Awaitable[Response]], ask: Callable[[Request], Response]
    ) -> Response:
        """`ask` shows the form for the password."""
        if not self._is_own(request):
            return PlainTextResponse("This server answers only its own pages.", 403)
        if "transfer-encoding" in request.headers:  # it would outrank the length by which a body is judged
            return PlainTextResponse("Send a Content-Length.", 411)
        is_login = request.scope["path"] == f"{request.scope.get('root_path', '')}/login"
        response = await answer(request) if is_login or self._is_known(request) else ask(request)
        response.headers.setdefault("Content-Security-Policy", _OWN_POLICY)
        response.headers.update({"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"})
        return response
