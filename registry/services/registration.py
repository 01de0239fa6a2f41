"""Recording what a worker made. All of a job's copies are recorded together, or none is."""

import secrets
from collections.abc import Collection, Sequence

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from registry.models import Asset, Copy, Job, Key
from registry.services import audit, blobs, entries, keys, leases, site
from registry.services.audit import Action
from registry.services.errors import Gone
from watermark_engine.presets import SERIAL_BITS


def new_serial(taken: Collection[int | None]) -> int:
    """Tombstones keep their serials, so none is ever reused. A constraint settles a race."""
    while True:
        serial = secrets.randbits(SERIAL_BITS)
        if serial not in taken and not Copy.objects.filter(serial=serial).exists():
            return serial


def parents(ids: Sequence[str], serials: Sequence[int], binding: str | None) -> list[Copy]:
    return list(
        Copy.objects.filter(Q(id__in=ids) | Q(serial__in=serials) | Q(binding=binding or ""))
    )


def parents_of_same_upload(sha256: str) -> list[Copy] | None:
    twin = Asset.objects.filter(sha256=sha256).order_by("created_at").first()
    return list(twin.parents.all()) if twin else None


def record_asset(
    job: Job, asset: Asset, entry: bytes, parents: Sequence[Copy], copies: Sequence[Copy]
) -> None:
    with leases.succeeding(job, asset=asset, upload=None, request={}):
        asset.created_at, asset.revision = timezone.now(), site.next_revision()
        asset.save(force_insert=True)
        asset.parents.set(parents)
        blobs.keep([asset.descriptors_id, asset.reference_id, asset.thumbnail_id])
        entries.add(asset, entry)
        if asset.original_id is None:
            blobs.discard([job.upload_id])
        if asset.listed:
            audit.record(job.user, Action.ASSET_LISTED, asset.id)
        _add_copies(job, asset, copies)


def record_later_copies(job: Job, asset: Asset, copies: Sequence[Copy]) -> None:
    with leases.succeeding(job, request={}):
        if not Asset.objects.filter(id=asset.id, deleted_at=None).first():
            raise Gone("asset_deleted", "The asset was deleted while its copies were being made.")
        _add_copies(job, asset, copies)


def _add_copies(job: Job, asset: Asset, copies: Sequence[Copy]) -> None:
    # The key may have been retired or revoked while the job ran.
    keys.require_active(Key.objects.get(id=copies[0].key_id))
    Copy.objects.bulk_create(copies)
    blobs.keep(copy.manifest_store_id for copy in copies)
    until = None if asset.keep_reference else timezone.now() + settings.UNKEPT_DOWNLOAD_LIFETIME
    blobs.keep((copy.file_id for copy in copies), until)
    details = {
        "asset": asset.id,
        "key": copies[0].key_id,
        "as_admin": job.user_id != asset.owner_id,
    }
    audit.record_all(job.user, Action.COPY_MARKED, [(copy.id, details) for copy in copies])
