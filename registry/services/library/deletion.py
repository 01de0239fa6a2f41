"""Discarding an original, and deleting an asset."""

import time
from datetime import datetime
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, Max, OuterRef, QuerySet
from django.utils import timezone

from registry.infra import database
from registry.infra.database import writing
from registry.models import Action, Asset, IndexEntry, Job, User
from registry.services.audit import audit
from registry.services.custody import blobs
from registry.services.jobs import leases
from registry.services.library.assets import require_control
from registry.services.site import site

INDEXES_OF_NAMES = ("asset_search", "copy_search")
# Writers wait for a scrub, so the next one waits this many times as long as the last one took.
SCRUB_REST = 30


@writing()
def discard_original(actor: User, asset: Asset) -> Asset:
    """Its copies stay traceable through the reference, but no more can be made."""
    require_control(actor, asset)
    if asset.original_id is not None:
        blobs.discard([asset.original_id, *_pictures_of(asset.jobs.all())])
        asset.original = None
        asset.save(update_fields=["original"])
        audit.record(actor, Action.ORIGINAL_DISCARDED, asset.id)
    return asset


@writing()
def delete(actor: User, asset: Asset) -> None:
    """Erase its files and names, so that its copies can no longer be traced.

    The tombstone keeps ids, dates and serials: who was first, and nothing of the picture.
    """
    require_control(actor, asset)
    files = [asset.original_id, asset.reference_id, asset.descriptors_id, asset.thumbnail_id]
    for of_a_copy in asset.copies.values_list("file", "manifest_store", "mask"):
        files += of_a_copy
    blobs.discard([*files, *_pictures_of(asset.jobs.all())])
    IndexEntry.objects.filter(asset=asset).delete()
    asset.copies.update(recipient="", recipient_folded="", sha256="", manifest_summary={}, notes=[])
    asset.jobs.update(name="", sha256="", idempotency_key="", fingerprint="")
    leases.stop(asset.jobs.all(), Job.Status.REFUSED, "asset_deleted", "The asset was deleted.")
    Asset.objects.filter(id=asset.id).update(
        name="",
        name_folded="",
        sha256="",
        options={},
        listed=False,
        original=None,
        deleted_at=timezone.now(),
        revision=site.next_revision(),
    )
    erase_suspects(asset.lookups.all())
    audit.record(actor, Action.ASSET_DELETED, asset.id)
    transaction.on_commit(database.erase_old_pages, robust=True)


def erase_suspects(lookups: QuerySet[Job]) -> None:
    """Of these lookups, erase the suspect of each one whose subjects are now all deleted.

    A suspect is the picture itself, and its file is often named for a recipient. It stays while it
    is evidence about another asset.
    """
    live = Asset.objects.filter(lookups=OuterRef("id"), deleted_at=None)
    for job in lookups.exclude(Exists(live)):
        previews = map(UUID, job.pictures.values())
        blobs.discard([job.upload_id, *previews, *_pictures_of(job.overlays.all())])
        job.name, job.sha256, job.pictures = "", "", {}
        job.finding["credentials"]["summary"] = None
        job.save(update_fields=["name", "sha256", "pictures", "finding"])


def _pictures_of(jobs: QuerySet[Job]) -> list[UUID]:
    made = jobs.values_list("pictures", flat=True)
    return [UUID(id) for pictures in made for id in pictures.values()]


class Scrubber:
    """Clears SQLite's files of what deleted assets' rows leave behind in them."""

    def __init__(self) -> None:
        self._scrubbed: datetime | None = None
        self._rests_until = 0.0

    def scrub(self) -> None:
        deleted = Asset.objects.filter(deleted_at__isnull=False)
        latest = deleted.aggregate(latest=Max("deleted_at"))["latest"]
        if latest == self._scrubbed or (started := time.monotonic()) < self._rests_until:
            return
        if database.erase_old_pages(rebuilding=INDEXES_OF_NAMES):
            self._scrubbed = latest
        self._rests_until = started + SCRUB_REST * (time.monotonic() - started)
