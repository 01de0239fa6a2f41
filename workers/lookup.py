"""The lookup job: decode, read credentials, find candidates, align, test, record."""

from registry.credentials.reading import read_credentials
from registry.services import lookups, site
from watermark_engine.imaging.decoding import decode_suspect
from watermark_engine.reading.lookup import SUSPECT_PIXELS
from workers import previews, search
from workers.attempt import Attempt


def run(attempt: Attempt) -> None:
    job = attempt.job
    data = attempt.upload()
    suspect = decode_suspect(data, SUSPECT_PIXELS)
    credentials = read_credentials(data, site.trust())
    finding, unchecked = search.find(suspect, credentials, attempt.device)
    preview = None
    if lookups.keeps_suspect(job):
        preview = attempt.store(previews.jpeg(suspect, previews.SUSPECT_PREVIEW_PIXELS))
    lookups.record(job, finding, unchecked, credentials, preview)
