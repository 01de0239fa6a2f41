"""Jobs as workers see them: claiming, renewing and ending an attempt."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from registry.models import Job
from registry.services import blobs

# Trades how soon a dead worker's job is retried against how long a live one may stall.
LEASE = timedelta(seconds=60)
MOST_ATTEMPTS = 3
# The wait before a second attempt. It doubles for the third.
BACKOFF = timedelta(seconds=2)


class LeaseLost(Exception):
    """The job now belongs to another attempt, so this one must record nothing."""


def claim(id: UUID | str) -> Job | None:
    """The job, now leased to the caller; or None if it is taken or over."""
    now = timezone.now()
    with transaction.atomic():
        claimed = Job.objects.filter(id=id, status=Job.Status.QUEUED).update(
            status=Job.Status.RUNNING,
            attempt=F("attempt") + 1,
            due_at=now + LEASE,
            started_at=now,
            steps_done=0,
        )
        return Job.objects.select_related("upload", "user").get(id=id) if claimed else None


def renew(job: Job) -> None:
    _held(job).update(due_at=timezone.now() + LEASE)


def report_progress(job: Job, steps_done: int) -> None:
    _update(job, steps_done=steps_done)


@contextmanager
def succeeding(job: Job, **fields: Any) -> Iterator[None]:
    """A transaction for a job's records, which commits only if the attempt is still its own."""
    with transaction.atomic():
        _end(job, Job.Status.SUCCEEDED, steps_done=job.steps, **fields)
        yield


@transaction.atomic
def give_up(job: Job, status: Job.Status, code: str, detail: str) -> None:
    # After a failure the same request must be able to run again. A refusal would only repeat.
    key = job.idempotency_key if status == Job.Status.REFUSED else ""
    _end(job, status, error_code=code, error_detail=detail, idempotency_key=key, request={})
    blobs.discard([job.upload_id])


def retry_or_fail(job: Job) -> None:
    if job.attempt >= MOST_ATTEMPTS:
        detail = f"The job broke off {MOST_ATTEMPTS} times. The server's log has the cause."
        give_up(job, Job.Status.FAILED, "internal_error", detail)
    else:
        due_at = timezone.now() + BACKOFF * 2 ** (job.attempt - 1)
        _update(job, status=Job.Status.QUEUED, due_at=due_at)


def _end(job: Job, status: Job.Status, **fields: Any) -> None:
    _update(job, status=status, finished_at=timezone.now(), **fields)


def _update(job: Job, **fields: Any) -> None:
    if not _held(job).update(**fields):
        raise LeaseLost


def _held(job: Job) -> QuerySet[Job]:
    return Job.objects.filter(id=job.id, status=Job.Status.RUNNING, attempt=job.attempt)
