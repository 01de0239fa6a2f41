"""Puts right what a crash or a lost message left undone, and deletes what has expired."""

from contextlib import suppress
from datetime import timedelta
from functools import reduce
from operator import or_

from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from registry.models import Invitation, Job, Worker
from registry.services import blobs, health, jobs, leases

# How long the public has to fetch an answer and its signed result.
PUBLIC_ANSWER_LIFETIME = timedelta(minutes=15)


def sweep() -> None:
    _end_expired_leases()
    _resend_messages()
    blobs.erase_expired()
    now = timezone.now()
    for expired in (
        Job.objects.filter(user=None, finished_at__lt=now - PUBLIC_ANSWER_LIFETIME),
        Invitation.objects.filter(expires_at__lt=now),
        Session.objects.filter(expire_date__lt=now),
        Worker.objects.filter(seen_at__lt=now - health.WORKER_SILENCE),
    ):
        # A read takes no lock, and there is seldom anything to delete.
        if expired.exists():
            expired.delete()


def _end_expired_leases() -> None:
    expired = Job.objects.filter(status=Job.Status.RUNNING, due_at__lt=timezone.now())
    for job in expired:
        with suppress(leases.LeaseLost), transaction.atomic():
            if expired.filter(id=job.id).exists():
                leases.retry_or_fail(job)


def _resend_messages() -> None:
    """Busy workers explain a waiting job. An idle worker does not, nor a later job running."""
    now = timezone.now()
    running = list(Job.objects.filter(status=Job.Status.RUNNING).only("kind", "created_at"))
    waiting = Job.objects.filter(status=Job.Status.QUEUED, due_at__lte=now)
    if health.live_workers().count() <= len(running):
        overtaken = [Q(kind=job.kind, created_at__lt=job.created_at) for job in running]
        waiting = waiting.filter(reduce(or_, overtaken, Q(pk__in=[])))
    for job in waiting.order_by("created_at").only("kind"):
        jobs.nudge(job)
        waiting.filter(id=job.id).update(due_at=now + jobs.RESEND_AFTER)
