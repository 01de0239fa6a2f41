"""From a guess at where a picture lies to an exact fit, and the check that it is really there."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from watermark_engine.reading import align, bending
from watermark_engine.reading.candidate import Candidate
from watermark_engine.reading.scene import Scene
from watermark_engine.retrieval.descriptors import SKETCH_SIZE
from watermark_engine.signal import grid
from watermark_engine.signal.geometry import (
    TURNS,
    area_of,
    distance,
    nearest_turn,
    overlap,
    shown_part,
)

# The likeness that makes a sighting. Lower admits unrelated pictures; higher loses altered ones.
LEAST_LIKENESS = 0.35
# An edge or a letter is much like another. So with no proof, the likeness that makes a picture sure
# is higher where less of it is shown.
SURE_SHARES, SURE_LIKENESSES = (0.01, 0.1, 0.4), (0.85, 0.7, LEAST_LIKENESS)
# Where only a part agrees, that part was picked for agreeing, so it must do far better.
LEAST_PART_LIKENESS = 0.6
# Lettering or a frame adds detail that lowers a likeness. So for a favoured guess this much is
# enough for the proof to be tested, though the picture is not recognised without one.
FAVOURED_LIKENESS = 0.25
# What a likeness loses for being taken at a second size, after failing at the first.
SECOND_TRY = 0.15
# Below this, a guess is too far off to be worth refining further.
HOPELESS = -0.05
# Below this, so is a first estimate of a flow.
PROMISING = 0.2
# In a scene with a side of fewer pixels, a flow would only follow the resampling.
LEAST_BENT_SIDE = 64
# A flow must raise the likeness by this much, or by this share of what it lacks.
BETTER, BETTER_SHARE = 0.05, 0.15
# Above this, too little is left unexplained for the suspect to be bent.
FLAWLESS = 0.985
# A placement that refinement moves by less than this was exact, and refinement only added noise.
EXACT = 3e-4
# One this near the exact frame must have a likeness this much higher to be preferred to it.
NEAR_FRAME, FRAME_ALLOWANCE = 0.004, 0.001
# A suspect that shows less of the picture than the first of these shares is compared with a window
# of the original. Under the second it is fitted again there, and under the third only there.
CROP, LARGE_CROP, SCRAP = 0.6, 0.2, 0.06


@dataclass(frozen=True)
class Placed:
    """A registered picture, found in the suspect."""

    candidate: Candidate
    scene: Scene
    # The scene's placement.
    fit: np.ndarray
    likeness: float
    # Set where the suspect shows only this part of the scene, and other things around it.
    part: np.ndarray | None = None
    flow: np.ndarray | None = None

    @cached_property
    def placement(self) -> np.ndarray:
        """The whole picture's."""
        return self.fit @ np.linalg.inv(self.scene.box)

    @cached_property
    def is_sure(self) -> bool:
        shown = area_of(shown_part(self.fit)) * np.linalg.det(self.scene.box)
        return bool(self.likeness >= np.interp(shown, SURE_SHARES, SURE_LIKENESSES))


def place(
    candidate: Candidate, suspect: np.ndarray, guess: np.ndarray, rough: bool, favoured: bool
) -> Placed | None:
    """The guess made exact, or None if the grey suspect does not show the picture there.

    A `favoured` guess is the best that there is. It gets a flow even if nothing else fits.
    """
    scene = candidate.scene
    if not candidate.has_reference:
        sketch = scene.grey_on_ground(suspect, guess)
        likeness = align.Likeness(sketch, suspect, guess, SKETCH_SIZE)
        # Unless the guess is rough, many features agree on it, which rules chance out.
        score = likeness.score(chance=align.CHANCE if rough else 0)
        return Placed(candidate, scene, guess, score) if score >= LEAST_LIKENESS else None
    if area_of(shown_part(guess)) < SCRAP and (window := candidate.window(suspect, guess)):
        return place_scene(candidate, window, suspect, guess @ window.box, True, favoured)
    placed = place_scene(candidate, scene, suspect, guess, rough, favoured)
    if placed is None or (extent := _extent(placed.fit)) >= CROP:
        return placed
    # A small crop has so little of the mark that even the reference's own JPEG noise counts.
    window = candidate.window(suspect, placed.fit, always=extent < LARGE_CROP and placed.is_sure)
    if window is None:
        return placed
    fit, is_bent = placed.fit @ window.box, placed.flow is not None
    if placed.part is None and not is_bent and extent > LARGE_CROP:
        return replace(placed, scene=window, fit=fit)
    return place_scene(candidate, window, suspect, fit, False, is_bent) or placed


def _extent(placement: np.ndarray) -> float:
    """The share of the picture that the box around what is shown takes up."""
    return float(np.ptp(shown_part(placement), axis=0).prod())


def place_scene(
    candidate: Candidate,
    scene: Scene,
    suspect: np.ndarray,
    guess: np.ndarray,
    rough: bool,
    favoured: bool,
) -> Placed | None:
    full = scene.grey_on_ground(suspect, guess)
    grey, fit = grid.resize(full, align.FINE, align.FINE), guess
    if rough and overlap(guess, align.COARSE).mean() > 0.2:
        fit = align.refine(grey, suspect, fit, align.COARSE)
    fit = align.refine(grey, suspect, fit, align.MIDDLE)
    likeness = align.Likeness(grey, suspect, fit, align.MIDDLE)
    score, part = likeness.score(), likeness.shared_part()
    is_flawless = likeness.score(chance=0) > FLAWLESS
    if part is not None and likeness.score(part) < LEAST_PART_LIKENESS:
        part = None
    if part is None and score < LEAST_LIKENESS:
        # Noise hides fine detail before coarse, and a small crop has only fine detail.
        size = align.COARSE if overlap(fit, align.COARSE).mean() > 0.5 else align.FINE
        if size == align.FINE and score > HOPELESS:
            fit = align.refine(grey, suspect, fit, size)
        score = max(score, align.Likeness(grey, suspect, fit, size).score() - SECOND_TRY)
    if part is None and score < (FAVOURED_LIKENESS if favoured else LEAST_LIKENESS):
        return _bent(Placed(candidate, scene, fit, score), full, suspect) if favoured else None
    fit = align.refine(grey, suspect, fit, align.FINE, part)
    fit = _or_frame(grey, suspect, guess if distance(guess, fit) < EXACT else fit)
    flat = Placed(candidate, scene, fit, score, part)
    is_plain = is_flawless or not (favoured or score >= LEAST_LIKENESS)
    if is_plain or not bending.seems_bent(grey, suspect, fit):
        return flat
    return _bent(flat, full, suspect) or flat


def _or_frame(grey: np.ndarray, suspect: np.ndarray, fit: np.ndarray) -> np.ndarray:
    """The exact frame, if the fit is near it and no better. Most suspects were never cropped."""
    turn = TURNS[nearest_turn(fit)]
    apart = distance(turn, fit)
    if EXACT < apart < NEAR_FRAME:
        fitted, framed = (align.Likeness(grey, suspect, p, align.FINE).score() for p in (fit, turn))
        return turn if framed > fitted - FRAME_ALLOWANCE else fit
    return turn if apart <= EXACT else fit


def _bent(flat: Placed, grey: np.ndarray, suspect: np.ndarray) -> Placed | None:
    """The same, fitted by way of a flow, if that explains the suspect far better."""
    if min(grey.shape) < LEAST_BENT_SIDE:
        return None
    flow = bending.estimate(grey, suspect, flat.fit)
    if align.Likeness(grey, suspect, flat.fit, align.MIDDLE, flow).score() < PROMISING:
        return None
    flow = bending.refine(grey, suspect, flat.fit, flow)
    likeness = align.Likeness(grey, suspect, flat.fit, align.MIDDLE, flow)
    if likeness.score() < FAVOURED_LIKENESS:
        return None
    bent = replace(flat, likeness=likeness.score(), part=likeness.shared_part(), flow=flow)
    # A flow also mends a homography that was merely poor, as for a crop tried as the whole frame.
    straight = align.refine(grey, suspect, bending.straightened(flat.fit, flow), align.FINE)
    before, mended, after = (
        align.Likeness(grey, suspect, fit, align.FINE, by).score(chance=0)
        for fit, by in ((flat.fit, None), (straight, None), (flat.fit, flow))
    )
    if not _is_far_better(after, before):
        return None
    return bent if _is_far_better(after, mended) else replace(bent, fit=straight, flow=None)


def _is_far_better(likeness: float, other: float) -> bool:
    return likeness - other >= min(BETTER, BETTER_SHARE * (1 - other))
