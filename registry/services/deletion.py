"""Discarding an original, and deleting an asset."""

from uuid import UUID

from django.utils import timezone

from registry.models import Asset, IndexEntry, Job, User
from registry.services import audit, blobs, site
from registry.services.assets import require_control
from registry.services.audit import Action
from registry.services.database import writing


@writing()
def discard_original(actor: User, asset: Asset) -> Asset:
    """Its copies stay traceable through the reference, but no more can be made."""
    require_control(actor, asset)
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
    require_control(actor, asset)
    files = [asset.original_id, asset.reference_id, asset.descriptors_id, asset.thumbnail_id]
    for file, manifest in asset.copies.values_list("file", "manifest_store"):
        files += [file, manifest]
    blobs.discard([*files, *_comparison_pictures(asset)])
    IndexEntry.objects.filter(asset=asset).delete()
    asset.copies.update(recipient="", recipient_folded="", sha256="", manifest_summary={}, notes=[])
    asset.jobs.update(name="", sha256="", idempotency_key="", fingerprint="")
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
    audit.record(actor, Action.ASSET_DELETED, asset.id)


def _comparison_pictures(asset: Asset) -> list[UUID]:
    made = asset.jobs.filter(kind=Job.Kind.COMPARISON).values_list("pictures", flat=True)
    return [UUID(id) for pictures in made for id in pictures.values()]
