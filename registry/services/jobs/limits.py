"""Rate limits and the cap on queued work. All web processes share them, and admins are exempt."""

import hashlib
from datetime import UTC, datetime
from ipaddress import IPv6Address, ip_address, ip_network

from django.conf import settings
from django.db.models import Count, F, Sum
from django.utils import timezone

from registry.errors import Throttled
from registry.models import Allowance, Job, User

MINUTE_S, HOUR_S = 60, 3600
# For everyone without an account together, so that a crowd cannot fill the lookups' queue.
PUBLIC_QUEUED_JOBS = 50
QUEUE_RETRY_S = 10


def admit_user(user: User) -> None:
    if not user.is_admin:
        _spend(f"api {user.id}", settings.API_REQUESTS_PER_MINUTE, MINUTE_S, "requests")


def admit_anonymous(address: str) -> None:
    _spend(f"api {_network(address)}", settings.ANONYMOUS_REQUESTS_PER_MINUTE, MINUTE_S, "requests")


def admit_public_lookup(address: str) -> None:
    _spend(f"lookup {_network(address)}", settings.PUBLIC_LOOKUPS_PER_HOUR, HOUR_S, "lookups")


def require_room(job: Job) -> None:
    """An empty queue takes any one job, however many copies it makes."""
    if job.user and job.user.is_admin:
        return
    waiting = Job.objects.filter(user=job.user, status__in=Job.UNFINISHED).aggregate(
        jobs=Count("id"), steps=Sum("steps")
    )
    most = settings.MAX_QUEUED_JOBS if job.user else PUBLIC_QUEUED_JOBS
    if waiting["jobs"] and (
        waiting["jobs"] >= most or waiting["steps"] + job.steps > settings.MAX_QUEUED_COPIES
    ):
        whose = "of your work" if job.user else "public work"
        detail = f"Too much {whose} is waiting already. Try again when some of it has ended."
        raise Throttled(detail, QUEUE_RETRY_S, "queue_full")


def _spend(caller: str, limit: int, period_s: int, what: str) -> None:
    period, elapsed = divmod(int(timezone.now().timestamp()), period_s)
    # Hashed with a secret, so that the table holds nobody's address.
    id = hashlib.sha256(f"{settings.SECRET_KEY} {period} {caller}".encode()).hexdigest()
    unspent = Allowance.objects.filter(id=id, used__lt=limit)
    if unspent.update(used=F("used") + 1):
        return
    end = datetime.fromtimestamp((period + 1) * period_s, UTC)
    Allowance.objects.bulk_create([Allowance(id=id, expires_at=end)], ignore_conflicts=True)
    if not unspent.update(used=F("used") + 1):
        left = period_s - elapsed
        wait = f"{left // MINUTE_S + 1} min" if left > MINUTE_S else f"{left} s"
        raise Throttled(f"Too many {what}. Try again in {wait}.", left)


def _network(address: str) -> str:
    """One IPv6 subscriber has a whole /64 to send from."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        return str(ip.ipv4_mapped or ip_network((ip, 64), strict=False))
    return str(ip)
