"""Assets and copies held in memory, for using the engine without a registry."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from watermark_engine.imaging.decoding import decode_original
from watermark_engine.imaging.picture import Picture
from watermark_engine.records import AssetRecord, Original, Proof, Proofs
from watermark_engine.retrieval.entry import Entry
from watermark_engine.retrieval.index import Index


def record_with_original(record: AssetRecord, picture: Picture) -> AssetRecord:
    """The record as a registry gives it, which keeps the upload beside any reference."""
    upload = picture.upload
    original = Original(picture.width, picture.height, lambda: upload, decode_original)
    return replace(record, original=original if record.reference else None)


class MemoryRecords:
    def __init__(self) -> None:
        self.by_asset: dict[str, AssetRecord] = {}
        self.serials: dict[int, str] = {}

    def records(self, assets: Collection[str]) -> Mapping[str, AssetRecord]:
        return {asset: self.by_asset[asset] for asset in assets if asset in self.by_asset}

    def assets_with_serials(self, serials: Sequence[int]) -> Mapping[int, str]:
        return {serial: self.serials[serial] for serial in serials if serial in self.serials}


class MemoryCatalogue:
    def __init__(self) -> None:
        self.index, self.records = Index(), MemoryRecords()
        self._proofs: dict[str, dict[str, Proof]] = defaultdict(dict)

    def add_asset(self, asset: str, record: AssetRecord) -> None:
        self.records.by_asset[asset] = record
        self.index.add(asset, Entry.of(record.descriptors))

    def add_copy(self, asset: str, copy: str, proof: Proof, serial: int | None = None) -> None:
        self._proofs[asset][copy] = proof
        if serial is not None:
            self.records.serials[serial] = asset

    def proofs(self, assets: Collection[str]) -> Proofs:
        return {asset: self._proofs[asset] for asset in assets}
