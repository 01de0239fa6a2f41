"""The lookup job: decode, read credentials, find candidates, align, test, record."""

from registry.services.lookups import lookups
from registry.services.site import site
from watermark_engine.reading.suspect import SUSPECT_PIXELS, Suspect
from workers import confined, previews, search
from workers.attempt import Attempt


def run(attempt: Attempt) -> None:
    job = attempt.job
    with confined.SuspectFile(attempt.upload(), SUSPECT_PIXELS, site.trust()) as file:
        shown = file.true_view() if lookups.keeps_suspect(job) else None
    suspect = Suspect(file.view, site.serial_secret(), attempt.device)
    finding, unchecked = search.find(suspect, file.credentials, job.request.get("asset"))
    preview = None
    if shown is not None:
        preview = attempt.store(previews.jpeg(shown, previews.SUSPECT_PREVIEW_PIXELS))
    lookups.record(job, finding, unchecked, file.credentials, preview)
