"""A catalogue held in memory, for using the engine without a registry."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from watermark_engine.records import AssetRecord, Proof
from watermark_engine.retrieval.entry import Entry
from watermark_engine.retrieval.index import Index


class MemoryCatalogue:
    def __init__(self) -> None:
        self.index = Index()
        self._records: dict[str, AssetRecord] = {}
        self._proofs: dict[str, dict[str, Proof]] = defaultdict(dict)
        self._serials: dict[int, str] = {}

    def add_asset(self, asset: str, record: AssetRecord) -> None:
        self._records[asset] = record
        self.index.add(asset, Entry.of(record.descriptors))

    def add_copy(self, asset: str, copy: str, proof: Proof, serial: int | None = None) -> None:
        self._proofs[asset][copy] = proof
        if serial is not None:
            self._serials[serial] = asset

    def records(self, assets: Collection[str]) -> Mapping[str, AssetRecord]:
        return {asset: self._records[asset] for asset in assets if asset in self._records}

    def assets_with_serials(self, serials: Sequence[int]) -> Mapping[int, str]:
        return {serial: self._serials[serial] for serial in serials if serial in self._serials}

    def proofs(self, assets: Collection[str]) -> Mapping[str, Mapping[str, Proof]]:
        return {asset: self._proofs[asset] for asset in assets}
