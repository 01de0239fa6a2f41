"""Encrypted files. Each has its own key, kept wrapped in its row, so a lost row shreds its file."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice
from uuid import UUID

from cryptography.exceptions import InvalidTag
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from registry.errors import Damaged, Gone, Unavailable
from registry.infra.database import writing
from registry.infra.storage import files
from registry.models import Blob, Job, Site
from registry.services.custody import vault

# How long an upload outlives a crash that came before its job was recorded.
UPLOAD_LIFETIME = timedelta(minutes=30)
# SQLite limits how many values one statement may hold.
IDS_PER_QUERY = 500


@dataclass(frozen=True)
class File:
    """A file in the clear, on its way in or out."""

    name: str
    data: bytes = field(repr=False)
    media_type: str = "application/octet-stream"


def put(data: bytes, job: Job | None = None) -> Blob:
    """Store a file. Unless `keep` follows, it is swept away when this attempt at the `job` ends.

    Call it outside transactions.
    """
    key, blob = os.urandom(32), Blob(size=len(data))
    if job:
        blob.job_id, blob.attempt = job.id, job.attempt
    else:
        blob.expires_at = timezone.now() + UPLOAD_LIFETIME
    with writing():
        blob.wrapped_key = vault.wrap(key, blob.purpose)
        blob.save(force_insert=True)
    try:
        files().write(blob.path, vault.seal(key, data, blob.purpose))
    except Unavailable:
        Blob.objects.filter(id=blob.id).update(expires_at=timezone.now())
        raise
    if job and not Blob.objects.filter(id=blob.id, expires_at=None).exists():
        # The attempt lost its lease, and the sweeper came by before the file was there.
        files().delete(blob.path)
    return blob


def read(blob: Blob | None, gone: str = "This file is no longer kept.") -> bytes:
    if blob is None or blob.expired:
        raise Gone("gone", gone)
    try:
        return decrypt(blob, files().read(blob.path))
    except (FileNotFoundError, InvalidTag):
        current = Blob.objects.filter(id=blob.id).first()
        if current is None or current.expired:
            raise Gone("gone", gone) from None
        raise Damaged(blob.path) from None


def decrypt(blob: Blob, sealed: bytes) -> bytes:
    return vault.unseal(vault.unwrap(blob.wrapped_key, blob.purpose), sealed, blob.purpose)


def keep(blobs: Iterable[UUID | None], until: datetime | None = None) -> None:
    for ids in _chunks(blobs):
        live = Blob.objects.filter(id__in=ids).exclude(expires_at__lte=timezone.now())
        if live.update(expires_at=until, pending=False, job=None) != len(ids):
            raise RuntimeError("A file was swept away before its use was recorded.")


def discard(blobs: Iterable[UUID | None]) -> None:
    """Delete files once the transaction commits. After a crash, the sweeper finishes the work."""
    chunks = list(_chunks(blobs))
    for ids in chunks:
        Blob.objects.filter(id__in=ids).update(expires_at=timezone.now())

    def erase_chunks() -> None:
        for ids in chunks:
            _erase(Blob.objects.filter(id__in=ids))

    transaction.on_commit(erase_chunks, robust=True)


def erase_unwanted() -> None:
    """Erase what has expired, and what an attempt that is over has left behind."""
    abandoned = Blob.objects.filter(job__isnull=False).exclude(
        job__status=Job.Status.RUNNING, job__attempt=F("attempt")
    )
    if abandoned.exists():
        with writing():
            abandoned.update(expires_at=timezone.now(), job=None)
    while _erase(Blob.objects.filter(expires_at__lte=timezone.now())[:IDS_PER_QUERY]):
        pass


def _erase(blobs: Collection[Blob]) -> bool:
    if not blobs or Site.objects.filter(files_held_until__gt=timezone.now()).exists():
        return False
    for blob in blobs:
        files().delete(blob.path)
    with writing():
        Blob.objects.filter(id__in=[blob.id for blob in blobs]).delete()
    return True


def _chunks(blobs: Iterable[UUID | None]) -> Iterable[list[UUID]]:
    ids = (blob for blob in blobs if blob is not None)
    while chunk := list(islice(ids, IDS_PER_QUERY)):
        yield chunk
