"""A small registry in memory, and the edits that the engine's tests make."""

import random

import cv2
import numpy as np

from watermark_engine.imaging.decoding import decode, decode_suspect
from watermark_engine.imaging.formats import Delivery
from watermark_engine.judging.lookup import look_up
from watermark_engine.judging.memory import MemoryCatalogue
from watermark_engine.marking.marker import Marker
from watermark_engine.presets import PRESETS, PROFILE
from watermark_engine.reading.gathering import gather
from watermark_engine.reading.suspect import SUSPECT_PIXELS, Suspect
from watermark_engine.records import Proof

SERIAL_SECRET = bytes(range(32))


def png(pixels):
    return cv2.imencode(".png", pixels[..., ::-1])[1].tobytes()


def jpeg(pixels, quality=75):
    encoded = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB)


def resized(pixels, width, height):
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)


def levels(values):
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def random_proof(rng):
    return Proof(rng.randbytes(32), rng.randbytes(16), PROFILE)


class Desk:
    def __init__(self, seed=0):
        self.catalogue = MemoryCatalogue()
        self.records, self.proofs, self.serials = {}, {}, {}
        self._rng = random.Random(seed)

    def mark(self, asset, pixels, copies=1, preset="standard", keep_reference=True):
        """Registers the asset and returns its copies' pixels. They are named asset/0, asset/1..."""
        marker = Marker(decode(png(pixels)), preset, keep_reference, SERIAL_SECRET, Delivery())
        self.records[asset] = marker.record
        self.catalogue.add_asset(asset, marker.record)
        made = []
        for copy in (f"{asset}/{number}" for number in range(copies)):
            proof = self.proofs[copy] = random_proof(self._rng)
            serial = self._rng.getrandbits(32) if PRESETS[preset].carries_serial else None
            self.serials[copy] = serial
            self.catalogue.add_copy(asset, copy, proof, serial)
            made.append(decode_suspect(marker.mark(proof, serial).rendition.data, SUSPECT_PIXELS))
        return made

    def look_up(self, pixels, named=(), device="cpu"):
        suspect, held = Suspect(np.ascontiguousarray(pixels), SERIAL_SECRET, device), self.catalogue
        return look_up(suspect, held.index, held.records, held.proofs, named)

    def gather(self, pixels):
        suspect = Suspect(np.ascontiguousarray(pixels), SERIAL_SECRET)
        return gather(suspect, self.catalogue.index, self.catalogue.records)

    def names(self, pixels):
        return {match.copy for match in self.look_up(pixels).matches}
