"""Recording what a worker made. All of a job's copies are recorded together, or none is."""

import secrets
from collections.abc import Collection, Sequence
from uuid import UUID

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from registry.credentials.manifests import Credentials
from registry.errors import Gone
from registry.models import Action, Asset, Copy, Job, Key, Parent
from registry.services.accounts import keys
from registry.services.audit import audit
from registry.services.custody import blobs
from registry.services.jobs import leases
from registry.services.library import entries
from registry.services.site import site
from watermark_engine.presets import SERIAL_BITS

Evidence = Parent.Evidence
# The evidence for each copy, by its id.
Parents = dict[UUID, str]


def new_serial(taken: Collection[int | None]) -> int:
    """Tombstones keep their serials, so none is ever reused. A constraint settles a race."""
    while True:
        serial = secrets.randbits(SERIAL_BITS)
        if serial not in taken and not Copy.objects.filter(serial=serial).exists():
            return serial


def parents(
    proven: Collection[str],
    unchecked: Collection[str],
    serials: Sequence[int],
    carried: Credentials,
) -> Parents:
    """The copies that an upload already is, from the proofs that passed on it and what it carries.

    A serial or a manifest only nominates a copy, and its proof then decides. They count alone only
    where no proof could be tried: the asset is deleted, or is among the `unchecked`.
    """
    untested = Copy.objects.filter(Q(asset__deleted_at__isnull=False) | Q(asset__in=unchecked))
    named = Q(binding=carried.binding) if carried.signed_here else Q(id__in=[])
    weakest_first = {
        Evidence.MANIFEST: untested.filter(named),
        Evidence.SERIAL: untested.filter(serial__in=serials),
        Evidence.SIGNATURE: Copy.objects.filter(named if carried.state == "ours" else Q(id__in=[])),
        Evidence.PROOF: Copy.objects.filter(id__in=proven),
    }
    return {
        id: evidence
        for evidence, copies in weakest_first.items()
        for id in copies.values_list("id", flat=True)
    }


def parents_of_same_upload(sha256: str) -> Parents | None:
    """None if the file is new, or if what was found in it before is too vague to repeat."""
    twin = Asset.objects.filter(sha256=sha256).order_by("created_at").last()
    known = dict(twin.parents.values_list("copy", "evidence")) if twin else None
    return None if known and Evidence.UNRECORDED in known.values() else known


def record_asset(
    job: Job, asset: Asset, entry: bytes, parents: Parents, copies: Sequence[Copy]
) -> None:
    with leases.succeeding(job, asset=asset, upload=None, request={}):
        asset.created_at, asset.revision = timezone.now(), site.next_revision()
        asset.save(force_insert=True)
        Parent.objects.bulk_create(
            Parent(asset=asset, copy_id=copy, evidence=how) for copy, how in parents.items()
        )
        blobs.keep([asset.descriptors_id, asset.reference_id, asset.thumbnail_id])
        entries.add(asset, entry)
        if asset.original_id is None:
            blobs.discard([job.upload_id])
        if asset.listed:
            audit.record(job.user, Action.ASSET_LISTED, asset.id)
        _add_copies(job, asset, copies)


def record_later_copies(job: Job, asset: Asset, copies: Sequence[Copy]) -> None:
    with leases.succeeding(job, upload=None, request={}):
        blobs.discard([job.upload_id])
        if not Asset.objects.filter(id=asset.id, deleted_at=None).first():
            raise Gone("asset_deleted", "The asset was deleted while its copies were being made.")
        _add_copies(job, asset, copies)


def _add_copies(job: Job, asset: Asset, copies: Sequence[Copy]) -> None:
    # The key may have been retired or revoked while the job ran.
    keys.require_active(Key.objects.get(id=copies[0].key_id))
    Copy.objects.bulk_create(copies)
    blobs.keep({file for copy in copies for file in (copy.manifest_store_id, copy.mask_id)})
    until = None if asset.keep_reference else timezone.now() + settings.UNKEPT_DOWNLOAD_LIFETIME
    blobs.keep((copy.file_id for copy in copies), until)
    if job.user_id != asset.owner_id:
        files = [asset.original_id, asset.reference_id, asset.descriptors_id, asset.thumbnail_id]
        for copy in copies:
            files += [copy.file_id, copy.manifest_store_id, copy.mask_id]
        blobs.hand_over(files, asset.owner_id)
    details = {
        "asset": asset.id,
        "key": copies[0].key_id,
        "as_admin": job.user_id != asset.owner_id,
    }
    audit.record_all(job.user, Action.COPY_MARKED, [(copy.id, details) for copy in copies])
