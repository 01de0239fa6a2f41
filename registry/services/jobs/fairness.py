"""Which job a worker does next. Users share the workers' time, however many jobs each has sent.

The user who has lately had the least goes first. A batch stands back for a person who is waiting,
but not for ever, so that claiming to wait starves nobody.
"""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import Min, Q, QuerySet
from django.utils import timezone

from registry.infra.queue import LOOKUPS_QUEUE
from registry.models import Job, Share

# Trades how soon a heavy user is forgiven against how well one is told from a light user.
HALF_LIFE_S = 60
# A person who waits goes before a batch until they have had this many times its owner's time.
BATCH_WEIGHT = 8
# Added to everyone's time, so that the weight also tells between users who have had none.
LEAST_S = 1
# A job with more copies than this is a batch, even if someone waits for it.
FEW_STEPS = 10


class _Line(NamedTuple):
    """Waiting jobs that rank alike, and so are taken in the order in which they came."""

    user: UUID | None
    queue: str
    awaited: bool
    oldest: datetime


def ready(queues: Collection[str]) -> QuerySet[Job]:
    rested = Q(ready_at=None) | Q(ready_at__lte=timezone.now())
    return Job.objects.filter(rested, status=Job.Status.QUEUED, queue__in=queues)


def first(waiting: QuerySet[Job], in_hand: Job | None = None) -> Job | None:
    """The job to do next, with little of it loaded. None if the one `in_hand` should go on."""
    waiting = waiting.only("kind", "steps")
    found = list(waiting[:2])
    if not found or (len(found) == 1 and not in_hand):
        return found[0] if found else None
    grouped = waiting.values_list("user", "queue", "awaited").annotate(Min("created_at"))
    own = in_hand and _Line(in_hand.user_id, in_hand.queue, in_hand.awaited, in_hand.created_at)
    lines = [*([own] if own else []), *(_Line(*row) for row in grouped)]
    shares = Share.objects.filter(Q(user__in={line.user for line in lines}) | Q(user=None))
    now = timezone.now()
    worked = {share.user_id: _recent_s(share, now) for share in shares}

    def rank(line: _Line) -> tuple[float, bool, datetime]:
        cost = (worked.get(line.user, 0) + LEAST_S) * (1 if line.awaited else BATCH_WEIGHT)
        return cost, line.queue != LOOKUPS_QUEUE, line.oldest

    best = min(lines, key=rank, default=None)
    if best is None or best is own:
        return None
    # If another worker has just taken the last of that line, any job will do.
    line = waiting.filter(user=best.user, queue=best.queue, awaited=best.awaited)
    return line.order_by("created_at").first() or (None if in_hand else waiting.first())


def note_waiter(job: Job) -> None:
    unnoted = Job.objects.filter(id=job.id, status=Job.Status.QUEUED, awaited=False)
    if job.steps <= FEW_STEPS and unnoted.exists():
        unnoted.update(awaited=True)


def charge(job: Job) -> None:
    """For the time since the job's `step_at`. Call it while `writing`."""
    now, share = timezone.now(), Share.objects.filter(user=job.user_id).first()
    spent = max(0, (now - job.step_at).total_seconds())
    Share.change(
        job.user_id, worked_s=spent + (_recent_s(share, now) if share else 0), worked_at=now
    )


def _recent_s(share: Share, now: datetime) -> float:
    return share.worked_s * 0.5 ** (max(0, (now - share.worked_at).total_seconds()) / HALF_LIFE_S)
