"""A suspect laid over the picture that it was found to show, for a person to look at."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from watermark_engine.signal.geometry import CORNERS, carry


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
    size = np.array(registered.shape[1::-1])
    homography = cv2.getPerspectiveTransform(np.float32(corners), np.float32(CORNERS * size))
    shown = carry(homography, CORNERS).clip(0, size).astype(int)
    (left, top), (right, bottom) = shown.min(0), shown.max(0)
    homography = np.array([[1, 0, -left], [0, 1, -top], [0, 0, 1]]) @ homography
    matrix = homography @ np.diag([1 / suspect.shape[1], 1 / suspect.shape[0], 1])
    opaque = cv2.cvtColor(suspect, cv2.COLOR_RGB2RGBA)
    aligned = cv2.warpPerspective(opaque, matrix, (int(right - left), int(bottom - top)))
    return Overlay(registered[top:bottom, left:right], aligned, homography)
