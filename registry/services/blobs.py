"""Encrypted files. Each has its own key, kept wrapped in its row, so a lost row shreds its file."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice
from uuid import UUID

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.utils import timezone

from registry.models import Blob
from registry.services import vault
from registry.services.errors import Gone

# How long a file outlives a crash before its use was recorded. It must outlast the longest job.
UNCLAIMED_LIFETIME = timedelta(days=1)
# SQLite limits how many values one statement may hold.
IDS_PER_QUERY = 500


@dataclass(frozen=True)
class File:
    """A file in the clear, on its way in or out."""

    name: str
    data: bytes = field(repr=False)
    media_type: str = "application/octet-stream"


def put(data: bytes) -> Blob:
    """Store a file, which is swept away unless `keep` follows. Call it outside transactions."""
    key = os.urandom(32)
    blob = Blob(size=len(data), expires_at=timezone.now() + UNCLAIMED_LIFETIME)
    blob.wrapped_key = vault.wrap(key, f"file {blob.id}")
    blob.save(force_insert=True)
    default_storage.save(blob.path, ContentFile(vault.seal(key, data, f"file {blob.id}")))
    return blob


def read(blob: Blob | None, gone: str = "This file is no longer kept.") -> bytes:
    if blob is None or blob.expired:
        raise Gone("gone", gone)
    key = vault.unwrap(blob.wrapped_key, f"file {blob.id}")
    with default_storage.open(blob.path) as file:
        return vault.unseal(key, file.read(), f"file {blob.id}")


def keep(blobs: Iterable[UUID | None], until: datetime | None = None) -> None:
    for ids in _chunks(blobs):
        if Blob.objects.filter(id__in=ids).update(expires_at=until) != len(ids):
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


def erase_expired() -> None:
    while expired := Blob.objects.filter(expires_at__lte=timezone.now())[:IDS_PER_QUERY]:
        _erase(expired)


def _erase(blobs: Collection[Blob]) -> None:
    for blob in blobs:
        default_storage.delete(blob.path)
    Blob.objects.filter(id__in=[blob.id for blob in blobs]).delete()


def _chunks(blobs: Iterable[UUID | None]) -> Iterable[list[UUID]]:
    ids = (blob for blob in blobs if blob is not None)
    while chunk := list(islice(ids, IDS_PER_QUERY)):
        yield chunk
