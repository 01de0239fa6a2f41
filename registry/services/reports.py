"""Evidence reports: a lookup's answer, as one viewer may see it, signed by the registry."""

from typing import Any

from django.conf import settings
from django.utils import timezone

from registry import envelope
from registry.credentials.certificates import describe
from registry.models import Job, User
from registry.services import answers, audit, report_pdf, site
from registry.services.audit import Action
from registry.services.blobs import File
from registry.services.visibility import Viewer

FALSE_MATCH_BOUND = 1e-6
LIMITS = (
    "A lookup identifies a copy, not the person who passed it on. Anyone who held the copy, and"
    " anyone who runs this registry, could have done so.",
    "A recipient is a label that the owner typed. The registry has not verified it.",
    "Registration shows who came first in this registry. It does not show authorship.",
    "The bound limits the chance that one lookup names a copy that the picture does not derive"
    " from. It assumes that the keys stayed secret, and it adds up over many lookups.",
    "Finding no mark does not mean that a picture is authentic: heavy editing can remove one.",
    "The comparison with the registered picture can miss small alterations.",
    "Dates are from this registry's own clock.",
)


def signed_json(viewer: Viewer, job: Job) -> File:
    data = envelope.seal(_report(viewer, job), site.identity())
    return File(f"lookup-{job.id}.json", data, "application/json")


def pdf(viewer: User, job: Job) -> File:
    """For people to read. The signed JSON is what can be checked."""
    report = _report(viewer, job)
    signer = describe(site.chains()[0])
    data = report_pdf.draw(report, signer["fingerprint"], report_pdf.pictures(viewer, job, report))
    return File(f"lookup-{job.id}.pdf", data, "application/pdf")


def _report(viewer: Viewer, job: Job) -> dict[str, Any]:
    report: dict[str, Any] = {
        "registry": settings.ORGANISATION,
        "issued_at": timezone.now(),
        "looked_up_at": job.finished_at,
        "suspect": {"sha256": job.sha256},
        "answer": answers.answer(viewer, job),
        "false_match_bound": FALSE_MATCH_BOUND,
        "limits": LIMITS,
    }
    if viewer is not None:
        report["suspect"]["name"] = job.name
        report |= {"lookup": job.id, "issued_to": viewer.username}
        # The count of tests would tell a member that others have registered the picture.
        if viewer.investigates:
            report["tests"] = job.finding["tests"]
        audit.record(viewer, Action.REPORT_DOWNLOADED, job.id)
    return report
