"""A confined signer's way to the time-stamp server, so that it needs only one port."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx

log = logging.getLogger(__name__)

# A query holds a hash, a nonce and little else.
_LONGEST_QUERY = 1024
_PATIENCE_S = 30


class Relay(HTTPServer):
    """Listens on loopback, and passes each query to the one server."""

    def __init__(self, upstream: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.url = upstream, f"http://127.0.0.1:{self.server_port}/"


class _Handler(BaseHTTPRequestHandler):
    server: Relay
    timeout = _PATIENCE_S

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        query = self.rfile.read(min(abs(length), _LONGEST_QUERY))
        try:
            answer = httpx.post(
                self.server.upstream,
                content=query,
                headers={"Content-Type": "application/timestamp-query"},
                timeout=_PATIENCE_S,
                follow_redirects=True,
            ).raise_for_status()
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            log.error("The time-stamp server failed: %s", type(error).__name__)
            return self.send_error(502)
        self.send_response(200)
        self.send_header("Content-Type", answer.headers.get("Content-Type", ""))
        self.send_header("Content-Length", str(len(answer.content)))
        self.end_headers()
        self.wfile.write(answer.content)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def relayed(upstream: str) -> Iterator[Relay | None]:
    """None if no time-stamp server is set."""
    if not upstream:
        yield None
        return
    with Relay(upstream) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
