"""Encrypted files. Each has its own key, kept wrapped in its row, so a lost row shreds its file."""

import hashlib
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from uuid import UUID

from cryptography.exceptions import InvalidTag
from django.db import transaction
from django.db.models import F, QuerySet, Sum
from django.utils import timezone

from registry.errors import Damaged, Declined, Gone
from registry.infra.database import IDS_PER_QUERY, OUTAGES, chunked, writing
from registry.infra.storage import PART_BYTES, Write, files
from registry.models import Blob, Job, Site, User
from registry.services.custody import quotas, vault

# How long an upload outlives a crash that came before its job was recorded.
UPLOAD_LIFETIME = timedelta(minutes=30)
# Enough to tell a file's format.
HEAD_BYTES = 4096
# Trades a download's memory against reading its file twice.
READ_WHOLE_BYTES = 4_000_000
GONE = "This file is no longer kept."


@dataclass(frozen=True)
class File:
    """A file in the clear and in memory, on its way in or out."""

    name: str
    data: bytes = field(repr=False)
    media_type: str = "application/octet-stream"

    @property
    def size(self) -> int:
        return len(self.data)

    @property
    def head(self) -> bytes:
        return self.data[:HEAD_BYTES]

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


class StoredFile:
    """A file on its way out, which may be too large to hold. It is checked before any is given."""

    name, media_type = "", "application/octet-stream"

    def __init__(self, blob: Blob | None, gone: str = GONE) -> None:
        self._blob, self._gone = _live(blob, gone), gone
        self.size = self._blob.size
        self._whole = read(blob, gone) if self.size <= READ_WHOLE_BYTES else None
        pieces = self.pieces()
        self.head = next(pieces)[:HEAD_BYTES]
        for _ in pieces:
            pass

    def named(self, name: str, media_type: str) -> "StoredFile":
        self.name, self.media_type = name, media_type
        return self

    @property
    def data(self) -> bytes:
        return read(self._blob, self._gone) if self._whole is None else self._whole

    def pieces(self) -> Iterator[bytes]:
        if self._whole is not None:
            yield self._whole
            return
        with _explaining_loss(self._blob, self._gone):
            yield from decrypt_pieces(self._blob, files().pieces(self._blob.path))


class Writer:
    def __init__(self, blob: Blob, key: bytes, write_sealed: Write) -> None:
        self.blob, self.size = blob, 0
        self._sealer, self._write_sealed = vault.Sealer(key, blob.purpose), write_sealed
        write_sealed(self._sealer.start)

    def write(self, data: bytes | bytearray) -> None:
        self._write_sealed(self._sealer.update(data))
        self.size += len(data)
        until = timezone.now() + UPLOAD_LIFETIME
        if self.blob.expires_at and until - self.blob.expires_at > UPLOAD_LIFETIME / 10:
            self.blob.expires_at = until
            _unexpired([self.blob.id]).update(expires_at=until)

    def end(self) -> None:
        self._write_sealed(self._sealer.end())


def put(data: bytes, job: Job | None = None, owner: User | None = None) -> Blob:
    with storing(len(data), job.user if job else owner, job) as writer:
        writer.write(data)
    return writer.blob


@contextmanager
def storing(expected: int, owner: User | None, job: Job | None = None) -> Iterator[Writer]:
    """Store a file. Unless `keep` follows, it is swept away when this attempt at the `job` ends.

    With no job it is an upload. Call it outside transactions.
    """
    key, blob = os.urandom(32), Blob(size=expected, owner=owner)
    with writing():
        if job:
            blob.job_id, blob.attempt = job.id, job.attempt
        else:
            quotas.admit_upload(owner, expected)
            blob.expires_at = timezone.now() + UPLOAD_LIFETIME
        blob.wrapped_key = vault.wrap(key, blob.purpose)
        blob.save(force_insert=True)
        quotas.count(blob.owner_id, expected)
    try:
        with files().writing(blob.path) as write_sealed:
            yield (writer := Writer(blob, key, write_sealed))
            writer.end()
    except BaseException:
        with suppress(*OUTAGES):
            Blob.objects.filter(id=blob.id).update(expires_at=timezone.now())
        raise
    if writer.size != expected:
        with writing():
            if Blob.objects.filter(id=blob.id).update(size=writer.size):
                quotas.count(blob.owner_id, writer.size - expected)
        blob.size = writer.size
    if not _unexpired([blob.id]).exists():
        # The sweeper may have come by before the file was there.
        files().delete(blob.path)
        if not job:
            raise Declined("upload_too_slow", "The upload took too long. Send it again.")


def read(blob: Blob | None, gone: str = GONE) -> bytes:
    blob = _live(blob, gone)
    with _explaining_loss(blob, gone):
        return vault.unseal(_key(blob), files().read(blob.path), blob.purpose)


def decrypt_pieces(blob: Blob, sealed: Iterable[bytes]) -> Iterator[bytes]:
    return vault.unseal_pieces(_key(blob), sealed, blob.purpose)


def _key(blob: Blob) -> bytes:
    return vault.unwrap(blob.wrapped_key, blob.purpose)


def _live(blob: Blob | None, gone: str) -> Blob:
    if blob is None or blob.expired:
        raise Gone("gone", gone)
    return blob


def _unexpired(ids: list[UUID]) -> QuerySet[Blob]:
    return Blob.objects.filter(id__in=ids).exclude(expires_at__lte=timezone.now())


@contextmanager
def _explaining_loss(blob: Blob, gone: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, InvalidTag):
        raise (Damaged(blob.path) if _unexpired([blob.id]) else Gone("gone", gone)) from None


def keep(blobs: Iterable[UUID | None], until: datetime | None = None) -> None:
    for ids in chunked(blobs):
        if _unexpired(ids).update(expires_at=until, pending=False, job=None) != len(ids):
            raise RuntimeError("A file was swept away before its use was recorded.")


def keep_for_job(blobs: Iterable[UUID | None]) -> None:
    """They outlast the attempt that stored them, but not the job unless `keep` follows."""
    for ids in chunked(blobs):
        Blob.objects.filter(id__in=ids).update(attempt=0)


def hand_over(blobs: Iterable[UUID | None], owner: UUID) -> None:
    """Count them against another user's quota. Call it while `writing`."""
    for ids in chunked(blobs):
        rows = Blob.objects.filter(id__in=ids)
        quotas.count(owner, _uncount(rows))
        rows.update(owner=owner)


def discard_unless_kept(blob: Blob) -> None:
    """In an outage, the sweeper does it later."""
    with suppress(*OUTAGES):
        if Blob.objects.filter(id=blob.id, pending=True).exists():
            discard([blob.id])


def discard(blobs: Iterable[UUID | None]) -> None:
    """Delete files once the transaction commits. After a crash, the sweeper finishes the work."""
    chunks = list(chunked(blobs))
    for ids in chunks:
        Blob.objects.filter(id__in=ids).update(expires_at=timezone.now())

    def erase_chunks() -> None:
        for ids in chunks:
            _erase(Blob.objects.filter(id__in=ids))

    transaction.on_commit(erase_chunks, robust=True)


def erase_unwanted() -> None:
    """Erase what has expired, and what an attempt that is over has left behind."""
    abandoned = (
        Blob.objects.filter(job__isnull=False)
        .exclude(job__status=Job.Status.RUNNING, job__attempt=F("attempt"))
        .exclude(job__status__in=Job.UNFINISHED, attempt=0)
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
        files().delete(blob.path, unfinished=blob.pending and blob.size >= PART_BYTES)
    with writing():
        erased = Blob.objects.filter(id__in=[blob.id for blob in blobs])
        _uncount(erased)
        erased.delete()
    return True


def _uncount(blobs: QuerySet[Blob]) -> int:
    """Take them off their owners' accounts, and return their size."""
    sizes = dict(blobs.values_list("owner").annotate(Sum("size")))
    for owner, size in sizes.items():
        quotas.count(owner, -size)
    return sum(sizes.values())
