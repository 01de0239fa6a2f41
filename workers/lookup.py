"""The lookup job: decode, read credentials, find candidates, align, test, record."""

from registry.credentials.reading import read_credentials
from registry.services.lookups import lookups
from registry.services.site import site
from watermark_engine.imaging.decoding import decode_suspect_for_page
from watermark_engine.reading.suspect import SUSPECT_PIXELS, Suspect
from workers import previews, search
from workers.attempt import Attempt


def run(attempt: Attempt) -> None:
    job = attempt.job
    data = attempt.upload()
    view, in_true_colours = decode_suspect_for_page(data, SUSPECT_PIXELS)
    credentials = read_credentials(data, site.trust())
    suspect = Suspect(view, site.serial_secret(), attempt.device)
    finding, unchecked = search.find(suspect, credentials, job.request.get("asset"))
    preview = None
    if lookups.keeps_suspect(job):
        preview = attempt.store(previews.jpeg(in_true_colours(), previews.SUSPECT_PREVIEW_PIXELS))
    lookups.record(job, finding, unchecked, credentials, preview)
