"""This worker's search of the registry, for lookups and for an upload's parents."""

from registry.credentials.manifests import Credentials
from registry.errors import Gone
from registry.services.library import entries
from registry.services.lookups import catalogue
from registry.services.marks import registration
from watermark_engine.evidence import Finding
from watermark_engine.judging.lookup import look_up
from watermark_engine.reading.suspect import Suspect
from watermark_engine.retrieval.entry import Entry
from watermark_engine.retrieval.index import Index
from workers import confined


class IndexCache:
    """This worker's index. The rows are the truth, and it catches up before each lookup."""

    def __init__(self) -> None:
        self.index = Index()
        self.revision = 0
        # Tried again at each lookup, so that restoring a file needs no restart.
        self.damaged: set[str] = set()

    def current(self) -> Index:
        for asset in list(self.damaged):
            self._remake(asset)
        for asset, revision, stored in entries.changed_since(self.revision):
            if stored and (entry := Entry.unpack(stored)):
                self.index.add(asset, entry)
            else:
                self._remake(asset)
            self.revision = revision
        return self.index

    def _remake(self, asset: str) -> None:
        """For an asset with no usable entry: a deleted one, or one indexed by another release."""
        try:
            with catalogue.noting_damage(asset, self.damaged):
                entry = Entry.of(catalogue.descriptors_of(asset))
                entries.replace(asset, entry.pack())
                self.index.add(asset, entry)
        except Gone:
            self.index.remove(asset)
            self.damaged.discard(asset)


cache = IndexCache()


def find(
    suspect: Suspect, credentials: Credentials, pointed: str | None = None
) -> tuple[Finding, set[str]]:
    """What was found, and the assets that could not be checked."""
    rows = catalogue.AssetRecords(confined.decode_original)
    named = catalogue.assets_named_by(credentials.binding)
    finding = look_up(suspect, cache.current(), rows, catalogue.proofs, named, pointed=pointed)
    return finding, cache.damaged | rows.damaged


def parents(upload: Suspect, credentials: Credentials, sha256: str) -> registration.Parents:
    if (known := registration.parents_of_same_upload(sha256)) is not None:
        return known
    finding, unchecked = find(upload, credentials)
    proven = [match.copy for match in finding.matches]
    return registration.parents(proven, unchecked, upload.clear_serials, credentials)
