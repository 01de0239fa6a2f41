"""Searching all of one picture for a scrap, by correlation at every place and size.

It needs no features, so it finds a piece of sky or of a blurred background. It is too slow for any
picture but one that the asker names.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from watermark_engine.reading.candidate import Candidate
from watermark_engine.signal import grid
from watermark_engine.signal.geometry import TURNS, box_of

# The suspect is shrunk to about this many pixels: more where it is tried at the picture's own
# scale, since camera grain may then be all that there is to go by.
TEMPLATE_PIXELS, UNSCALED_TEMPLATE_PIXELS = 48**2, 128**2
# Sizes are tried this far apart, from a suspect that was enlarged so many times.
SIZE_STEP, MOST_ENLARGED = 1.06, 1.6
# No more of the picture's pixels than this are searched.
MOST_PIXELS = 24_000_000
# The best few peaks are checked. The bound on uploaded copies in docs/method.md counts them.
UNSCALED_GUESSES, GUESSES = 2, 6
# Detail is divided by its local contrast, in levels, or by this where that is less.
FAINT = 0.3
UPRIGHT, MIRRORED = TURNS[0], TURNS[4]

Peak = tuple[float, np.ndarray]


def _evened(grey: np.ndarray) -> np.ndarray:
    detail = cv2.GaussianBlur(grey, (3, 3), 0.7) - cv2.blur(grey, (7, 7))
    return detail / np.sqrt(cv2.blur(detail * detail, (15, 15)).clip(0) + FAINT**2)


def _peaks(picture: np.ndarray, suspect: np.ndarray, share: np.ndarray, pixels: int) -> list[Peak]:
    """The best place, as it is and mirrored, for a suspect that spans this share of each side."""
    template = _evened(grid.shrink(suspect, pixels))
    size = np.rint(template.shape[::-1] / share).astype(int)
    if (size < template.shape[::-1]).any():
        return []
    searched, peaks = _evened(grid.resize(picture, *size.tolist())), []
    for turn, sought in ((UPRIGHT, template), (MIRRORED, template[:, ::-1].copy())):
        _, height, _, corner = cv2.minMaxLoc(cv2.matchTemplate(searched, sought, cv2.TM_CCORR))
        box = box_of(corner / size, np.add(corner, template.shape[::-1]) / size)
        peaks.append((height, turn @ np.linalg.inv(box)))
    return peaks


def _best(peaks: list[Peak], count: int) -> Iterator[np.ndarray]:
    return (placement for _, placement in sorted(peaks, key=lambda peak: -peak[0])[:count])


def sweep(candidate: Candidate, suspect: np.ndarray) -> Iterator[np.ndarray]:
    """Guesses at the picture's placement in a grey suspect, made as they are asked for."""
    picture = candidate.at(MOST_PIXELS).grey
    share = np.array(suspect.shape[::-1]) / candidate.size
    if suspect.size > TEMPLATE_PIXELS:
        yield from _best(
            _peaks(picture, suspect, share, UNSCALED_TEMPLATE_PIXELS), UNSCALED_GUESSES
        )
    peaks, share = [], share / MOST_ENLARGED
    while share.max() <= 1:
        # Halving first keeps each resize short.
        while picture.size * share.prod() > 9 * TEMPLATE_PIXELS:
            picture = grid.shrink(picture, picture.size // 4)
        if picture.size * share.prod() * 4 > TEMPLATE_PIXELS:
            peaks += _peaks(picture, suspect, share, TEMPLATE_PIXELS)
        share = share * SIZE_STEP
    yield from _best(peaks, GUESSES)
