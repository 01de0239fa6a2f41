"""Jobs as their users see them: submitting, waiting and reading."""

import hashlib
import re
import time
from collections.abc import Callable
from datetime import timedelta
from urllib.parse import unquote
from uuid import UUID

from django.conf import settings
from django.db import close_old_connections, connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from registry.errors import Conflict, NotFound, TooLarge, declining
from registry.infra import logs, queue
from registry.infra.database import OUTAGES, writing
from registry.models import Blob, Job, User
from registry.services import text
from registry.services.custody import blobs
from registry.services.custody.blobs import File
from registry.services.jobs import batches, limits
from registry.services.visibility import Sight, find, require
from watermark_engine.imaging.formats import identify

PICTURES = ("suspect", "before", "after", "difference")
LONGEST_WAIT_S = 60
# A waiter looks again after this share of the time waited so far, within the limits below.
POLL_SHARE, QUICKEST_POLL_S, SLOWEST_POLL_S = 0.05, 0.008, 0.05
# How long a job may sit beside an idle worker before its message is taken to be lost.
RESEND_AFTER = timedelta(seconds=10)
# How browsers and HTTP libraries write a quote mark or a line break in a form's file name.
FORM_ESCAPES = re.compile("%22|%0D|%0A")


def unescaped(name: str) -> str:
    return text.upload_name(FORM_ESCAPES.sub(lambda escape: unquote(escape[0]), name))


def identify_upload(job: Job, upload: File) -> None:
    job.name, job.sha256 = unescaped(upload.name), hashlib.sha256(upload.data).hexdigest()


def submit(job: Job, upload: File | None = None, check: Callable[[], None] | None = None) -> Job:
    """Record an unsaved job and nudge a worker. A repeated request returns its first job.

    `check` may decline the job. What it has read stays true until the job is recorded.
    """
    if upload is not None:
        _screen(upload.data)
        if not job.sha256:
            identify_upload(job, upload)
    if job.idempotency_key:
        job.fingerprint = hashlib.sha256(f"{job.sha256} {job.fingerprint}".encode()).hexdigest()
    if earlier := _repeated(job):
        return earlier
    _admit(job, check)
    job.request_id = logs.request_id()
    if upload and not job.finished and not (job.asset and job.asset.original_id):
        job.upload = blobs.put(upload.data)
    job.due_at = timezone.now() + RESEND_AFTER
    with writing():
        # Two requests with one key may both have come this far.
        if earlier := _repeated(job):
            blobs.discard([job.upload_id])
            return earlier
        _admit(job, check)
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


def _screen(data: bytes) -> None:
    """Decline what the length and the first bytes already rule out. Only workers decode."""
    if len(data) > settings.MAX_UPLOAD_BYTES:
        raise TooLarge(settings.MAX_UPLOAD_BYTES)
    with declining():
        identify(data)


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


def wait(job: Job, seconds: float) -> Job:
    """The job as it stands when it ends, or when the time is up."""
    if job.finished or seconds <= 0:
        return job
    # Compiled once: building the query takes ten times as long as running it.
    status_query = Job.objects.filter(id=job.id).values("status").query.sql_with_params()
    started = time.monotonic()
    try:
        with connection.cursor() as cursor:
            while (waited := time.monotonic() - started) < min(seconds, LONGEST_WAIT_S):
                time.sleep(min(max(waited * POLL_SHARE, QUICKEST_POLL_S), SLOWEST_POLL_S))
                cursor.execute(*status_query)
                if not any(status in Job.UNFINISHED for (status,) in cursor.fetchall()):
                    break
        return Job.objects.get(id=job.id)
    except OUTAGES:
        # The job was accepted, so its sender must learn its id.
        close_old_connections()
        return job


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
