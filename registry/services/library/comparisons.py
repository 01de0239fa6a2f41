"""Before, after and their amplified difference, drawn by a worker when someone asks."""

from collections.abc import Mapping
from datetime import timedelta

from django.utils import timezone

from registry.models import Action, Asset, Blob, Copy, Job, User
from registry.services.audit import audit
from registry.services.custody import blobs
from registry.services.jobs import jobs, leases
from registry.services.library.assets import require_original
from registry.services.visibility import Sight, require

LIFETIME = timedelta(hours=2)
# Makes a change of one level, a typical mark's, plain to see on mid-grey.
AMPLIFICATION = 20


def request(actor: User, copy: Copy) -> Job:
    """A recent job for this copy if there is one that has not failed, else a new one."""
    require(actor, copy.asset, Sight.CONTROL, "copy")
    require_original(copy.asset)
    recent = copy.asset.jobs.filter(
        kind=Job.Kind.COMPARISON,
        status__in=(*Job.UNFINISHED, Job.Status.SUCCEEDED),
        user=actor,
        request__copy=str(copy.id),
        created_at__gt=timezone.now() - LIFETIME / 2,
    )
    if job := recent.first():
        return job
    # The picture shown carries the copy's mark, so whoever sees it holds that copy.
    audit.record(actor, Action.COPY_DOWNLOADED, copy.id, comparison=True)
    asked = {"copy": str(copy.id)}
    return jobs.submit(Job(kind=Job.Kind.COMPARISON, user=actor, asset=copy.asset, request=asked))


def record(job: Job, pictures: Mapping[str, Blob]) -> None:
    with leases.succeeding(job, pictures={name: str(blob.id) for name, blob in pictures.items()}):
        require_original(Asset.objects.get(jobs=job))
        blobs.keep((blob.id for blob in pictures.values()), timezone.now() + LIFETIME)
