"""This worker's search of the registry, for lookups and for an upload's parents."""

import numpy as np

from registry.credentials.manifests import Credentials
from registry.models import Asset, Copy
from registry.services import blobs, catalogue, registration, site
from registry.services.errors import Gone
from watermark_engine.evidence import Finding
from watermark_engine.reading.index import Index
from watermark_engine.reading.lookup import look_up
from watermark_engine.reading.serials import serials_in


class IndexCache:
    """This worker's index. The rows are the truth, and it catches up before each lookup."""

    def __init__(self) -> None:
        self.index = Index()
        self.revision = 0
        # Tried again at each lookup, so that restoring a file needs no restart.
        self.damaged: set[str] = set()

    def current(self) -> Index:
        for asset in Asset.objects.filter(id__in=self.damaged).select_related("descriptors"):
            self._update(asset)
        for asset in catalogue.changes_since(self.revision):
            self._update(asset)
            self.revision = asset.revision
        return self.index

    def _update(self, asset: Asset) -> None:
        id = str(asset.id)
        try:
            with catalogue.noting_damage(id, self.damaged):
                self.index.add(id, blobs.read(None if asset.deleted_at else asset.descriptors))
        except Gone:
            self.index.remove(id)
            self.damaged.discard(id)


cache = IndexCache()


def find(view: np.ndarray, credentials: Credentials, device: str) -> tuple[Finding, set[str]]:
    """What was found, and the assets that could not be checked."""
    rows = catalogue.Catalogue()
    finding = look_up(
        view,
        cache.current(),
        rows,
        serial_secret=site.serial_secret(),
        named=catalogue.assets_named_by(credentials.binding),
        device=device,
    )
    return finding, cache.damaged | rows.damaged


def parents(view: np.ndarray, credentials: Credentials, sha256: str, device: str) -> list[Copy]:
    """The copies that an upload already is. Only a serial or a manifest can name a deleted one."""
    if (known := registration.parents_of_same_upload(sha256)) is not None:
        return known
    finding, _ = find(view, credentials, device)
    return registration.parents(
        [match.copy for match in finding.matches],
        serials_in(view, site.serial_secret(), device=device),
        credentials.binding if credentials.signed_here else None,
    )
