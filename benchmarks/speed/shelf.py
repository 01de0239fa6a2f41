"""Marking and looking up with the engine alone, on a catalogue in memory."""

import numpy as np

from benchmarks.common import SERIAL_SECRET
from benchmarks.speed.inputs import decoded, encoded
from watermark_engine.imaging.decoding import decode
from watermark_engine.imaging.formats import Delivery
from watermark_engine.judging.lookup import look_up
from watermark_engine.judging.memory import MemoryCatalogue
from watermark_engine.marking.marker import Marker
from watermark_engine.presets import DEFAULT_PRESET, SERIAL_BITS
from watermark_engine.reading.suspect import SUSPECT_PIXELS, Suspect
from watermark_engine.signal import grid
from watermark_engine.signal.chips import trial_proof


def register(catalogue: MemoryCatalogue, pictures: list[np.ndarray]) -> list[np.ndarray]:
    """One copy of each picture. It and its asset are named by their place in the list."""
    rng, copies = np.random.default_rng(0), []
    for number, pixels in enumerate(pictures):
        upload = decode(encoded(pixels, "TIFF"))
        marker = Marker(upload, DEFAULT_PRESET, True, SERIAL_SECRET, Delivery())
        proof, serial = trial_proof(rng), int(rng.integers(2**SERIAL_BITS))
        catalogue.add_asset(str(number), marker.record)
        catalogue.add_copy(str(number), str(number), proof, serial)
        copies.append(decoded(marker.mark(proof, serial).rendition.data))
    return copies


def named(catalogue: MemoryCatalogue, pixels: np.ndarray) -> list[str]:
    suspect = Suspect(grid.shrink(pixels, SUSPECT_PIXELS), SERIAL_SECRET)
    return [match.copy for match in look_up(suspect, catalogue.index, catalogue).matches]
