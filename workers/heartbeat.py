"""A thread that says that this worker is alive, and renews the leases of the jobs it holds."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from django.db import connection
from django.utils import timezone

from registry.infra import database, home
from registry.models import Job, Worker
from registry.services.jobs import leases

log = logging.getLogger(__name__)

INTERVAL_S = 5


class Heartbeat:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.jobs: tuple[Job, ...] = ()
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self._run, daemon=True)

    def stop(self) -> None:
        self.stopping.set()
        if self.thread.is_alive():
            self.thread.join()
        with suppress(*database.OUTAGES):
            Worker.objects.filter(name=self.worker.name).delete()

    @contextmanager
    def holding(self, jobs: Sequence[Job]) -> Iterator[None]:
        before, self.jobs = self.jobs, (*self.jobs, *jobs)
        try:
            yield
        finally:
            self.jobs = before

    def _run(self) -> None:
        while not self.stopping.is_set():
            try:
                self._beat()
            except Exception as error:
                log.error("The heartbeat failed: %s", error)
                connection.close()
            self.stopping.wait(INTERVAL_S)

    def _beat(self) -> None:
        leases.renew(self.jobs)
        self.worker.seen_at = timezone.now()
        self.worker.master_keys = list(home.master_keys())
        # The sweeper removes the row of a worker that stalls, so it may be gone.
        Worker.objects.bulk_create(
            [self.worker],
            update_conflicts=True,
            update_fields=["seen_at", "master_keys"],
            unique_fields=["name"],
        )
