"""The one Celery task: claim a job, run it, and see that its row says how it ended."""

import logging
import time
from contextlib import suppress

from django.db import close_old_connections

from registry import queue
from registry.credentials.errors import CredentialsError
from registry.models import Job
from registry.services import blobs, leases
from registry.services.errors import SetupError
from watermark_engine.errors import Refusal
from workers import comparison, lookup, marking
from workers.attempt import Attempt
from workers.heartbeat import heartbeat

log = logging.getLogger(__name__)

RUNNERS = {
    Job.Kind.MARK: marking.run,
    Job.Kind.LOOKUP: lookup.run,
    Job.Kind.COMPARISON: comparison.run,
}


@queue.app.task(name=queue.RUN_JOB)
def run_job(id: str) -> None:
    close_old_connections()
    job = leases.claim(id)
    if job is None:
        return
    started = time.perf_counter()
    with heartbeat.holding(job), suppress(leases.LeaseLost):
        outcome = _attempt(job)
        log.info("%s %s %s in %.2f s", job.kind, job.id, outcome, time.perf_counter() - started)


def _attempt(job: Job) -> str:
    attempt = Attempt(job)
    try:
        RUNNERS[Job.Kind(job.kind)](attempt)
    except Exception as error:
        # The error may have come after the commit, and then the files are in use.
        if not Job.objects.filter(
            id=job.id, attempt=job.attempt, status=Job.Status.SUCCEEDED
        ).exists():
            blobs.discard(attempt.stored)
        return _settle(job, error)
    return "succeeded"


def _settle(job: Job, error: Exception) -> str:
    if isinstance(error, leases.LeaseLost):
        return "passed to another attempt"
    if isinstance(error, Refusal):
        leases.give_up(job, Job.Status.REFUSED, error.code, error.detail)
        return f"was refused ({error.code})"
    log.error("Attempt %d at job %s broke off", job.attempt, job.id, exc_info=error)
    if isinstance(error, CredentialsError | SetupError):
        leases.give_up(job, Job.Status.FAILED, "misconfigured", str(error))
    else:
        leases.retry_or_fail(job)
    return "broke off"
