"""Jobs as their users see them: submitting and reading."""

import hashlib
import re
from collections.abc import Callable
from datetime import timedelta
from urllib.parse import unquote
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from registry.errors import Conflict, Forbidden, NotFound, TooLarge, declining
from registry.infra import logs, queue, reserve
from registry.infra.database import writing
from registry.models import Blob, Job, User
from registry.services import text
from registry.services.custody import blobs, quotas
from registry.services.custody.blobs import File
from registry.services.custody.uploads import Sent
from registry.services.jobs import batches, limits
from registry.services.visibility import Sight, find, require
from watermark_engine.imaging.formats import identify

PICTURES = ("suspect", "before", "after", "difference")
# How long a job may sit beside an idle worker before its message is taken to be lost.
RESEND_AFTER = timedelta(seconds=10)
# How browsers and HTTP libraries write a quote mark or a line break in a form's file name.
FORM_ESCAPES = re.compile("%22|%0D|%0A")


def unescaped(name: str) -> str:
    return text.upload_name(FORM_ESCAPES.sub(lambda escape: unquote(escape[0]), name))


def identify_upload(job: Job, upload: Sent) -> None:
    job.name, job.sha256 = unescaped(upload.name), upload.sha256


def submit(job: Job, upload: Sent | None = None, check: Callable[[], None] | None = None) -> Job:
    """Record an unsaved job and nudge a worker. A repeated request returns its first job.

    `check` may decline the job. What it has read stays true until the job is recorded.
    """
    if upload is not None:
        _screen(upload)
        if not job.sha256:
            identify_upload(job, upload)
    if job.idempotency_key:
        job.fingerprint = hashlib.sha256(f"{job.sha256} {job.fingerprint}".encode()).hexdigest()
    if earlier := _repeated(job):
        return earlier
    _admit(job, check)
    reserve.require_for_rows()
    # A lookup needs no space for long, since past the quota its suspect is not kept.
    if job.kind != Job.Kind.LOOKUP and not job.finished:
        quotas.require(job.user)
    job.request_id = logs.request_id()
    if upload and not job.finished and not (job.asset and job.asset.original_id):
        job.upload = _store(upload, job.user)
    job.due_at = timezone.now() + RESEND_AFTER
    with writing():
        # Two requests with one key may both have come this far.
        if earlier := _repeated(job):
            blobs.discard([job.upload_id])
            return earlier
        _admit(job, check)
        # An upload may have taken minutes.
        if job.user and not User.objects.filter(id=job.user.id, is_active=True).exists():
            raise Forbidden("Your access has just been ended.")
        job.save(force_insert=True)
        blobs.keep([job.upload_id])
        batches.arrived(job)
        # If the broker is down, the job is still accepted: the sweeper sends the message later.
        transaction.on_commit(lambda: nudge(job), robust=True)
    return job


def _admit(job: Job, check: Callable[[], None] | None) -> None:
    limits.require_room(job)
    if check:
        check()


def _store(upload: Sent, owner: User | None) -> Blob:
    return blobs.put(upload.data, owner=owner) if isinstance(upload, File) else upload.store()


def _screen(upload: Sent) -> None:
    """Decline what the length and the first bytes already rule out. Only workers decode."""
    if upload.size > settings.MAX_UPLOAD_BYTES:
        raise TooLarge(settings.MAX_UPLOAD_BYTES)
    with declining():
        identify(upload.head)


def _repeated(job: Job) -> Job | None:
    if not job.idempotency_key:
        return None
    earlier = Job.objects.filter(user=job.user, idempotency_key=job.idempotency_key).first()
    if earlier and earlier.fingerprint != job.fingerprint:
        detail = "This Idempotency-Key was already used for a different request."
        raise Conflict("idempotency_key_reused", detail)
    return earlier


def nudge(job: Job) -> None:
    queue.app.send_task(queue.RUN_JOB, [str(job.id)], queue=job.queue)


def search(
    user: User, kind: str = "", status: str = "", batch: UUID | str | None = None
) -> QuerySet[Job]:
    """The user's own jobs, newest first."""
    filters = {"kind": kind, "status": status, "batch": batch}
    chosen = {name: value for name, value in filters.items() if value}
    return user.jobs.filter(**chosen).order_by("-created_at")


def get(viewer: User, id: UUID | str, kind: Job.Kind | None = None) -> Job:
    """One's own job; for an admin, any user's."""
    rows = Job.objects.exclude(user=None) if viewer.is_admin else viewer.jobs.all()
    # It may name thousands of recipients, and the job may be held for a long wait.
    rows = rows.defer("request")
    return find(rows.filter(kind=kind) if kind else rows, id, kind or "job")


def picture(viewer: User, job: Job, name: str) -> File:
    """A lookup's `suspect`, or another job's `before`, `after` or `difference`."""
    if name not in job.pictures:
        raise NotFound("picture")
    require_pictures(viewer, job)
    blob = Blob.objects.filter(id=job.pictures[name]).first()
    data = blobs.read(blob, "This picture is no longer kept.")
    # Lossy encoding would swamp the difference that a comparison is there to show.
    extension = "jpeg" if job.kind == Job.Kind.LOOKUP else "png"
    return File(f"{name}.{extension}", data, f"image/{extension}")


def require_pictures(viewer: User, job: Job) -> None:
    """The viewer must still be allowed all that the job's pictures were drawn from."""
    if job.lookup_id is not None:
        get(viewer, job.lookup_id)
    if job.asset is not None:
        from_original = job.request.get("from_original", True)
        require(viewer, job.asset, Sight.CONTROL if from_original else Sight.FULL)


def kept_pictures(job: Job) -> list[str]:
    live = Blob.objects.filter(id__in=job.pictures.values(), expires_at__gt=timezone.now())
    kept = {str(id) for id in live.values_list("id", flat=True)}
    return [name for name in PICTURES if job.pictures.get(name) in kept]
