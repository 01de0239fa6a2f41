"""How the queue is doing, and how much the registry is used."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import TypedDict, cast
from uuid import UUID

from django.db.models import Count, F, Min, Q, QuerySet
from django.db.models.functions import TruncDate
from django.utils import timezone

from registry.infra.queue import QUEUES
from registry.infra.storage import files
from registry.models import Asset, Copy, Job, Key, Share, User, Worker
from registry.services.custody import quotas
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


class Backlog(TypedDict):
    user: UUID
    username: str
    jobs: int


class QueueHealth(TypedDict):
    workers: list[WorkerState]
    queued: int
    running: int
    backlogs: list[Backlog]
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


class Holder(TypedDict):
    user: UUID
    username: str
    stored_bytes: int
    quota_bytes: int | None


class Usage(TypedDict):
    users: int
    active_keys: int
    assets: int
    copies: int
    stored_bytes: int
    room_bytes: int | None
    holders: list[Holder]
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
    unfinished = Job.objects.filter(status__in=Job.UNFINISHED, user__isnull=False)
    by_user = unfinished.values("user", username=F("user__username")).annotate(jobs=Count("id"))
    return {
        "backlogs": cast(list[Backlog], list(by_user.order_by("-jobs")[:BUSIEST_USERS])),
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
        "stored_bytes": quotas.held_by_all(),
        "room_bytes": files().room(),
        "holders": list(_holders()),
        "days": [
            cast(DayUsage, {"marks": 0, "lookups": 0, **by_day.get(day, {}), "day": str(day)})
            for day in days
        ],
        "busiest": cast(list[UserUsage], list(busiest[:BUSIEST_USERS])),
    }


def _holders() -> Iterator[Holder]:
    shares = Share.objects.filter(user__isnull=False, stored_bytes__gt=0).select_related("user")
    for share in shares.order_by("-stored_bytes")[:BUSIEST_USERS]:
        user = cast(User, share.user)
        yield Holder(
            user=user.id,
            username=user.username,
            stored_bytes=share.stored_bytes,
            quota_bytes=quotas.of(user),
        )
