"""A suspect laid over the picture that it was found to show, for a person to look at."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from watermark_engine.reading import align, bending
from watermark_engine.reading.scene import Scene
from watermark_engine.retrieval.features import grey_of
from watermark_engine.signal import grid
from watermark_engine.signal.geometry import (
    CORNERS,
    overlap,
    shown_part,
    warp,
)


@dataclass(frozen=True)
class Overlay:
    # Both are upright, of one size, and at the finer of the resolutions that both pictures have.
    # The suspect is RGBA, and clear where it does not show the picture.
    registered: np.ndarray
    suspect: np.ndarray
    # From shares of the suspect's width and height to pixels of these two.
    homography: np.ndarray


def overlay(
    registered: np.ndarray,
    suspect: np.ndarray,
    corners: Sequence[Sequence[float]],
    differences: Collection[str],
) -> Overlay:
    """The part of an RGB picture that an RGB suspect shows. The rest is from their sighting."""
    placement = cv2.getPerspectiveTransform(CORNERS.astype("f4"), np.array(corners, "f4"))
    scene = Scene(registered).window(shown_part(placement), registered.size)
    scale = min(1, grid.LONGEST_SIDE / max(scene.size))
    width, height = np.ceil(np.array(scene.size) * scale).astype(int).tolist()
    window, fit, flow = grid.resize(scene.pixels, width, height), placement @ scene.box, None

    known, found = grey_of(window), grey_of(255 - suspect if "negative" in differences else suspect)
    # Corners that lie far outside the suspect fix a scrap's perspective only roughly.
    fit = align.refine(known, found, fit, align.FINE)
    if "warped" in differences:
        flow = bending.refine(known, found, fit, bending.estimate(known, found, fit))
    alpha = cv2.resize(255 * overlap(fit, grid.CANVAS, flow).astype(np.uint8), (width, height))
    aligned = np.dstack([warp(suspect, fit, (width, height), flow), alpha])
    return Overlay(window, aligned, np.diag([width, height, 1]) @ np.linalg.inv(fit))
