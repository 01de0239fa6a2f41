"""What a worker does with a message: claim the job, run it, and see that its row says the end."""

import logging
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from django.db import connection

from registry.errors import CredentialsError, OverLimit, SetupError, StorageUnreachable, Unavailable
from registry.infra import database, logs
from registry.infra.queue import GPU_QUEUE, LOOKUPS_QUEUE
from registry.models import Job, Profile, Worker
from registry.services.jobs import leases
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


class Runner:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.heartbeat = Heartbeat(worker)
        self.installed_profiles: set[int] = set()

    def take(self, id: str) -> None:
        job = _patiently(lambda: leases.claim(id))
        if job is None:
            return
        batch = [job]
        if job.queue == GPU_QUEUE and not job.failures:
            batch += leases.claim_waiting(GPU_QUEUE, diffusion.batch_size(self.worker.device) - 1)
        self._run(batch)

    def answer_a_lookup(self) -> None:
        """Called after each copy, so a lookup waits for one copy, whatever the broker's order."""
        if LOOKUPS_QUEUE in self.worker.queues and (jobs := leases.claim_waiting(LOOKUPS_QUEUE, 1)):
            self._run(jobs)

    def _run(self, jobs: Sequence[Job]) -> None:
        with self.heartbeat.holding(jobs):
            profile = _patiently(self._active_profile)
            attempts = [
                Attempt(job, self.worker.device, profile, self.answer_a_lookup) for job in jobs
            ]
            if len(attempts) > 1:
                diffusion.survey_together(attempts)
            for attempt in attempts:
                job, started = attempt.job, time.perf_counter()
                with logs.about(request_id=job.request_id, job=str(job.id)):
                    outcome = self._try(attempt, among_others=len(attempts) > 1)
                    seconds = time.perf_counter() - started
                    log.info("%s %s %s in %.2f s", job.kind, job.id, outcome, seconds)
                if job.kind == Job.Kind.MARK:
                    _patiently(self.answer_a_lookup)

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
                leases.begin_step(job)
            devices.run_within_memory(run_on, self.worker.device)
        except Exception as error:
            with suppress(leases.LeaseLost):
                return self._settle(job, error)
            return "passed to another attempt"
        return "succeeded"

    def _settle(self, job: Job, error: Exception) -> str:
        if isinstance(error, leases.LeaseLost):
            raise error
        if isinstance(error, Refusal) and not isinstance(error, Unavailable):
            _patiently(lambda: leases.give_up(job, Job.Status.REFUSED, error.code, error.detail))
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
