"""Evidence reports: a lookup's answer, as one viewer may see it, signed by the registry."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from registry.credentials import envelope
from registry.credentials.certificates import describe
from registry.errors import Damaged, Gone, NotFound
from registry.models import Action, Job, User
from registry.services.audit import audit
from registry.services.custody.blobs import File
from registry.services.jobs import jobs
from registry.services.library import assets, downloads
from registry.services.lookups import answers, lookups
from registry.services.reports import report_pdf
from registry.services.site import site
from registry.services.visibility import Viewer
from watermark_engine.bound import LOG10_FALSE_MATCH

LIMITS = (
    "A lookup identifies a copy, not the person who passed it on. Anyone who held the copy could"
    " have done so, including its owner and anyone who runs this registry.",
    "A recipient is a label that was typed when the copy was requested. The registry has not"
    " verified it, and does not know whether the copy reached them.",
    "Registration shows that a picture had been uploaded by a date. It does not show who made it,"
    " who had it first, or that what it shows is real.",
    "The bound limits the chance that one lookup names a copy that the picture does not derive"
    " from. It assumes that the keys stayed secret, and it adds up over many lookups.",
    "An answer covers only the pictures that its reader may see, and heavy editing can remove a"
    " mark. So where no copy is named, that does not show that a picture is authentic or unmarked.",
    "The comparison with the registered picture can miss small alterations. A changed area shows"
    " where the two differ, not why.",
    "Dates are from this registry’s own clock.",
)


def signed_json(viewer: Viewer, job: Job) -> File:
    data = envelope.seal(_report(viewer, job), site.identity())
    return File(f"lookup-{job.id}.json", data, "application/json")


def pdf(viewer: User, job: Job) -> File:
    """For people to read. The signed JSON is what can be checked."""

    def thumbnail(asset: UUID) -> bytes | None:
        return _if_kept(lambda: downloads.thumbnail(viewer, assets.get(viewer, asset)))

    suspect = _if_kept(lambda: jobs.picture(viewer, job, "suspect"))
    fingerprint = describe(site.chains()[0])["fingerprint"]
    data = report_pdf.draw(_report(viewer, job), fingerprint, suspect, thumbnail)
    return File(f"lookup-{job.id}.pdf", data, "application/pdf")


def _if_kept(read: Callable[[], File]) -> bytes | None:
    """Storage that is only out of reach is an error, since the picture will be back."""
    try:
        return read().data
    except (Damaged, Gone, NotFound):
        return None


def _report(viewer: Viewer, job: Job) -> dict[str, Any]:
    report: dict[str, Any] = {
        "registry": settings.ORGANISATION,
        # The dates in the answer's sentences are in this zone.
        "time_zone": settings.TIME_ZONE,
        "issued_at": timezone.now(),
        "looked_up_at": job.finished_at,
        "suspect": {"sha256": job.sha256},
        "answer": answers.answer(viewer, job),
        "false_match_bound": 10**LOG10_FALSE_MATCH,
        "limits": LIMITS,
    }
    if viewer is not None:
        report["suspect"]["name"] = job.name
        report |= {"lookup": job.id, "issued_to": viewer.username}
        if named := lookups.named_asset(viewer, job):
            report["named_asset"] = named.id
        # The count of tests would tell a member that others have registered the picture.
        if viewer.investigates:
            report["tests"] = job.finding["tests"]
        audit.record(viewer, Action.REPORT_DOWNLOADED, job.id)
    return report
