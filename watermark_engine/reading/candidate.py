"""A registered picture, and the check that a suspect really shows it at some placement."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from watermark_engine.reading import align
from watermark_engine.records import AssetRecord
from watermark_engine.retrieval.descriptors import SKETCH_SIZE, Descriptors, decode_jpeg
from watermark_engine.retrieval.features import grey_of
from watermark_engine.signal import grid
from watermark_engine.signal.geometry import distance, overlap, warp

# The likeness that makes a sighting. Lower admits unrelated pictures; higher loses altered ones.
LEAST_LIKENESS = 0.35
# An edge or a letter is much like another. So with no proof, the likeness that makes a picture sure
# runs from 0.7 where a tenth of it is shown down to the least where four tenths are.
SURE_SHARES, SURE_LIKENESSES = (0.1, 0.4), (0.7, LEAST_LIKENESS)
# Where only a part agrees, that part was picked for agreeing, so it must do far better.
LEAST_PART_LIKENESS = 0.6
# What a likeness loses for being taken at a second size, after failing at the first.
SECOND_TRY = 0.15
# Below this, a guess is too far off to be worth refining further.
HOPELESS = -0.05
# A placement that refinement moves by less than this was exact, and refinement only added noise.
EXACT = 3e-4
# Sketches that differ by less than this many levels everywhere look the same.
SAME_LEVELS = 4


@dataclass(frozen=True)
class Placed:
    """A registered picture, found in the suspect."""

    candidate: "Candidate"
    placement: np.ndarray
    likeness: float
    # Set where the suspect shows only this part of the picture, and other things around it.
    part: np.ndarray | None = None

    @cached_property
    def is_sure(self) -> bool:
        shown = overlap(self.placement, 32).mean()
        return bool(self.likeness >= np.interp(shown, SURE_SHARES, SURE_LIKENESSES))


class Candidate:
    """One picture, with every asset that was made from that same upload."""

    def __init__(self, record: AssetRecord, assets: list[str]) -> None:
        self.assets = assets
        self.descriptors = Descriptors.unpack(record.descriptors)
        self._encoded = record.reference

    @cached_property
    def reference(self) -> np.ndarray | None:
        return decode_jpeg(self._encoded) if self._encoded else None

    @cached_property
    def _grey(self) -> np.ndarray | None:
        if self.reference is None:
            return None
        return grid.resize(grey_of(self.reference), align.FINE, align.FINE)

    def place(self, suspect: np.ndarray, guess: np.ndarray, rough: bool) -> Placed | None:
        """The guess made exact, or None if the grey suspect does not show this picture there."""
        if self._grey is None:
            likeness = align.Likeness(self.descriptors.sketch, suspect, guess, SKETCH_SIZE)
            # Unless the guess is rough, many features agree on it, which rules chance out.
            score = likeness.score(chance=align.CHANCE if rough else 0)
            return Placed(self, guess, score) if score >= LEAST_LIKENESS else None
        placement = guess
        if rough and overlap(guess, align.COARSE).mean() > 0.2:
            placement = align.refine(self._grey, suspect, placement, align.COARSE)
        placement = align.refine(self._grey, suspect, placement, align.MIDDLE)
        likeness = align.Likeness(self._grey, suspect, placement, align.MIDDLE)
        score, part = likeness.score(), likeness.shared_part()
        if part is not None and likeness.score(part) < LEAST_PART_LIKENESS:
            part = None
        if part is None and score < LEAST_LIKENESS:
            # Noise hides fine detail before coarse, and a small crop has only fine detail.
            size = align.COARSE if overlap(placement, align.COARSE).mean() > 0.5 else align.FINE
            if size == align.FINE and score > HOPELESS:
                placement = align.refine(self._grey, suspect, placement, size)
            score = align.Likeness(self._grey, suspect, placement, size).score() - SECOND_TRY
            if score < LEAST_LIKENESS:
                return None
        placement = align.refine(self._grey, suspect, placement, align.FINE, part)
        return Placed(self, guess if distance(guess, placement) < EXACT else placement, score, part)

    def fills(self, sketch: np.ndarray, turn: np.ndarray) -> bool:
        """Whether a suspect with this sketch looks the same as the whole picture."""
        difference = warp(sketch, turn, SKETCH_SIZE) - self.descriptors.sketch
        return bool(np.ptp(difference) < SAME_LEVELS and abs(difference.mean()) < SAME_LEVELS)
