"""A registered picture: what is kept of it, decoded only as far as a lookup needs."""

import math
from contextlib import suppress
from functools import cached_property

import numpy as np

from watermark_engine.errors import Refusal
from watermark_engine.reading.scene import Scene
from watermark_engine.reading.suspect import COMPARED_PIXELS
from watermark_engine.records import AssetRecord
from watermark_engine.retrieval.descriptors import (
    REFERENCE_PIXELS,
    SKETCH_SIZE,
    Descriptors,
    decode_jpeg,
    sketch_of,
)
from watermark_engine.retrieval.features import Features
from watermark_engine.signal.geometry import shown_part, size_in, warp

# Sketches that differ by less than this many levels everywhere look the same.
SAME_LEVELS = 4
# The original is read only if it would give this many times the reference's pixels.
WORTH_DECODING = 1.5
# It is decoded to at least this share of the pixels that are wanted.
NEARLY = 0.95


class Candidate:
    """One picture, with every asset that was made from that same upload."""

    def __init__(self, record: AssetRecord, assets: list[str]) -> None:
        self.assets = assets
        self.descriptors = Descriptors.unpack(record.descriptors)
        self._record = record
        self._originals: dict[int, Scene | None] = {}
        original, (height, width) = record.original, self.descriptors.shape
        # The upload's width and height where they are known, and otherwise the reference's.
        self.size = (original.width, original.height) if original else (width, height)

    @property
    def has_reference(self) -> bool:
        return self._record.reference is not None

    @cached_property
    def scene(self) -> Scene:
        """The whole picture: its reference or, where none is kept, its sketch."""
        if self._record.reference is None:
            sketch = self.descriptors.sketch.astype(np.uint8)
            return Scene(np.dstack([sketch] * 3), self.descriptors.clearness)
        return Scene(decode_jpeg(self._record.reference), self.descriptors.clearness)

    @cached_property
    def all_features(self) -> Features:
        features, fine = self.descriptors.features, self.descriptors.fine_features
        return features.mixed_with(fine) if fine else features

    def whole(self, pixels: float) -> Scene:
        """The picture, to compare with a suspect that shows all of it in so many pixels."""
        return self.at(min(pixels, COMPARED_PIXELS))

    def window(
        self, suspect: np.ndarray, placement: np.ndarray, always: bool = False
    ) -> Scene | None:
        """The original's part that a suspect shows, if that is finer than the reference's."""
        shown = shown_part(placement)
        share = max(float(np.ptp(shown, axis=0).prod()), 1e-9)
        whole = self.at(min(size_in(suspect, placement).prod(), COMPARED_PIXELS / share), always)
        return None if whole is self.scene else whole.window(shown, COMPARED_PIXELS)

    def at(self, pixels: float, always: bool = False) -> Scene:
        """The whole picture in about so many pixels, or in as many as are kept."""
        pixels = min(max(pixels, self.scene.grey.size), self.size[0] * self.size[1])
        if pixels < WORTH_DECODING * self.scene.grey.size and not always:
            return self.scene
        # Sizes come in steps, so that near ones share a decoding and none rests on another.
        step = math.ceil(2 * math.log2(NEARLY * pixels / COMPARED_PIXELS))
        if step not in self._originals:
            self._originals[step] = self.original(round(COMPARED_PIXELS * 2 ** (step / 2)))
        return self._originals[step] or self.scene

    def original(self, max_pixels: int) -> Scene | None:
        # A file that cannot be read leaves the reference, and the answer says how fine that is.
        with suppress(Refusal):
            if self._record.original and (data := self._record.original.read()):
                return Scene(*self._record.original.decode(data, max_pixels))
        return None

    def recovers_transparency(self) -> bool:
        """Whether the original has transparency that older descriptors lack, which is then used."""
        if self.descriptors.is_first_version and self.scene.clearness is None:
            original = self.original(REFERENCE_PIXELS)
            if original and original.clearness is not None:
                self.scene = original
                return True
        return False

    def fills(self, sketch: np.ndarray, turn: np.ndarray) -> bool:
        """Whether a suspect with this sketch looks the same as the whole picture."""
        own = self.descriptors.sketch
        if self.scene.clearness is not None:
            own = sketch_of(self.scene.grey_on_ground(sketch, turn))
        difference = warp(sketch, turn, SKETCH_SIZE) - own
        return bool(np.ptp(difference) < SAME_LEVELS and abs(difference.mean()) < SAME_LEVELS)
