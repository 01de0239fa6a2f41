"""Asking whose copy a picture is, and recording what a worker found."""

import json
from collections.abc import Collection
from contextlib import closing
from dataclasses import asdict
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from registry.credentials.manifests import Credentials
from registry.errors import Forbidden, TooLarge
from registry.models import Asset, Blob, Copy, Job, User
from registry.services import text
from registry.services.custody import blobs, quotas
from registry.services.custody.blobs import StoredFile
from registry.services.custody.uploads import Sent, Upload
from registry.services.jobs import jobs, leases, limits
from registry.services.library import assets, deletion
from registry.services.lookups import disclosure
from registry.services.site import site
from registry.services.visibility import find
from watermark_engine.evidence import Finding
from watermark_engine.imaging.formats import FORMATS, identify

NO_SUSPECT = "The suspect is no longer kept."


def look_up(
    user: User, suspect: Sent, batch: UUID | None = None, asset: UUID | str | None = None
) -> Job:
    """The `asset` that the user suspects is searched closely, and all others as usual."""
    asked = {"asset": str(assets.get(user, asset).id)} if asset else {}
    return jobs.submit(Job(kind=Job.Kind.LOOKUP, user=user, batch=batch, request=asked), suspect)


def look_again(user: User, lookup: Job, asset: UUID | str) -> Job:
    """A new lookup of an earlier one's suspect, for as long as that is kept."""
    kept = suspect(lookup)
    with closing(Upload(lookup.name, user, settings.MAX_UPLOAD_BYTES, kept.size)) as again:
        return look_up(user, again.filled(kept.pieces()), asset=asset)


def named_asset(viewer: User, lookup: Job) -> Asset | None:
    """The asset that the lookup was asked to compare with, while the viewer may see it."""
    return assets.with_id(viewer, lookup.request.get("asset")).first()


def look_up_publicly(suspect: Sent) -> Job:
    """Call `admit_public` first. Not even the file's name is kept."""
    if suspect.size > settings.MAX_PUBLIC_UPLOAD_BYTES:
        raise TooLarge(settings.MAX_PUBLIC_UPLOAD_BYTES)
    return jobs.submit(Job(kind=Job.Kind.LOOKUP, sha256=suspect.sha256), suspect)


def public_job(id: UUID | str) -> Job:
    """Whoever knows its random id may read it."""
    require_public()
    return find(Job.objects.filter(user=None), id, "lookup")


def require_public() -> None:
    if not site.public_lookups():
        raise Forbidden("This registry does not answer the public.", "public_lookups_off")


def admit_public(address: str) -> None:
    """Count one anonymous request from this address, or decline it."""
    require_public()
    limits.admit_public_lookup(address)


def keeps_suspect(job: Job) -> bool:
    return bool(job.user and settings.SUSPECT_LIFETIME) and quotas.allows(job.user)


def record(
    job: Job,
    finding: Finding,
    unchecked: Collection[str],
    credentials: Credentials,
    preview: Blob | None,
) -> None:
    found = asdict(finding) | {"credentials": asdict(credentials), "unchecked": sorted(unchecked)}
    # Noted now, since deleting the asset erases both digests.
    proven = [match.copy for match in (*finding.matches, *finding.near_misses)]
    exact = Copy.objects.filter(id__in=proven, sha256=job.sha256).values_list("id", flat=True)
    found["exact_copy"] = next(map(str, exact), None)
    # As a later reading will get it, with lists in place of tuples.
    job.finding = json.loads(json.dumps(found))
    pictures = {"suspect": str(preview.id)} if preview else {}
    with leases.succeeding(job, finding=job.finding, pictures=pictures):
        if preview:
            blobs.keep([job.upload_id, preview.id], timezone.now() + settings.SUSPECT_LIFETIME)
        else:
            blobs.discard([job.upload_id])
        if job.user:
            shown = disclosure.disclose(job.user, job)
            disclosure.record(job.user, job, shown)
            tries = [job, *_fruitless_tries(job.user, job)]
            for lookup in tries:
                lookup.subjects.add(*shown.subjects)
            if any(asset.deleted_at for asset in shown.subjects):
                deletion.erase_suspects(Job.objects.filter(id__in=[one.id for one in tries]))


def _fruitless_tries(user: User, job: Job) -> list[Job]:
    """The lookups of this file that found nothing before an asset was named.

    They hold the same suspect, which must be erased with the asset that it turns out to show.
    """
    if "asset" not in job.request:
        return []
    answered = user.jobs.filter(kind=Job.Kind.LOOKUP, status=Job.Status.SUCCEEDED)
    return list(answered.filter(sha256=job.sha256, subjects=None).only("id"))


def suspect(job: Job) -> StoredFile:
    file = StoredFile(job.upload, NO_SUSPECT)
    kind = FORMATS[identify(file.head)]
    return file.named(text.file_name(job.name, "suspect", kind.extension), kind.media_type)
