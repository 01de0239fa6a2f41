"""This worker's search of the registry, for lookups and for an upload's parents."""

import logging

import numpy as np
from cryptography.exceptions import InvalidTag
from django.conf import settings

from registry.credentials.manifests import Credentials
from registry.models import Blob, Copy
from registry.services import blobs, catalogue, registration, site
from watermark_engine.evidence import Finding
from watermark_engine.reading.descriptors import sketch_of
from watermark_engine.reading.features import grey_of
from watermark_engine.reading.index import Index
from watermark_engine.reading.lookup import look_up
from watermark_engine.reading.serials import serials_in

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


def find(view: np.ndarray, credentials: Credentials) -> Finding:
    return look_up(
        view,
        cache.current(),
        catalogue.Catalogue(),
        serial_secret=site.serial_secret(),
        named=catalogue.assets_named_by(credentials.binding),
        device=settings.DEVICE,
    )


def parents(view: np.ndarray, credentials: Credentials, sha256: str) -> list[Copy]:
    """The copies that an upload already is. Only a serial or a manifest can name a deleted one."""
    if (known := registration.parents_of_same_upload(sha256)) is not None:
        return known
    # A serial is often too faint to trust alone. A whole lookup would double the time to mark, so
    # it is made only for an upload that resembles a registered picture as a whole.
    resembles = cache.current().framings(sketch_of(grey_of(view)), 1)
    proved = find(view, credentials).matches if resembles else ()
    return registration.parents(
        [match.copy for match in proved],
        serials_in(view, site.serial_secret(), device=settings.DEVICE),
        credentials.binding if credentials.signed_here else None,
    )
