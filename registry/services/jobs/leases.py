"""Jobs as workers see them: claiming, renewing and ending an attempt."""

import os
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import F, QuerySet
from django.utils import timezone

from registry.infra.database import writing
from registry.models import Job
from registry.services import text
from registry.services.custody import blobs
from registry.services.jobs import metrics

# Trades how soon a lost machine's job is retried against how long a live one may stall.
LEASE = timedelta(seconds=60)
MOST_FAILURES = 3
# The wait before a second attempt. It doubles for the third.
BACKOFF = timedelta(seconds=2)
BROKE_OFF = "internal_error", "The job broke off each time. The server's log has the cause."


class LeaseLost(Exception):
    """The job now belongs to another attempt, so this one must record nothing."""


def worker_name(pid: int | None = None) -> str:
    return f"{socket.gethostname()}:{pid or os.getpid()}"


def claim(id: UUID | str) -> Job | None:
    """The job, now leased to this process; or None if it is taken or over."""
    queued = Job.objects.filter(id=id, status=Job.Status.QUEUED)
    if not queued.exists():
        return None
    with writing():
        now = timezone.now()
        claimed = queued.update(
            status=Job.Status.RUNNING,
            attempt=F("attempt") + 1,
            worker=worker_name(),
            due_at=now + LEASE,
            started_at=now,
            step_at=now,
            steps_done=0,
        )
        return Job.objects.select_related("upload", "user").get(id=id) if claimed else None


def claim_waiting(queue: str, most: int) -> list[Job]:
    """Take a queue's oldest jobs ahead of their messages. One that has broken off runs alone."""
    waiting = Job.objects.filter(status=Job.Status.QUEUED, queue=queue, failures=0)
    ids = waiting.order_by("created_at").values_list("id", flat=True)[:most]
    return [job for id in ids if (job := claim(id))]


def renew(jobs: Iterable[Job]) -> None:
    for job in jobs:
        _held(job).update(due_at=timezone.now() + LEASE)


def begin_step(job: Job, steps_done: int = 0) -> None:
    """Report progress. It also makes this the job that answers for what its worker does next."""
    _update(job, steps_done=steps_done, step_at=timezone.now())


def latest_step(worker: str) -> datetime | None:
    return _running_on(worker).values_list("step_at", flat=True).first()


@contextmanager
def succeeding(job: Job, **fields: Any) -> Iterator[None]:
    """A transaction for a job's records, which commits only if the attempt is still its own."""
    with writing():
        _end(job, Job.Status.SUCCEEDED, steps_done=job.steps, **fields)
        yield


@writing()
def give_up(job: Job, status: Job.Status, code: str, detail: str) -> None:
    # After a failure the same request must be able to run again. A refusal would only repeat.
    key = job.idempotency_key if status == Job.Status.REFUSED else ""
    detail = text.one_line(detail)
    _end(job, status, error_code=code, error_detail=detail, idempotency_key=key, request={})
    blobs.discard([job.upload_id])


def retry_or_fail(job: Job, cause: tuple[str, str] = BROKE_OFF) -> None:
    """`cause` is the error's code and detail, should this be the last failure allowed."""
    if job.failures + 1 >= MOST_FAILURES:
        give_up(job, Job.Status.FAILED, *cause)
    else:
        due_at = timezone.now() + BACKOFF * 2**job.failures
        _update(job, status=Job.Status.QUEUED, due_at=due_at, failures=job.failures + 1)


def put_back(job: Job) -> None:
    """For a job that was not at fault."""
    _update(job, status=Job.Status.QUEUED, due_at=timezone.now())


@writing()
def release(worker: str, cause: tuple[str, str] | None = BROKE_OFF) -> None:
    """Free the jobs of a worker that has ended. A `cause` counts against the one in hand alone."""
    for place, job in enumerate(_running_on(worker)):
        if cause and place == 0:
            retry_or_fail(job, cause)
        else:
            put_back(job)


def _end(job: Job, status: Job.Status, **fields: Any) -> None:
    now = timezone.now()
    _update(job, status=status, finished_at=now, **fields)
    metrics.count(job.kind, status, (now - (job.started_at or now)).total_seconds())


def _update(job: Job, **fields: Any) -> None:
    if not _held(job).update(**fields):
        raise LeaseLost


def _held(job: Job) -> QuerySet[Job]:
    return Job.objects.filter(id=job.id, status=Job.Status.RUNNING, attempt=job.attempt)


def _running_on(worker: str) -> QuerySet[Job]:
    """A worker's jobs, the one in hand first. The others wait in its batch, or are paused."""
    return Job.objects.filter(status=Job.Status.RUNNING, worker=worker).order_by("-step_at")
