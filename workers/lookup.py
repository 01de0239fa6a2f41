"""The lookup job: decode, read credentials, find candidates, align, test, record."""

import logging

from cryptography.exceptions import InvalidTag
from django.conf import settings

from registry.credentials.reading import read_credentials
from registry.models import Blob
from registry.services import blobs, catalogue, lookups, site
from watermark_engine.imaging.decoding import decode_suspect
from watermark_engine.reading.index import Index
from watermark_engine.reading.lookup import SUSPECT_PIXELS, look_up
from workers import previews
from workers.attempt import Attempt

log = logging.getLogger(__name__)


class IndexCache:
    """This worker's index. The rows are the truth, and it catches up before each lookup."""

    def __init__(self) -> None:
        self.index = Index()
        self.assets: set[str] = set()
        self.revision = 0

    def current(self) -> Index:
        for asset in catalogue.changes_since(self.revision):
            id = str(asset.id)
            if asset.deleted_at is None:
                self._add(id, asset.descriptors)
            elif id in self.assets:
                self.index.remove(id)
                self.assets.remove(id)
            self.revision = asset.revision
        return self.index

    def _add(self, id: str, descriptors: Blob | None) -> None:
        try:
            self.index.add(id, blobs.read(descriptors))
        except (FileNotFoundError, InvalidTag):
            # One damaged file must not stop every lookup in the registry.
            log.error("The descriptors of asset %s are missing or damaged. Restore them.", id)
        else:
            self.assets.add(id)


cache = IndexCache()


def run(attempt: Attempt) -> None:
    job = attempt.job
    data = blobs.read(job.upload)
    suspect = decode_suspect(data, SUSPECT_PIXELS)
    credentials = read_credentials(data, site.trust())
    finding = look_up(
        suspect,
        cache.current(),
        catalogue.Catalogue(),
        serial_secret=site.serial_secret(),
        named=catalogue.assets_named_by(credentials.binding),
        device=settings.DEVICE,
    )
    preview = None
    if lookups.keeps_suspect(job):
        preview = attempt.store(previews.jpeg(suspect, previews.SUSPECT_PREVIEW_PIXELS))
    lookups.record(job, finding, credentials, preview)
