"""The library: finding assets and copies, listing, discarding and deleting."""

from datetime import datetime
from uuid import UUID

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from registry.models import Asset, Copy, IndexEntry, Job, User
from registry.services import audit, blobs, site, text
from registry.services.audit import Action
from registry.services.database import writing
from registry.services.visibility import Sight, find, require


def search(
    viewer: User,
    q: str = "",
    owner: UUID | None = None,
    listed: bool | None = None,
    sha256: str = "",
    since: datetime | None = None,
    until: datetime | None = None,
) -> QuerySet[Asset]:
    """The viewer's assets, or for an admin everyone's, newest first, each with a `copy_count`.

    Each word of `q` must be in the file's name or in a recipient's, or be the asset's id.
    """
    assets = _with_counts().filter(deleted_at=None).order_by("-created_at")
    if not viewer.is_admin:
        assets = assets.filter(owner=viewer)
    for word in text.search_words(q):
        sent = Copy.objects.filter(asset=OuterRef("id"), recipient__icontains=word)
        assets = assets.filter(Q(name__icontains=word) | Q(id=text.as_uuid(word)) | Exists(sent))
    filters = {
        "owner": owner,
        "listed": listed,
        "sha256": sha256.lower() or None,
        "created_at__gte": since,
        "created_at__lt": until,
    }
    return assets.filter(**{name: value for name, value in filters.items() if value is not None})


def get(viewer: User, id: UUID | str, needed: Sight = Sight.FULL) -> Asset:
    asset = find(_with_counts(), id, "asset")
    require(viewer, asset, needed)
    return asset


def search_copies(
    viewer: User,
    asset: UUID | None = None,
    key: UUID | None = None,
    job: UUID | None = None,
    batch: UUID | None = None,
    recipient: str = "",
) -> QuerySet[Copy]:
    """The copies that the viewer may download, newest first. `recipient` is part of a name."""
    copies = _copies().filter(asset__deleted_at=None).order_by("-created_at")
    if not viewer.is_admin:
        copies = copies.filter(asset__owner=viewer)
    filters = {
        "asset": asset,
        "key": key,
        "job": job,
        "job__batch": batch,
        "recipient__icontains": text.one_line(recipient),
    }
    return copies.filter(**{name: value for name, value in filters.items() if value})


def get_copy(viewer: User, id: UUID | str, needed: Sight = Sight.FULL) -> Copy:
    copy = find(_copies(), id, "copy")
    require(viewer, copy.asset, needed, "copy")
    return copy


@writing()
def set_listed(actor: User, asset: Asset, listed: bool) -> Asset:
    _require_control(actor, asset)
    asset.listed = listed
    asset.save(update_fields=["listed"])
    audit.record(actor, Action.ASSET_LISTED if listed else Action.ASSET_UNLISTED, asset.id)
    return asset


@writing()
def discard_original(actor: User, asset: Asset) -> Asset:
    """Its copies stay traceable through the reference, but no more can be made."""
    _require_control(actor, asset)
    if asset.original_id is not None:
        blobs.discard([asset.original_id, *_comparison_pictures(asset)])
        asset.original = None
        asset.save(update_fields=["original"])
        audit.record(actor, Action.ORIGINAL_DISCARDED, asset.id)
    return asset


@writing()
def delete(actor: User, asset: Asset) -> None:
    """Erase its files and names, so that its copies can no longer be traced.

    The tombstone keeps ids, dates and serials: who was first, and nothing of the picture.
    """
    _require_control(actor, asset)
    files = [asset.original_id, asset.reference_id, asset.descriptors_id, asset.thumbnail_id]
    for file, manifest in asset.copies.values_list("file", "manifest_store"):
        files += [file, manifest]
    blobs.discard([*files, *_comparison_pictures(asset)])
    IndexEntry.objects.filter(asset=asset).delete()
    asset.copies.update(recipient="", sha256="", manifest_summary={}, notes=[])
    asset.jobs.update(name="", sha256="", idempotency_key="", fingerprint="")
    Asset.objects.filter(id=asset.id).update(
        name="",
        sha256="",
        options={},
        listed=False,
        original=None,
        deleted_at=timezone.now(),
        revision=site.next_revision(),
    )
    audit.record(actor, Action.ASSET_DELETED, asset.id)


def _require_control(actor: User, asset: Asset) -> None:
    asset.refresh_from_db()
    require(actor, asset, Sight.CONTROL)


def _comparison_pictures(asset: Asset) -> list[UUID]:
    made = asset.jobs.filter(kind=Job.Kind.COMPARISON).values_list("pictures", flat=True)
    return [UUID(id) for pictures in made for id in pictures.values()]


def _with_counts() -> QuerySet[Asset]:
    # A subquery counts only for the rows of one page, where a join would count for them all.
    copies = Copy.objects.filter(asset=OuterRef("id")).values("asset")
    count = Subquery(copies.annotate(count=Count("id")).values("count"))
    return Asset.objects.select_related("owner").annotate(copy_count=count)


def _copies() -> QuerySet[Copy]:
    return Copy.objects.select_related("asset__owner", "key", "file", "requested_by")
