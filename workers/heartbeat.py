"""A thread that says that this worker is alive, and renews the lease of the job in hand."""

import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import DatabaseError, close_old_connections
from django.utils import timezone

from registry.models import Job, Worker
from registry.services import leases

log = logging.getLogger(__name__)

INTERVAL_S = 5


class Heartbeat:
    def __init__(self) -> None:
        self.worker = Worker(host=socket.gethostname(), pid=os.getpid(), device=settings.DEVICE)
        self.job: Job | None = None
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self._run, daemon=True)

    def stop(self) -> None:
        self.stopping.set()
        if self.thread.is_alive():
            self.thread.join()
        Worker.objects.filter(id=self.worker.id).delete()

    @contextmanager
    def holding(self, job: Job) -> Iterator[None]:
        self.job = job
        try:
            yield
        finally:
            self.job = None

    def _run(self) -> None:
        while not self.stopping.is_set():
            try:
                self.worker.seen_at = timezone.now()
                # The sweeper removes the row of a worker that stalls, so it may be gone.
                Worker.objects.bulk_create(
                    [self.worker],
                    update_conflicts=True,
                    update_fields=["seen_at"],
                    unique_fields=["id"],
                )
                if job := self.job:
                    leases.renew(job)
            except DatabaseError:
                log.exception("The heartbeat could not reach the database")
                close_old_connections()
            self.stopping.wait(INTERVAL_S)


heartbeat = Heartbeat()
