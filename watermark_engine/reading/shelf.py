"""The registered pictures that one lookup has asked for, each fetched once."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from watermark_engine.reading.candidate import Candidate
from watermark_engine.reading.serials import SerialReading
from watermark_engine.records import Records
from watermark_engine.retrieval.index import Framing, Index


class Shelf:
    def __init__(self, index: Index, records: Records) -> None:
        self.index, self._records = index, records
        self._candidates: dict[bytes, Candidate | None] = {}

    def candidate(self, picture: bytes) -> Candidate | None:
        self.load([picture])
        return self._candidates[picture]

    def load(self, pictures: Iterable[bytes]) -> None:
        """Fetch each picture's record from its first asset, or the next if that one is gone."""
        wanted = {p: self.index.assets_of(p) for p in pictures if p not in self._candidates}
        self._candidates |= dict.fromkeys(wanted)
        for assets in zip_longest(*wanted.values()):
            asked = {a: p for a, p in zip(assets, wanted, strict=True) if not self._candidates[p]}
            asked.pop(None, None)
            if not asked:
                return
            for asset, record in self._records.records(asked).items():
                self._candidates[asked[asset]] = Candidate(record, wanted[asked[asset]])

    def nominations(self, readings: Sequence[SerialReading]) -> list[Framing]:
        """The pictures of the copies that bear these serials."""
        assets = self._records.assets_with_serials([reading.serial for reading in readings])
        return [
            Framing(picture, reading.turn)
            for reading in readings
            if reading.serial in assets
            and (picture := self.index.picture_with(assets[reading.serial]))
        ]
