"""Finding and describing blobs, after Lowe's SIFT.

OpenCV's SIFT doubles the picture, builds its pyramid once to detect and again to describe, and
finds the direction of every blob that is then thrown away. This does none of the three. It also
keeps stored descriptors from depending on a library's release.
"""

import math
from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np

# The blur, in pixels, that a picture is taken to have, and that the first level is given.
OWN_BLUR, FIRST_BLUR = 0.5, 0.9
LEVELS_PER_OCTAVE = 3
# A level is halved once it is blurred by this many of its own pixels.
HALVING_BLUR = 3.1
LEAST_SIDE = 12
# In levels of grey, and as the ratio of the two curvatures: fainter or longer blobs do not repeat.
LEAST_RESPONSE = 2.0
MOST_ELONGATION = 20
# A blob's direction comes from so many samples a side, so many of its scales apart.
DIRECTION_SAMPLES, DIRECTION_STEP = 11, 0.75
DIRECTION_BINS = 36
# Every direction that is nearly as strong as the strongest gives a feature.
RIVAL_DIRECTION = 0.8
# A descriptor is 4 x 4 cells, each so many scales wide, of 8 directions.
CELLS, CELL_SCALES, SLOPES = 4, 3.5, 8
SAMPLES, SAMPLE_STEP = 16, 1.0

BLOB = np.dtype([("place", "c8"), ("scale", "f4"), ("response", "f4"), ("level", "i4")])


class ScaleSpace:
    """A grey picture at rising blurs. Places are x + iy, and scales are blurs, in its pixels."""

    def __init__(self, grey: np.ndarray) -> None:
        # Each level that blobs were sought in, with the size of its pixels.
        self._levels: list[tuple[np.ndarray, int]] = []
        found = [np.empty(0, BLOB)]
        for stack, blur, pixel in _octaves(grey):
            blobs = _blobs(np.diff(stack, axis=0), blur)
            blobs["place"] *= pixel
            blobs["scale"] *= pixel
            blobs["level"] += len(self._levels)
            self._levels += [(level, pixel) for level in stack[1 : 1 + LEVELS_PER_OCTAVE]]
            found.append(blobs)
        self.blobs = np.concatenate(found)

    def directed(self, blobs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The blobs in order, each once for every direction it has, and those as unit numbers."""
        across, down = self._slopes(blobs, DIRECTION_STEP, DIRECTION_SAMPLES)
        strength, angle = cv2.cartToPolar(across, down)
        bins = np.rint(angle * (DIRECTION_BINS / math.tau)).astype(np.int32) % DIRECTION_BINS
        bins += DIRECTION_BINS * np.arange(len(blobs), dtype=np.int32)[:, None]
        strength *= np.exp(-(abs(_lattice(DIRECTION_SAMPLES) * DIRECTION_STEP / 1.5) ** 2) / 2)
        votes = np.bincount(bins.ravel(), strength.ravel(), len(blobs) * DIRECTION_BINS)
        votes = votes.reshape(-1, DIRECTION_BINS) @ _circular_smoothing()
        before, after = np.roll(votes, 1, 1), np.roll(votes, -1, 1)
        least = RIVAL_DIRECTION * votes.max(1, keepdims=True)
        peaks = np.nonzero((votes > before) & (votes > after) & (votes >= least))
        turns = (peaks[1] + _summit(before[peaks], votes[peaks], after[peaks])) / DIRECTION_BINS
        return blobs[peaks[0]], np.exp(1j * math.tau * turns).astype(np.complex64)

    def describe(self, blobs: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """How much slope each blob has, by row and column of cells and then by direction."""
        across, down = self._slopes(blobs, SAMPLE_STEP * directions, SAMPLES)
        # A slope counts for a direction until it is a whole step away from it.
        floor = cv2.magnitude(across, down) * math.cos(math.tau / SLOPES)
        described = np.empty((len(blobs), CELLS**2, SLOPES), np.float32)
        for slope in range(SLOPES):
            angle = math.tau * slope / SLOPES
            along = cv2.addWeighted(across, math.cos(angle), down, math.sin(angle), 0)
            described[..., slope] = (cv2.max(along, floor) - floor) @ _cell_weights()
        return described.reshape(len(blobs), -1)

    def _slopes(
        self, blobs: np.ndarray, step: np.ndarray | float, samples: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Slopes across and down a square lattice around each blob, whose step is in scales."""
        steps = (blobs["scale"] * step).astype(np.complex64)
        patches = np.empty((len(blobs), samples + 2, samples + 2), np.float32)
        for number in np.unique(blobs["level"]):
            level, pixel = self._levels[number]
            own = blobs["level"] == number
            points = steps[own, None] / pixel * _lattice(samples + 2)
            points += blobs["place"][own, None] / pixel
            pairs = points.view(np.float32).reshape(*points.shape, 2)
            sampled = cv2.remap(level, pairs, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
            patches[own] = sampled.reshape(-1, samples + 2, samples + 2)
        across = patches[:, 1:-1, 2:] - patches[:, 1:-1, :-2]
        down = patches[:, 2:, 1:-1] - patches[:, :-2, 1:-1]
        return across.reshape(len(blobs), -1), down.reshape(len(blobs), -1)


def _octaves(grey: np.ndarray) -> Iterator[tuple[np.ndarray, float, int]]:
    """Each octave's levels, the first one's blur in its own pixels, and the size of those."""
    blur, pixel = FIRST_BLUR, 1
    ready = _blurred(grey, OWN_BLUR, blur)[None]
    while min(ready[0].shape) >= LEAST_SIDE:
        blurs = blur * 2 ** (np.arange(LEVELS_PER_OCTAVE + 3) / LEVELS_PER_OCTAVE)
        stack = np.empty((len(blurs), *ready[0].shape), np.float32)
        stack[: len(ready)] = ready
        for n in range(len(ready), len(blurs)):
            stack[n] = _blurred(stack[n - 1], blurs[n - 1], blurs[n])
        yield stack, blur, pixel
        ready, blur = stack[LEVELS_PER_OCTAVE:], 2 * blur
        if blur > HALVING_BLUR:
            ready, blur, pixel = ready[:, ::2, ::2], blur / 2, 2 * pixel


def _blurred(plane: np.ndarray, blur: float, wanted: float) -> np.ndarray:
    more = math.sqrt(wanted**2 - blur**2)
    size = 2 * math.ceil(3 * more) + 1
    return cv2.GaussianBlur(plane, (size, size), more)


def _blobs(differences: np.ndarray, blur: float) -> np.ndarray:
    """The peaks, in place and scale, of one octave's differences between levels."""
    _, height, width = differences.shape
    strength = np.abs(differences).reshape(-1, width)
    nearby = cv2.dilate(strength, np.ones((3, 3), np.uint8))
    inner = slice(height, -height)
    highest = np.maximum(nearby[inner], nearby[: -2 * height])
    np.maximum(highest, nearby[2 * height :], out=highest)
    spots = np.flatnonzero((strength[inner] == highest) & (highest > LEAST_RESPONSE))
    level, y, x = np.unravel_index(spots, (LEVELS_PER_OCTAVE, height, width))
    clear = (np.minimum(x, width - 1 - x) > 1) & (np.minimum(y, height - 1 - y) > 1)
    spots = spots[clear] + height * width

    def at(down: int = 0, across: int = 0, levels: int = 0) -> np.ndarray:
        return differences.ravel()[spots + (levels * height + down) * width + across]

    peak = at()
    dx, dy = (at(0, 1) - at(0, -1)) / 2, (at(1, 0) - at(-1, 0)) / 2
    xx, yy = at(0, 1) + at(0, -1) - 2 * peak, at(1, 0) + at(-1, 0) - 2 * peak
    xy = (at(1, 1) + at(-1, -1) - at(1, -1) - at(-1, 1)) / 4
    determinant = xx * yy - xy**2
    is_round = MOST_ELONGATION * (xx + yy) ** 2 < (MOST_ELONGATION + 1) ** 2 * determinant
    shift = (xy * dy - yy * dx + 1j * (xy * dx - xx * dy)) / np.where(is_round, determinant, 1)
    between = _summit(at(levels=-1), peak, at(levels=1))

    blobs = np.empty(len(spots), BLOB)
    blobs["place"] = x[clear] + 1j * y[clear] + shift
    blobs["scale"] = blur * 2 ** ((level[clear] + 1 + between) / LEVELS_PER_OCTAVE)
    blobs["response"], blobs["level"] = abs(peak), level[clear]
    return blobs[is_round & (abs(shift) < 1.5)]


def _summit(before: np.ndarray, peak: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Where the parabola through three values turns, in steps from the middle one."""
    bend = 2 * peak - before - after
    return (after - before) / np.where(bend == 0, 1, 2 * bend)


@cache
def _lattice(samples: int) -> np.ndarray:
    """A square of points one apart, about zero, row by row."""
    axis = np.arange(samples) - (samples - 1) / 2
    return (axis + 1j * axis[:, None]).ravel().astype(np.complex64)


@cache
def _circular_smoothing() -> np.ndarray:
    bins = np.arange(DIRECTION_BINS)
    apart = (bins[:, None] - bins + DIRECTION_BINS // 2) % DIRECTION_BINS - DIRECTION_BINS // 2
    return np.exp(-((apart / 1.3) ** 2) / 2)


@cache
def _cell_weights() -> np.ndarray:
    """How much each sample counts for each cell."""
    samples = _lattice(SAMPLES)[:, None] * SAMPLE_STEP / CELL_SCALES
    apart = samples - _lattice(CELLS)
    share = (1 - abs(apart.real)).clip(0) * (1 - abs(apart.imag)).clip(0)
    return (share * np.exp(-(abs(samples) ** 2) / 8)).astype(np.float32)
