"""Stands between gunicorn and Django, so that a slow caller holds a thread and nothing more."""

import socket
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import IO, Any

from django.conf import settings
from django.core.exceptions import BadRequest
from django.core.handlers.wsgi import WSGIHandler

from registry.infra import reserve, turns

DRAIN_BYTES = 2**16
# The first that a request has tells its caller from others, before anything is checked.
CALLER_HEADERS = ("HTTP_AUTHORIZATION", "HTTP_COOKIE", "HTTP_X_FORWARDED_FOR", "REMOTE_ADDR")


def serve(django: WSGIHandler, environ: dict[str, Any], start_response: Any) -> Iterator[bytes]:
    reserve.adjust_ballast()
    caller = next(filter(None, map(environ.get, CALLER_HEADERS)), "")
    body = environ["wsgi.input"] = _Body(environ["wsgi.input"])
    with (
        turns.serving(caller, lambda: _hung_up(environ["gunicorn.socket"])),
        closing(django(environ, start_response)) as response,
    ):
        for chunk in response:
            with turns.aside():
                yield chunk
    body.drain()


class _Body:
    """Django reads no further than the request's stated length."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream, self.broken = stream, False

    def read(self, size: int) -> bytes:
        return self._receive(self.stream.read, size, least=size)

    def readline(self, size: int) -> bytes:
        return self._receive(self.stream.readline, size, least=min(size, 1))

    def drain(self) -> None:
        """Many clients read their answer only after they have sent everything."""
        with suppress(OSError):
            for _ in range(0, settings.MAX_REQUEST_BYTES, DRAIN_BYTES):
                if self.broken or not self.stream.read(DRAIN_BYTES):
                    return

    def _receive(self, read: Callable[[int], bytes], size: int, least: int) -> bytes:
        with turns.aside(), suppress(OSError):
            if len(data := read(size)) >= least:
                return data
        # Django would take a form that lacks its last recipients for a whole one.
        self.broken = True
        raise BadRequest("The request was cut short.")


def _hung_up(connection: socket.socket) -> bool:
    try:
        return not connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
