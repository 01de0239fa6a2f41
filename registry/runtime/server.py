"""Run with FD and PROCESSES: gunicorn, on a socket that its parent has opened."""

import os
import sys
from contextlib import closing, suppress
from typing import Any

from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.urls import get_resolver
from gunicorn.app.base import BaseApplication

from registry.runtime import lifeline

# A waited call holds a thread, mostly asleep, until its job ends.
THREADS = 64


class Server(BaseApplication):
    def load_config(self) -> None:
        options = {
            "bind": f"fd://{sys.argv[1]}",
            "workers": int(sys.argv[2]),
            "worker_class": "gthread",
            "threads": THREADS,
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
        return application


if __name__ == "__main__":
    Server().run()
