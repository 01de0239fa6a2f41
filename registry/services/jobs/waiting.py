"""Waiting for a job to end. One thread in each process watches the rows for all who wait."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db import close_old_connections, connection
from django.db.models import Sum

from registry.infra import turns
from registry.infra.database import OUTAGES, chunked
from registry.models import Job, Tally
from registry.services.jobs import fairness

LONGEST_WAIT_S = 60
# An idle worker has taken a job by then, so only one that really queues is noted as awaited.
MOMENT_S = 0.05
# The watcher looks again after this share of the latest waiter's time so far, within the limits.
POLL_SHARE, QUICKEST_POLL_S, SLOWEST_POLL_S = 0.03, 0.006, 0.05
# How often a waiter looks whether its caller has hung up, and the watcher at every row.
RECHECK_S = 2
# Beyond these a caller is answered at once, so that the server always has threads left.
MOST_WAITERS, MOST_WAITERS_PER_USER = 2500, 1200


def wait(job: Job, seconds: float) -> Job:
    """The job as it stands when it ends, when the time is up, or when the caller hangs up."""
    if job.finished or seconds <= 0:
        return job
    deadline = time.monotonic() + min(seconds, LONGEST_WAIT_S)
    try:
        with _watcher.watching(job) as ended:
            if not _sleep(ended, min(deadline, time.monotonic() + MOMENT_S)):
                fairness.note_waiter(job)
                _sleep(ended, deadline)
        return Job.objects.defer("request").get(id=job.id)
    except OUTAGES:
        # The job was accepted, so its sender must learn its id.
        close_old_connections()
        return job


def _sleep(ended: threading.Event, deadline: float) -> bool:
    with turns.aside():
        while (left := deadline - time.monotonic()) > 0 and not turns.caller_hung_up():
            if ended.wait(min(left, RECHECK_S)):
                return True
    return False


class _Watcher:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiters: dict[threading.Event, UUID] = {}
        self._per_user: Counter[UUID | None] = Counter()
        self._newcomers: set[UUID] = set()
        self._latest = 0.0
        self._wanted = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    @contextmanager
    def watching(self, job: Job) -> Iterator[threading.Event]:
        """An event that is set when there is no point in waiting longer."""
        ended = threading.Event()
        with self._lock:
            self._waiters[ended] = job.id
            self._per_user[job.user_id] += 1
            self._newcomers.add(job.id)
            own = self._per_user[job.user_id]
            if len(self._waiters) > MOST_WAITERS or own > MOST_WAITERS_PER_USER:
                ended.set()
            self._latest = time.monotonic()
            self._wanted.set()
            if not self._thread.is_alive():
                self._thread.start()
        try:
            yield ended
        finally:
            with self._lock:
                del self._waiters[ended]
                self._per_user[job.user_id] -= 1
                if not self._waiters:
                    self._wanted.clear()

    def _run(self) -> None:
        while self._wanted.wait():
            try:
                self._watch()
            except OUTAGES:
                self._wake(None)
                time.sleep(SLOWEST_POLL_S)
            connection.close()

    def _watch(self) -> None:
        """Every ending raises the tallies, so the rows are read only when their sum has moved."""
        # Compiled once: building the query takes ten times as long as running it.
        endings = Tally.objects.values("kind").annotate(Sum("jobs")).query.sql_with_params()
        seen, recheck_at = None, 0.0
        with connection.cursor() as cursor:
            while self._wanted.wait(RECHECK_S):
                pause = (time.monotonic() - self._latest) * POLL_SHARE
                time.sleep(min(max(pause, QUICKEST_POLL_S), SLOWEST_POLL_S))
                cursor.execute(*endings)
                counts = cursor.fetchall()
                with self._lock:
                    ids, self._newcomers = self._newcomers, set()
                    if counts != seen or time.monotonic() > recheck_at:
                        ids, seen = set(self._waiters.values()), counts
                        recheck_at = time.monotonic() + RECHECK_S
                if ended := ids - _unfinished(ids):
                    self._wake(ended)

    def _wake(self, jobs: set[UUID] | None) -> None:
        """With None, everyone."""
        with self._lock:
            for ended, job in self._waiters.items():
                if jobs is None or job in jobs:
                    ended.set()


def _unfinished(ids: set[UUID]) -> set[UUID]:
    found = (Job.objects.filter(id__in=some, finished_at=None) for some in chunked(ids))
    return {id for rows in found for id in rows.values_list("id", flat=True)}


_watcher = _Watcher()
