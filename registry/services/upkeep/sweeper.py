"""Puts right what a crash or a lost message left undone, and deletes what has expired.

Any number of processes may sweep at once.
"""

from datetime import timedelta

from django.contrib.sessions.models import Session
from django.utils import timezone

from registry.infra import reserve
from registry.infra.database import writing
from registry.infra.queue import QUEUES
from registry.models import Allowance, Invitation, Job, Worker
from registry.services.custody import blobs
from registry.services.jobs import health, jobs, leases
from registry.services.library import deletion
from registry.services.upkeep import checkpoints

# How long the public has to fetch an answer and its signed result.
PUBLIC_ANSWER_LIFETIME = timedelta(minutes=15)


def end_expired_leases() -> None:
    """Free the jobs of workers that have stopped renewing their leases."""
    expired = Job.objects.filter(status=Job.Status.RUNNING, due_at__lt=timezone.now())
    if expired.exists():
        with writing():
            # A worker may hold several jobs. Only the one that it last worked on can have brought
            # it down, so only that one loses an attempt.
            blamed = set()
            for job in expired.order_by("-step_at"):
                if job.worker in blamed:
                    leases.put_back(job)
                else:
                    leases.retry_or_fail(job)
                blamed.add(job.worker)


def resend_messages() -> None:
    """Wake the workers that are idle while jobs wait. A busy one needs no message."""
    now = timezone.now()
    for queue in QUEUES:
        due = Job.objects.filter(status=Job.Status.QUEUED, queue=queue, due_at__lte=now)
        if not due.exists():
            continue
        running = Job.objects.filter(status=Job.Status.RUNNING)
        idle = health.live_workers().exclude(name__in=running.values("worker"))
        for job in due.only("queue")[: sum(queue in worker.queues for worker in idle)]:
            # Of several sweepers, only the one whose update takes effect sends it.
            if due.filter(id=job.id).update(due_at=now + jobs.RESEND_AFTER):
                jobs.nudge(job)


def delete_expired_rows() -> None:
    now = timezone.now()
    for expired in (
        Job.objects.filter(user=None, finished_at__lt=now - PUBLIC_ANSWER_LIFETIME),
        Invitation.objects.filter(expires_at__lt=now),
        Session.objects.filter(expire_date__lt=now),
        Allowance.objects.filter(expires_at__lt=now),
        Worker.objects.filter(seen_at__lt=now - health.WORKER_SILENCE),
    ):
        # A read takes no lock, and there is seldom anything to delete.
        if expired.exists():
            with writing():
                expired.delete()


CHORES = (
    reserve.adjust_ballast,
    end_expired_leases,
    resend_messages,
    blobs.erase_unwanted,
    delete_expired_rows,
    deletion.Scrubber().scrub,
    checkpoints.sign_if_due,
)
