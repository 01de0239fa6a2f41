"""Puts right what a crash or a lost message left undone, and deletes what has expired.

Any number of processes may sweep at once.
"""

from datetime import timedelta

from django.contrib.sessions.models import Session
from django.db.models import Max, QuerySet
from django.utils import timezone

from registry.infra.database import writing
from registry.infra.queue import QUEUES
from registry.models import Allowance, Invitation, Job, Worker
from registry.services.custody import blobs
from registry.services.jobs import health, jobs, leases
from registry.services.library import deletion
from registry.services.upkeep import checkpoints

# How long the public has to fetch an answer and its signed result.
PUBLIC_ANSWER_LIFETIME = timedelta(minutes=15)
# For each queue in one sweep: enough to keep workers busy, too few to flood the broker.
MOST_RESENT = 50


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
    """Send a message again for each waiting job whose first one seems to be lost."""
    now = timezone.now()
    for queue in QUEUES:
        due = Job.objects.filter(status=Job.Status.QUEUED, queue=queue, due_at__lte=now)
        if not due.exists():
            continue
        lost = _passed_over(due, queue)
        for job in lost.order_by("created_at").only("queue")[:MOST_RESENT]:
            # Of several sweepers, only the one whose update takes effect sends it.
            if lost.filter(id=job.id).update(due_at=now + jobs.RESEND_AFTER):
                jobs.nudge(job)


def _passed_over(waiting: QuerySet[Job], queue: str) -> QuerySet[Job]:
    """Those of a queue's waiting jobs that a worker would have begun, had it got their messages.

    If a worker is idle, that is all of them. If all are busy, it is those that are older than a
    job that is running, since messages arrive in order.
    """
    running = Job.objects.filter(status=Job.Status.RUNNING)
    idle = health.live_workers().exclude(name__in=running.values("worker"))
    if any(queue in worker.queues for worker in idle):
        return waiting
    newest = running.filter(queue=queue).aggregate(newest=Max("created_at"))["newest"]
    return waiting.filter(created_at__lt=newest) if newest else waiting.none()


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
    end_expired_leases,
    resend_messages,
    blobs.erase_unwanted,
    delete_expired_rows,
    deletion.Scrubber().scrub,
    checkpoints.sign_if_due,
)
