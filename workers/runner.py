"""What a worker does when it is woken: choose a job, run it, and see that its row says the end."""

import logging
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar
from uuid import UUID

from django.db import connection

from registry.errors import (
    CredentialsError,
    Declined,
    OverLimit,
    SetupError,
    StorageUnreachable,
    Unavailable,
)
from registry.infra import database, logs
from registry.infra.queue import GPU_QUEUE
from registry.models import Job, Profile, Worker
from registry.services.jobs import fairness, leases
from registry.services.site import profiles, site
from watermark_engine.errors import Refusal
from watermark_engine.profiles import install_profile
from workers import comparison, devices, diffusion, lookup, marking, overlay
from workers.attempt import Attempt
from workers.heartbeat import Heartbeat

log = logging.getLogger(__name__)

T = TypeVar("T")
RUNNERS = {
    Job.Kind.MARK: marking.run,
    Job.Kind.LOOKUP: lookup.run,
    Job.Kind.COMPARISON: comparison.run,
    Job.Kind.OVERLAY: overlay.run,
}
# How long a worker waits for the database or the storage to come back before it carries on.
# Otherwise a short outage would use up the attempts of every job in the queue.
PATIENCE_S = 15
# A long job keeps its worker from other long ones for this time, or for this many times what it
# took to make its first copy. They trade those jobs' wait against decoding its picture again.
TURN_S, TURN_PER_START = 2, 4


class GaveWay(Exception):
    """A long job stops here, and goes on later from the progress that it has kept."""


class Runner:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.heartbeat = Heartbeat(worker)
        self.installed_profiles: set[int] = set()
        self.stopping = False
        self.paused = 0

    def work(self) -> None:
        """Run jobs until none is waiting. A message only wakes the worker: the rows choose."""
        while not self.stopping:
            chosen = _patiently(lambda: fairness.first(fairness.ready(self.worker.queues)))
            if chosen is None:
                return
            self.take(chosen.id)

    def take(self, id: UUID | str) -> None:
        job = _patiently(lambda: leases.claim(id))
        if job is None:
            return
        batch = [job]
        if job.queue == GPU_QUEUE and not self.paused:
            batch += leases.claim_alike(job, diffusion.batch_size(self.worker.device) - 1)
        self._run(batch)

    def _make_way(self, attempt: Attempt, resumable: bool) -> None:
        """A short job runs while this one stays in memory. For a long one, this is put back."""
        job = attempt.job
        if resumable:
            attempt.under_way = attempt.under_way or time.monotonic()
        if resumable and self.stopping:
            raise GaveWay
        while not self.stopping:
            chosen = fairness.first(fairness.ready(self.worker.queues), in_hand=job)
            if chosen is None:
                return
            if not self._fits_in(chosen):
                if resumable and _had_its_turn(attempt):
                    raise GaveWay
                # Running the jobs that come after it would only keep it waiting longer.
                return
            leases.begin_step(job)
            self.paused, paused_at = self.paused + 1, time.monotonic()
            try:
                self.take(chosen.id)
            finally:
                self.paused -= 1
            leases.resume(job)
            if attempt.under_way is None:
                attempt.began += time.monotonic() - paused_at

    def _fits_in(self, job: Job) -> bool:
        """A lookup never pauses, so a worker holds no more than three jobs in memory."""
        if self.paused:
            return job.kind == Job.Kind.LOOKUP
        return job.steps <= fairness.FEW_STEPS

    def _run(self, jobs: Sequence[Job]) -> None:
        with self.heartbeat.holding(jobs):
            profile = _patiently(self._active_profile)
            attempts = [Attempt(job, self.worker.device, profile, self._make_way) for job in jobs]
            if len(attempts) > 1:
                diffusion.survey_together(attempts)
            for attempt in attempts:
                job, started = attempt.job, time.perf_counter()
                with logs.about(request_id=job.request_id, job=str(job.id)):
                    outcome = self._try(attempt, among_others=len(attempts) > 1)
                    seconds = time.perf_counter() - started
                    log.info("%s %s %s in %.2f s", job.kind, job.id, outcome, seconds)

    def _active_profile(self) -> int:
        active = profiles.active()
        for profile in Profile.objects.exclude(number__in=self.installed_profiles):
            install_profile(profile.number, bytes(profile.packed))
            self.installed_profiles.add(profile.number)
        return active

    def _try(self, attempt: Attempt, among_others: bool) -> str:
        job = attempt.job

        def run_on(device: str) -> None:
            attempt.device = device
            with attempt.children:
                RUNNERS[Job.Kind(job.kind)](attempt)

        try:
            if among_others:
                leases.resume(job)
            devices.run_within_memory(run_on, self.worker.device)
        except Exception as error:
            with suppress(leases.LeaseLost):
                return self._settle(job, error)
            _patiently(lambda: leases.let_go(self.worker.name))
            return "was stopped, or passed to another attempt"
        return "succeeded"

    def _settle(self, job: Job, error: Exception) -> str:
        if isinstance(error, leases.LeaseLost):
            raise error
        if isinstance(error, GaveWay):
            _patiently(lambda: leases.put_back(job))
            return "gave way"
        if isinstance(error, Refusal) and not isinstance(error, Unavailable):
            # The registry's own objections, such as a quota's, may pass.
            why = error.code, error.detail, not isinstance(error, Declined)
            _patiently(lambda: leases.give_up(job, Job.Status.REFUSED, *why))
            return f"was refused ({error.code})"
        if isinstance(error, OverLimit):
            _patiently(lambda: leases.give_up(job, Job.Status.FAILED, error.code, error.detail))
            return f"failed ({error.code})"
        log.error("Attempt %d at job %s broke off", job.attempt, job.id, exc_info=error)
        if isinstance(error, CredentialsError | SetupError):
            _patiently(lambda: leases.give_up(job, Job.Status.FAILED, "misconfigured", str(error)))
            return "failed"
        known = database.explain(error) if isinstance(error, database.OUTAGES) else error
        if isinstance(known, StorageUnreachable):
            with suppress(Unavailable, SetupError):
                _patiently(site.check_storage)
        cause = (known.code, known.detail) if isinstance(known, Unavailable) else leases.BROKE_OFF
        _patiently(lambda: leases.retry_or_fail(job, cause))
        if not devices.is_usable(self.worker.device):
            log.error("%s has failed, so this worker ends", self.worker.device)
            signal.raise_signal(signal.SIGTERM)
        return "broke off"


def _had_its_turn(attempt: Attempt) -> bool:
    start_s = (attempt.under_way or attempt.began) - attempt.began
    return time.monotonic() - attempt.began > max(TURN_S, TURN_PER_START * start_s)


def _patiently(call: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE_S
    while True:
        try:
            return call()
        except (*database.OUTAGES, StorageUnreachable):
            connection.close()
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)
