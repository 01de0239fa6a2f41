"""Uploads and originals are unmarked, so nginx must pass them on without writing them to a file."""

import os
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.operations.proxy import Proxy
from watermark_engine.imaging.formats import MAX_BYTES

PIECE = os.urandom(1_000_000)
PIECES = MAX_BYTES // len(PIECE)


def open_files(proxy):
    """nginx unlinks a temporary file at once, so only its descriptor shows it."""
    descriptors = Path(f"/proc/{proxy.process.pid}/fd").iterdir()
    return {one.readlink() for one in descriptors if one.is_file()} - {proxy.folder / "log.txt"}


class Registry(BaseHTTPRequestHandler):
    """Stands in for the web server, and notes what nginx has open in the middle of a transfer."""

    def do_POST(self):
        self.server.opened = open_files(self.server.proxy)
        received = len(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"%d" % received)

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        # The client is not reading, so nginx must either stop this sender or write a file.
        self.connection.settimeout(1)
        with suppress(TimeoutError):
            for _ in range(PIECES):
                self.wfile.write(PIECE)
        self.server.opened = open_files(self.server.proxy)


@pytest.fixture
def upstream():
    with HTTPServer(("127.0.0.1", 0), Registry) as server, Proxy(server.server_port) as proxy:
        server.proxy, server.thread = proxy, threading.Thread(target=server.handle_request)
        server.timeout = 120
        server.thread.start()
        yield server


@pytest.mark.parametrize("headers", [{"Content-Length": str(PIECES * len(PIECE))}, {}])
def test_the_largest_upload_reaches_no_file_whether_or_not_its_length_is_given(upstream, headers):
    body = (PIECE for _ in range(PIECES))

    response = upstream.proxy.client().post("marks/", content=body, headers=headers)

    assert (int(response.text), upstream.opened) == (PIECES * len(PIECE), set())


def test_a_slow_download_reaches_no_file(upstream):
    with upstream.proxy.client().stream("GET", "assets/original/") as response:
        upstream.thread.join()

    assert (response.status_code, upstream.opened) == (200, set())
