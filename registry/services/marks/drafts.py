"""The copies that a job has made so far, so that it can go on after a break or a turn given up.

A draft is no copy yet: nobody can download it and no lookup tests it.
"""

from typing import Any
from uuid import UUID

from registry.infra.database import writing
from registry.models import Blob, Copy, Draft, Job
from registry.services.custody import blobs
from registry.services.jobs import leases

# Those of a copy's fields that making it decides, as JSON can hold them.
Fields = dict[str, Any]
FILES = ("file_id", "manifest_store_id", "mask_id")


def resume(job: Job) -> dict[str, int | None]:
    """The serial of each copy that need not be made again, by the copy's id."""
    if job.attempt == 1:
        return {}
    # Another job may have recorded the same serial in the meantime.
    taken = Copy.objects.filter(serial__in=job.drafts.values("serial"))
    job.drafts.filter(serial__in=taken.values("serial")).delete()
    return {str(id): serial for id, serial in job.drafts.values_list("id", "serial")}


def descriptors(job: Job) -> Blob | None:
    """Of the new asset that the drafts were made for, since their proofs need its mask."""
    return Blob.objects.filter(id__in=job.drafts.values("descriptors")[:1]).first()


@writing()
def save(job: Job, id: str, fields: Fields, descriptors: UUID | None, steps_done: int) -> None:
    leases.begin_step(job, steps_done)
    Draft.objects.create(
        id=id, job=job, serial=fields["serial"], descriptors=descriptors, fields=fields
    )
    blobs.keep_for_job([None if job.asset_id else descriptors, *map(fields.get, FILES)])


def all_of(job: Job) -> dict[str, Fields]:
    return {str(id): fields for id, fields in job.drafts.values_list("id", "fields")}
