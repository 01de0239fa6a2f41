"""Keeps child processes running, and sweeps while they do."""

import logging
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import click
import psutil
from django.db import connection
from kombu.exceptions import OperationalError as BrokerError

from registry.errors import Unavailable
from registry.infra import database
from registry.models import Worker
from registry.runtime.children import Child, forget_worker
from registry.services.jobs import health, leases
from registry.services.upkeep import sweeper

log = logging.getLogger(__name__)

TEND_INTERVAL_S = 0.25
SWEEP_INTERVAL_S = 1
# A chore that fails rests this long, so that an outage does not fill the log.
REST_S = 3
# How long a worker has to finish its job at shutdown. A job cut short runs again.
GRACE_S = 20


def forget_dead_workers() -> None:
    """Drop this machine's killed workers at once, so that they do not pass for ready ones."""
    for worker in Worker.objects.filter(name__startswith=f"{socket.gethostname()}:"):
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(int(worker.name.rpartition(":")[2])).status() != psutil.STATUS_ZOMBIE:
                continue
        forget_worker(worker.name, leases.BROKE_OFF)


class Supervisor:
    def __init__(self, children: Sequence[Child]) -> None:
        self.children = children
        self.stopping = threading.Event()
        tending = [child.tend for child in children]
        # Apart, because a sweep may wait a long time for a broker or a bucket.
        self.threads = [
            threading.Thread(target=self._repeat, args=(tending, TEND_INTERVAL_S)),
            threading.Thread(
                target=self._repeat, args=(sweeper.CHORES, SWEEP_INTERVAL_S), daemon=True
            ),
        ]

    def __enter__(self) -> "Supervisor":
        forget_dead_workers()
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        self.threads[0].join()
        for child in self.children:
            child.ask_to_stop()
        deadline = time.monotonic() + GRACE_S
        connection.close()
        for child in self.children:
            with suppress(*database.OUTAGES):
                child.stop(deadline)
        self.threads[1].join(max(0, deadline - time.monotonic()))

    def wait_until_ready(self) -> None:
        """Until one of its own workers is ready, or anyone's if it has none."""
        while True:
            ready = health.live_workers()
            if self.children:
                pids = [process.pid for child in self.children if (process := child.process)]
                ready = ready.filter(name__in=[leases.worker_name(pid) for pid in pids])
            if ready.exists():
                return
            if any(child.deaths for child in self.children):
                raise click.ClickException("It could not start. The cause is in the log above.")
            time.sleep(0.05)

    def _repeat(self, chores: Sequence[Callable[[], None]], interval_s: float) -> None:
        due = dict.fromkeys(chores, 0.0)
        while not self.stopping.is_set():
            for chore in chores:
                if time.monotonic() < due[chore]:
                    continue
                try:
                    chore()
                except Exception as error:
                    outage = isinstance(error, (*database.OUTAGES, BrokerError, Unavailable))
                    log.error("%s failed: %s", chore.__name__, error, exc_info=not outage)
                    connection.close()
                    due[chore] = time.monotonic() + REST_S
            self.stopping.wait(interval_s)
