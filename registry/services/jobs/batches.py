"""The files of a batch that have no job: those that never arrived, and those that were declined."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from uuid import UUID, uuid5

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from registry.errors import Declined, Throttled, TooLarge, Unavailable
from registry.infra import reserve
from registry.infra.database import writing
from registry.models import BatchFile, Job, User
from registry.services import text

MOST_FILES = 20_000


def announce(user: User, batch: UUID, files: Sequence[tuple[str, int]]) -> list[BatchFile]:
    """Note the name and size of each file before any is sent. A repeat replaces the list."""
    if len(files) > MOST_FILES:
        raise Declined("too_many_files", f"Mark at most {MOST_FILES:,} pictures at a time.")
    reserve.require_for_rows()
    now, limit = timezone.now(), settings.MAX_UPLOAD_BYTES
    rows = [
        BatchFile(
            user=user,
            batch=batch,
            announced=True,
            name=text.upload_name(name),
            error_detail=TooLarge(limit).detail if size > limit else "",
            # Lists are ordered by this.
            created_at=now + timedelta(microseconds=place),
        )
        for place, (name, size) in enumerate(files)
    ]
    with writing():
        without_job(user, batch).delete()
        return BatchFile.objects.bulk_create(rows)


def without_job(user: User, batch: UUID | None = None) -> QuerySet[BatchFile]:
    rows = user.batch_files.filter(job=None)
    return rows.filter(batch=batch) if batch else rows


def arrived(job: Job) -> None:
    """Call it in the transaction that saves the job."""
    if job.batch and job.kind == Job.Kind.MARK and (file := _file_of(job)):
        # A retry takes the place of the job that came to nothing, so that the picture counts once.
        if file.job_id:
            earlier = Job.objects.filter(id=file.job_id)
            earlier.exclude(status__in=(*Job.UNFINISHED, Job.Status.SUCCEEDED)).update(batch=None)
        file.job, file.name, file.error_detail = job, "", ""
        file.save()


@contextmanager
def noting_refusal(job: Job) -> Iterator[None]:
    """If the unsaved job is declined for good, its batch keeps the cause."""
    try:
        yield
    except Declined as declined:
        if job.batch and not isinstance(declined, Throttled | Unavailable):
            cause = declined.nameless_detail or declined.detail
            with writing():
                file = _file_of(job) or BatchFile(
                    id=_unannounced_id(job), user=job.user, batch=job.batch, announced=False
                )
                if file.job_id is None:
                    file.name, file.error_detail = job.name, text.one_line(cause)
                    file.save()
        raise


def _file_of(job: Job) -> BatchFile | None:
    ids = filter(None, [text.as_uuid(job.idempotency_key), _unannounced_id(job)])
    return BatchFile.objects.filter(user=job.user, batch=str(job.batch), id__in=ids).first()


def _unannounced_id(job: Job) -> UUID:
    """The same for each try at one file."""
    return uuid5(UUID(str(job.batch)), f"{job.user_id} {job.sha256} {job.name}")
