"""A small registry in memory, and the edits that the engine's tests make."""

import random

import cv2
import numpy as np

from watermark_engine.imaging.decoding import decode, decode_suspect
from watermark_engine.imaging.formats import MAX_PIXELS, Delivery
from watermark_engine.judging.lookup import look_up
from watermark_engine.judging.memory import MemoryCatalogue, record_with_original
from watermark_engine.marking.marker import Marker
from watermark_engine.presets import PRESETS, PROFILE
from watermark_engine.reading.gathering import gather
from watermark_engine.reading.suspect import SUSPECT_PIXELS, Suspect
from watermark_engine.records import Proof
from watermark_engine.signal.grid import shrink

SERIAL_SECRET = bytes(range(32))


def png(pixels):
    return cv2.imencode(".png", pixels[..., [2, 1, 0, 3][: pixels.shape[2]]])[1].tobytes()


def jpeg(pixels, quality=75):
    encoded = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB)


def resized(pixels, width, height):
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)


def random_proof(rng, profile=PROFILE):
    return Proof(rng.randbytes(32), rng.randbytes(16), profile)


def suspect_of(pixels, device="cpu"):
    return Suspect(shrink(np.ascontiguousarray(pixels), SUSPECT_PIXELS), SERIAL_SECRET, device)


class Desk:
    def __init__(self, seed=0, device="cpu"):
        self._device = device
        self.catalogue = MemoryCatalogue()
        self.records, self.proofs, self.serials, self.files = {}, {}, {}, {}
        self._rng = random.Random(seed)

    def mark(
        self, asset, pixels, copies=1, preset="standard", keep_reference=True, profile=PROFILE
    ):
        """Registers the asset and returns its copies' pixels. They are named asset/0, asset/1..."""
        picture = decode(pixels if isinstance(pixels, bytes) else png(pixels))
        marker = Marker(
            picture, preset, keep_reference, SERIAL_SECRET, Delivery(), self._device, profile
        )
        self.records[asset] = record_with_original(marker.record, picture)
        self.catalogue.add_asset(asset, self.records[asset])
        made = []
        for copy in (f"{asset}/{number}" for number in range(copies)):
            proof = self.proofs[copy] = random_proof(self._rng, profile)
            serial = self._rng.getrandbits(32) if PRESETS[preset].carries_serial else None
            self.serials[copy] = serial
            self.catalogue.add_copy(asset, copy, proof, serial)
            self.files[copy] = marker.mark(proof, serial).rendition.data
            made.append(decode_suspect(self.files[copy], MAX_PIXELS))
        return made

    def look_up(self, pixels, named=(), pointed=None):
        held = self.catalogue
        return look_up(
            suspect_of(pixels, self._device), held.index, held.records, held.proofs, named, pointed
        )

    def gather(self, pixels, pointed=None):
        return gather(suspect_of(pixels), self.catalogue.index, self.catalogue.records, (), pointed)

    def names(self, pixels):
        return {match.copy for match in self.look_up(pixels).matches}
