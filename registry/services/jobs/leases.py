"""Jobs as workers see them: claiming, renewing and ending an attempt."""

import os
import socket
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import F, QuerySet
from django.utils import timezone

from registry.infra.database import writing
from registry.models import Blob, Draft, Job, Worker
from registry.services import text
from registry.services.custody import blobs
from registry.services.jobs import fairness, metrics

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
    with writing():
        now = timezone.now()
        claimed = queued.update(
            status=Job.Status.RUNNING,
            attempt=F("attempt") + 1,
            worker=worker_name(),
            due_at=now + LEASE,
            started_at=now,
            step_at=now,
        )
        return Job.objects.select_related("upload", "user").get(id=id) if claimed else None


def claim_alike(job: Job, most: int) -> list[Job]:
    """More jobs of its queue, to be run with it. One that is long, or broke off, runs alone."""
    short = fairness.ready([job.queue]).filter(failures=0, steps__lte=fairness.FEW_STEPS)
    claimed: list[Job] = []
    if not job.failures and job.steps <= fairness.FEW_STEPS:
        while len(claimed) < most and (chosen := fairness.first(short)):
            claimed += filter(None, [claim(chosen.id)])
    return claimed


def renew(jobs: Iterable[Job]) -> None:
    for job in jobs:
        _held(job).update(due_at=timezone.now() + LEASE)


@writing()
def begin_step(job: Job, steps_done: int | None = None) -> None:
    """Charge for the last step. A job that has got further is forgiven its earlier breaks."""
    fairness.charge(job)
    if steps_done is not None:
        job.steps_done, job.failures = steps_done, 0
    resume(job)


def resume(job: Job) -> None:
    """Make this the job that answers for what its worker does next."""
    job.step_at = timezone.now()
    _update(job, step_at=job.step_at, steps_done=job.steps_done, failures=job.failures)


def latest_step(worker: str) -> datetime | None:
    held = _running_on(worker).values_list("step_at", flat=True).first()
    lost = Worker.objects.filter(name=worker).values_list("lost_step_at", flat=True).first()
    return max(filter(None, [held, lost]), default=None)


@contextmanager
def succeeding(job: Job, **fields: Any) -> Iterator[None]:
    """A transaction for a job's records, which commits only if the attempt is still its own."""
    with writing():
        _end(job, Job.Status.SUCCEEDED, steps_done=job.steps, **fields)
        yield


@writing()
def give_up(job: Job, status: Job.Status, code: str, detail: str, for_good: bool = False) -> None:
    """The same request can run again, unless it is `for_good`: the file itself was at fault."""
    key = job.idempotency_key if for_good else ""
    detail = text.one_line(detail)
    _end(job, status, error_code=code, error_detail=detail, idempotency_key=key, request={})
    blobs.discard([job.upload_id])


@writing()
def retry_or_fail(job: Job, cause: tuple[str, str] = BROKE_OFF) -> None:
    """`cause` is the error's code and detail, should this be the last failure allowed."""
    if job.failures + 1 >= MOST_FAILURES:
        give_up(job, Job.Status.FAILED, *cause)
    else:
        due_at = timezone.now() + BACKOFF * 2**job.failures
        again = {"due_at": due_at, "ready_at": due_at, "failures": job.failures + 1}
        _update(job, status=Job.Status.QUEUED, **again)
        fairness.charge(job)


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


@writing()
def stop(jobs: QuerySet[Job], status: Job.Status, code: str, detail: str) -> int:
    """End those that have not ended, and count them. A worker notices at its next step."""
    jobs, now = jobs.filter(status__in=Job.UNFINISHED).order_by(), timezone.now()
    _take_from_workers(jobs)
    rows = list(jobs.values_list("kind", "upload"))
    error = {"error_code": code, "error_detail": detail}
    jobs.update(status=status, finished_at=now, idempotency_key="", request={}, **error)
    blobs.discard(upload for _, upload in rows)
    for kind, count in Counter(kind for kind, _ in rows).items():
        metrics.count(kind, status, 0, count)
    return len(rows)


@writing()
def start_afresh(job: Job) -> None:
    """Save the changed request of an unfinished job, and drop what was made for the old one."""
    row = Job.objects.filter(id=job.id)
    _take_from_workers(row)
    row.update(status=Job.Status.QUEUED, due_at=timezone.now(), steps_done=0, request=job.request)


def let_go(worker: str) -> None:
    """The worker has noticed that its job was taken from it."""
    Worker.objects.filter(name=worker).update(lost_step_at=None)


def _take_from_workers(jobs: QuerySet[Job]) -> None:
    for job in jobs.filter(status=Job.Status.RUNNING).only("user", "worker", "step_at"):
        fairness.charge(job)
        # The time limit must still apply, or cancelling would let a job hang its worker for good.
        Worker.objects.filter(name=job.worker).update(lost_step_at=job.step_at)
    Draft.objects.filter(job__in=jobs).delete()
    Blob.objects.filter(job__in=jobs).update(expires_at=timezone.now(), job=None)


def _end(job: Job, status: Job.Status, **fields: Any) -> None:
    now = timezone.now()
    _update(job, status=status, finished_at=now, **fields)
    fairness.charge(job)
    if job.steps > 1:
        job.drafts.all().delete()
    metrics.count(job.kind, status, (now - (job.started_at or now)).total_seconds())


def _update(job: Job, **fields: Any) -> None:
    if not _held(job).update(**fields):
        raise LeaseLost


def _held(job: Job) -> QuerySet[Job]:
    return Job.objects.filter(id=job.id, status=Job.Status.RUNNING, attempt=job.attempt)


def _running_on(worker: str) -> QuerySet[Job]:
    """A worker's jobs, the one in hand first. The others wait in its batch, or are paused."""
    return Job.objects.filter(status=Job.Status.RUNNING, worker=worker).order_by("-step_at")
