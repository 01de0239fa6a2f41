"""Run with FD and PROCESSES: gunicorn, on a socket that its parent has opened."""

import logging
import os
import resource
import socket
import struct
import sys
from contextlib import closing, suppress
from functools import partial
from typing import Any

from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.urls import get_resolver
from gunicorn.app.base import BaseApplication

from registry.runtime import callers, lifeline

# A request in progress has a thread, mostly asleep: see `turns`. An idle connection has none.
THREADS, CONNECTIONS = 4000, 8000
# A caller who sends or takes nothing for this long in the middle of a request is dropped.
STALL_S = 60


class Server(BaseApplication):
    def load_config(self) -> None:
        options = {
            "bind": f"fd://{sys.argv[1]}",
            "workers": int(sys.argv[2]),
            "worker_class": "gthread",
            "threads": THREADS,
            "worker_connections": CONNECTIONS,
            "limit_request_line": 8190,
            # Longer than clients and proxies keep a connection, or one is closed as they reuse it.
            "keepalive": 95,
            "timeout": 300,
            "graceful_timeout": 3,
            "loglevel": "warning",
            "control_socket_disable": True,
            "when_ready": lambda server: lifeline.watch(),
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "registry.settings")
        application = get_wsgi_application()
        # Import every view now, not in the first request.
        get_resolver().check()
        from registry.infra import database
        from registry.services.upkeep import upgrades

        # A server may be restarted after another release was installed under its supervisor.
        with suppress(*database.OUTAGES), closing(connection):
            upgrades.require_current()
        logging.getLogger("gunicorn.error").addFilter(_is_no_stall)
        return partial(callers.serve, application)


def _is_no_stall(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], BlockingIOError))


def _drop_stalled_callers(listener: int) -> None:
    """gunicorn sets no time limit on a connection, but each inherits the listener's."""
    with socket.socket(fileno=os.dup(listener)) as listening:
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            listening.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", STALL_S, 0))


def allow_descriptors() -> None:
    """The usual limit is 1024, and each connection may also have a file open."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = CONNECTIONS + THREADS
    with suppress(ValueError):
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, allowed), hard))


if __name__ == "__main__":
    allow_descriptors()
    _drop_stalled_callers(int(sys.argv[1]))
    Server().run()
