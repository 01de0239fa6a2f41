"""Puts right what a crash or a lost message left undone, and deletes what has expired.

Any number of processes may sweep at once.
"""

from datetime import timedelta

from django.contrib.sessions.models import Session
from django.db.models import Max
from django.utils import timezone

from registry.models import Allowance, Invitation, Job, Worker
from registry.queue import QUEUES
from registry.services import blobs, checkpoints, health, jobs, leases
from registry.services.database import writing

# How long the public has to fetch an answer and its signed result.
PUBLIC_ANSWER_LIFETIME = timedelta(minutes=15)
# For each queue in one sweep: enough to keep workers busy, too few to flood the broker.
MOST_RESENT = 50


def end_expired_leases() -> None:
    expired = Job.objects.filter(status=Job.Status.RUNNING, due_at__lt=timezone.now())
    if expired.exists():
        with writing():
            # Of the jobs that a worker held, only the one in hand can have brought it down.
            blamed = set()
            for job in expired.order_by("-step_at"):
                if job.worker in blamed:
                    leases.put_back(job)
                else:
                    leases.retry_or_fail(job)
                blamed.add(job.worker)


def resend_messages() -> None:
    """Busy workers explain a waiting job. An idle worker does not, nor a later job running."""
    now = timezone.now()
    running = Job.objects.filter(status=Job.Status.RUNNING)
    for queue in QUEUES:
        waiting = Job.objects.filter(status=Job.Status.QUEUED, queue=queue, due_at__lte=now)
        if not waiting.exists():
            continue
        idle = health.live_workers().exclude(name__in=running.values("worker"))
        if not any(queue in worker.queues for worker in idle):
            newest = running.filter(queue=queue).aggregate(newest=Max("created_at"))["newest"]
            waiting = waiting.filter(created_at__lt=newest) if newest else waiting.none()
        for job in waiting.order_by("created_at").only("queue")[:MOST_RESENT]:
            if waiting.filter(id=job.id).update(due_at=now + jobs.RESEND_AFTER):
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
    end_expired_leases,
    resend_messages,
    blobs.erase_unwanted,
    delete_expired_rows,
    checkpoints.sign_if_due,
)
