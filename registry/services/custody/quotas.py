"""How many stored bytes each user holds, and may hold. Admins have no quota."""

from uuid import UUID

from django.conf import settings
from django.db.models import F, Sum

from registry.errors import QuotaExceeded, Throttled
from registry.infra.storage import files
from registry.models import Blob, Job, Share, User

# The default where the storage does not say how large it is.
BUCKET_QUOTA_BYTES = 100 * 10**9
LARGEST = 10**15
RETRY_S = 5


def held(user: User | None) -> int:
    return Share.objects.filter(user=user).values_list("stored_bytes", flat=True).first() or 0


def held_by_all() -> int:
    return Share.objects.aggregate(total=Sum("stored_bytes"))["total"] or 0


def default() -> int:
    """Unless the operator has chosen one, half of what the registry can hold."""
    if settings.QUOTA_BYTES:
        return settings.QUOTA_BYTES
    room = files().room()
    return BUCKET_QUOTA_BYTES if room is None else (held_by_all() + room) // 2


def of(user: User | None, known_default: int | None = None) -> int | None:
    if user and user.is_admin:
        return None
    if user and user.quota_bytes is not None:
        return user.quota_bytes
    return known_default or default()


def allows(user: User | None, more: int = 1) -> bool:
    quota = of(user)
    return quota is None or held(user) + more <= quota


def require(user: User | None, more: int = 1) -> None:
    """That `more` bytes fit in the storage, and in the user's quota."""
    files().require_room(more)
    if not allows(user, more):
        raise QuotaExceeded(held(user), of(user) or 0, more)


def admit_upload(user: User | None, size: int) -> None:
    """Past the quota, a little may still be on its way, so that lookups go on working."""
    files().require_room(size)
    if allows(user, size):
        return
    arriving = Blob.objects.filter(owner=user, pending=True, job=None).aggregate(n=Sum("size"))
    unfinished = Job.objects.filter(user=user, status__in=Job.UNFINISHED)
    waiting = unfinished.aggregate(n=Sum("upload__size"))
    if (arriving["n"] or 0) + (waiting["n"] or 0) + size > settings.MAX_UPLOAD_BYTES:
        detail = "Your storage quota is used up. Try again when your other uploads have ended."
        raise Throttled(detail, RETRY_S, "queue_full")


def count(owner: UUID | None, size: int) -> None:
    """Call it in the transaction that adds, resizes or removes the blob."""
    Share.change(owner, stored_bytes=F("stored_bytes") + size)
