"""A real web server on loopback, for inputs that are addresses."""

import base64
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def web_server(answer):
    """Has an `address`, and the `requests` so far, each with its `path` and `login`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
            server.requests.append(self)
            with suppress(ConnectionError):
                answer(self)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.address, server.requests = f"127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def reply(request, body, status=200, headers=None):
    """With no length, unless `headers` give one."""
    request.send_response(status)
    for key, value in (headers or {}).items():
        request.send_header(key, value)
    request.end_headers()
    request.wfile.write(body)


def files_holding(folder, *words):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return [path for path in files if any(word.encode() in path.read_bytes() for word in words)]
