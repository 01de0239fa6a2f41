"""Marking and looking up with the engine alone, on a catalogue in memory."""

import numpy as np

from benchmarks.common import SERIAL_SECRET, identity, marker_of
from benchmarks.speed.inputs import decoded
from watermark_engine.judging.lookup import look_up
from watermark_engine.judging.memory import MemoryCatalogue
from watermark_engine.presets import DEFAULT_PRESET
from watermark_engine.reading.suspect import SUSPECT_PIXELS, Suspect
from watermark_engine.signal import grid


def mark(pixels: np.ndarray, preset: str = DEFAULT_PRESET) -> bytes:
    """What a worker does for an asset's first copy, short of signing and storing it."""
    return marker_of(pixels, preset).mark(*identity(np.random.default_rng(), preset)).rendition.data


def register(catalogue: MemoryCatalogue, pictures: list[np.ndarray]) -> list[np.ndarray]:
    """One copy of each picture. It and its asset are named by their place in the list."""
    rng, copies = np.random.default_rng(0), []
    for number, pixels in enumerate(pictures):
        marker, (proof, serial) = marker_of(pixels), identity(rng)
        catalogue.add_asset(str(number), marker.record)
        catalogue.add_copy(str(number), str(number), proof, serial)
        copies.append(decoded(marker.mark(proof, serial).rendition.data))
    return copies


def named(catalogue: MemoryCatalogue, pixels: np.ndarray) -> list[str]:
    suspect = Suspect(grid.shrink(pixels, SUSPECT_PIXELS), SERIAL_SECRET)
    finding = look_up(suspect, catalogue.index, catalogue.records, catalogue.proofs)
    return [match.copy for match in finding.matches]
