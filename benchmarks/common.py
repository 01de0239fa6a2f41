"""What the benchmarks share: their pictures, their keys and their tables."""

import functools
import io
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from PIL import Image

from watermark_engine.diffusion.networks import Lpips
from watermark_engine.evidence import Finding
from watermark_engine.imaging.decoding import decode, decode_suspect
from watermark_engine.imaging.formats import MAX_PIXELS, Delivery
from watermark_engine.judging.lookup import look_up
from watermark_engine.judging.memory import MemoryCatalogue, record_with_original
from watermark_engine.marking.marker import Marker
from watermark_engine.presets import DEFAULT_PRESET, PRESETS, PROFILE, SERIAL_BITS
from watermark_engine.reading.suspect import Suspect
from watermark_engine.records import Proof
from watermark_engine.retrieval.descriptors import REFERENCE_PIXELS
from watermark_engine.signal import grid
from watermark_engine.signal.chips import trial_proof

SERIAL_SECRET = bytes(32)


def on_pictures(measure: Callable[[list[np.ndarray]], None]) -> click.Command:
    """A command that calls `measure` with the views of a folder's pictures."""

    @click.command()
    @click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
    @click.option("--start", default=0, help="Skip this many pictures.")
    @click.option("--every", default=1, help="Then take every Nth.")
    @functools.wraps(measure)
    def command(folder: Path, start: int, every: int) -> None:
        paths = sorted(folder.iterdir())[start::every]
        print(f"{len(paths)} pictures")
        measure([decode(path.read_bytes()).view(REFERENCE_PIXELS) for path in paths])

    return command


def marker_of(
    pixels: np.ndarray, preset: str = DEFAULT_PRESET, keep_reference: bool = True
) -> Marker:
    """The workers' own marker, for an array uploaded as an uncompressed TIFF."""
    Image.fromarray(pixels).save(file := io.BytesIO(), "TIFF")
    return Marker(decode(file.getvalue()), preset, keep_reference, SERIAL_SECRET, Delivery())


def identity(rng: np.random.Generator, preset: str = DEFAULT_PRESET) -> tuple[Proof, int | None]:
    """A new copy's proof, and its serial if the preset has one."""
    proof, serial = trial_proof(rng), int(rng.integers(2**SERIAL_BITS))
    return proof, serial if PRESETS[preset].carries_serial else None


class Registered:
    """One upload in a registry of its own, held in memory."""

    def __init__(self, upload: bytes, preset: str = DEFAULT_PRESET, profile: int = PROFILE) -> None:
        picture, self._preset, self._profile = decode(upload), preset, profile
        self._marker = Marker(picture, preset, True, SERIAL_SECRET, Delivery(), profile=profile)
        self.held = MemoryCatalogue()
        self.held.add_asset("asset", record_with_original(self._marker.record, picture))

    def mark(self, rng: np.random.Generator) -> np.ndarray:
        proof, serial = identity(rng, self._preset)
        proof = replace(proof, profile=self._profile)
        self.held.add_copy("asset", proof.copy_id.hex(), proof, serial)
        return decode_suspect(self._marker.mark(proof, serial).rendition.data, MAX_PIXELS)

    def look_up(self, view: np.ndarray, is_named: bool = False) -> Finding:
        suspect, held = Suspect(view, SERIAL_SECRET), self.held
        pointed = "asset" if is_named else None
        return look_up(suspect, held.index, held.records, held.proofs, pointed=pointed)


def lpips_from(lpips: Lpips, view: np.ndarray) -> Callable[[np.ndarray], float]:
    """Real LPIPS-VGG between this view and others, at 512 x 512."""
    features = lpips.features(grid.canvas_of(view, "cpu")[None])
    return lambda other: lpips.distance(features, grid.canvas_of(other, "cpu")[None])


def print_row(*cells: str | Iterable[str]) -> None:
    flat = [text for cell in cells for text in ([cell] if isinstance(cell, str) else cell)]
    print("| " + " | ".join(flat) + " |", flush=True)
