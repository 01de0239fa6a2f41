"""A suspect laid over the picture that it shows, drawn by a worker when someone asks."""

from collections.abc import Mapping
from datetime import datetime
from typing import TypedDict, cast
from uuid import UUID

from django.utils import timezone

from registry.errors import Forbidden, Gone, NotFound
from registry.models import Action, Blob, Job, User
from registry.services.audit import audit
from registry.services.custody import blobs
from registry.services.jobs import jobs, leases
from registry.services.library import assets, comparisons
from registry.services.library.downloads import NO_REFERENCE
from registry.services.lookups import answers
from registry.services.lookups.answer_shapes import Region, Sighting
from registry.services.lookups.lookups import NO_SUSPECT
from registry.services.visibility import Sight, sight


class Overlay(TypedDict):
    """Describes the job's pictures: `before` is the registered one, and `after` the suspect."""

    # If not, `before` is the small reference, enlarged.
    from_original: bool
    width: int
    height: int
    # In shares of that width and height.
    changed: list[Region]


def request(actor: User, lookup: Job, asset: UUID | str, copy: UUID | str | None = None) -> Job:
    """A recent job for this sighting if its pictures are there or on their way, else a new one."""
    seen, shown = sighting(actor, lookup, asset, copy), assets.get(actor, asset)
    if not seen["has_reference"]:
        raise Gone("gone", NO_REFERENCE)
    _suspect_kept_until(lookup.id)
    # Whoever may not download the original is shown no more of it than the reference holds.
    from_original = shown.original_id is not None and sight(actor, shown) >= Sight.CONTROL
    asked = {"copy": copy and str(copy), "from_original": from_original}
    since = timezone.now() - comparisons.LIFETIME / 2
    for job in lookup.overlays.filter(user=actor, asset=shown, created_at__gt=since):
        if job.request == asked and (not job.finished or jobs.kept_pictures(job)):
            return job
    if from_original:
        as_admin = actor.id != shown.owner_id
        audit.record(actor, Action.ORIGINAL_DOWNLOADED, shown.id, as_admin=as_admin, overlay=True)
    job = Job(kind=Job.Kind.OVERLAY, user=actor, asset=shown, lookup=lookup, request=asked)
    return jobs.submit(job)


def sighting(viewer: User, lookup: Job, asset: UUID | str, copy: UUID | str | None) -> Sighting:
    """From the viewer's own answer. Two copies of one asset may lie in different places."""
    found = answers.answer(viewer, lookup)
    matches = [one for one in found["matches"] if not copy or str(one["copy"]) == str(copy)]
    for seen in (*matches, *([] if copy else found["recognised"])):
        if str(seen["asset"]) == str(asset):
            return seen
    raise NotFound("picture in this answer")


def record(job: Job, pictures: Mapping[str, Blob], layout: Overlay) -> None:
    ids = {name: str(blob.id) for name, blob in pictures.items()}
    user, asset_id, lookup = cast(tuple[User, UUID, UUID], (job.user, job.asset_id, job.lookup_id))
    with leases.succeeding(job, pictures=ids, layout=layout):
        # Either picture may have been erased while these were drawn.
        asset = assets.get(user, asset_id)
        if layout["from_original"]:
            assets.require_original(asset)
        until = min(timezone.now() + comparisons.LIFETIME, _suspect_kept_until(lookup))
        blobs.keep((blob.id for blob in pictures.values()), until)


def result(viewer: User, job: Job) -> Overlay | None:
    """None once its pictures are gone, or are no longer the viewer's to see."""
    try:
        jobs.require_pictures(viewer, job)
    except (Forbidden, NotFound):
        return None
    return job.layout if jobs.kept_pictures(job) else None


def _suspect_kept_until(lookup: UUID) -> datetime:
    kept = Job.objects.filter(id=lookup, upload__expires_at__gt=timezone.now())
    if until := kept.values_list("upload__expires_at", flat=True).first():
        return until
    raise Gone("gone", NO_SUSPECT)
