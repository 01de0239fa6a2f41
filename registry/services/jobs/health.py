"""How the queue is doing, and how much the registry is used."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TypedDict, cast
from uuid import UUID

from django.db.models import Count, F, Min, Q, QuerySet, Sum
from django.db.models.functions import TruncDate
from django.utils import timezone

from registry.infra.queue import QUEUES
from registry.models import Asset, Blob, Copy, Job, Key, User, Worker
from registry.services.visibility import require_admin

# A worker that has not reported for this long is taken to be dead.
WORKER_SILENCE = timedelta(seconds=30)
USAGE_DAYS = 30
BUSIEST_USERS = 20


class WorkerState(TypedDict):
    name: str
    device: str
    queues: list[str]
    seen_at: datetime


class QueueHealth(TypedDict):
    workers: list[WorkerState]
    queued: int
    running: int
    oldest_queued_at: datetime | None
    succeeded_last_day: int
    refused_last_day: int
    failed_last_day: int


class DayUsage(TypedDict):
    day: str
    marks: int
    lookups: int


class UserUsage(TypedDict):
    user: UUID
    username: str
    marks: int
    lookups: int


class Usage(TypedDict):
    users: int
    active_keys: int
    assets: int
    copies: int
    stored_bytes: int
    days: list[DayUsage]
    busiest: list[UserUsage]


def live_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(seen_at__gte=timezone.now() - WORKER_SILENCE)


def _jobs_since(time: datetime, statuses: Sequence[str]) -> QuerySet[Job]:
    # Naming every queue lets the database read only the recent part of its index.
    return Job.objects.filter(status__in=statuses, queue__in=QUEUES, created_at__gte=time)


def queue(admin: User) -> QueueHealth:
    require_admin(admin)
    queued = Job.objects.filter(status=Job.Status.QUEUED)
    recent = _jobs_since(timezone.now() - timedelta(days=1), Job.Status.values)
    ended = dict(recent.values_list("status").annotate(Count("id")))
    workers = live_workers().order_by("name").values("name", "device", "queues", "seen_at")
    return {
        "workers": cast(list[WorkerState], list(workers)),
        "queued": queued.count(),
        "running": Job.objects.filter(status=Job.Status.RUNNING).count(),
        "oldest_queued_at": queued.aggregate(oldest=Min("created_at"))["oldest"],
        "succeeded_last_day": ended.get(Job.Status.SUCCEEDED, 0),
        "refused_last_day": ended.get(Job.Status.REFUSED, 0),
        "failed_last_day": ended.get(Job.Status.FAILED, 0),
    }


def usage(admin: User) -> Usage:
    """Totals, and the last thirty days' successful jobs by day and by user."""
    require_admin(admin)
    days = [timezone.localdate() - timedelta(days=ago) for ago in reversed(range(USAGE_DAYS))]
    since = timezone.localtime().replace(hour=0, minute=0, second=0, microsecond=0)
    recent = _jobs_since(since - timedelta(days=USAGE_DAYS - 1), [Job.Status.SUCCEEDED])
    deleted = Asset.objects.filter(deleted_at__isnull=False)
    marks = Count("id", filter=Q(kind=Job.Kind.MARK))
    lookups = Count("id", filter=Q(kind=Job.Kind.LOOKUP))
    daily = recent.values(day=TruncDate("created_at")).annotate(marks=marks, lookups=lookups)
    by_day = {row["day"]: row for row in daily}
    by_user = recent.exclude(user=None).values("user", username=F("user__username"))
    busiest = by_user.annotate(marks=marks, lookups=lookups).order_by("-marks", "-lookups")
    return {
        "users": User.objects.filter(is_active=True).count(),
        "active_keys": Key.objects.filter(status=Key.Status.ACTIVE).count(),
        "assets": Asset.objects.count() - deleted.count(),
        "copies": Copy.objects.count() - Copy.objects.filter(asset__in=deleted).count(),
        "stored_bytes": Blob.objects.aggregate(total=Sum("size"))["total"] or 0,
        "days": [
            cast(DayUsage, {"marks": 0, "lookups": 0, **by_day.get(day, {}), "day": str(day)})
            for day in days
        ],
        "busiest": cast(list[UserUsage], list(busiest[:BUSIEST_USERS])),
    }
