"""SIFT's keypoints (blobs) and descriptors, at the picture's own size and from one pyramid.

Stored codes depend on every step here. `python -m benchmarks.keypoints` compares it with OpenCV's.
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
# Blobs are not found again if fainter than this, or if their two curvatures differ by this factor.
LEAST_RESPONSE, MOST_ELONGATION = 2.0, 20
# A blob's orientation is the peak of a histogram of gradients, sampled on a square around it with
# this step, in scales.
ANGLE_SAMPLES, ANGLE_STEP, ANGLE_BINS = 11, 0.75, 36
# Every orientation that is nearly as strong as the strongest gives a feature.
RIVAL_ANGLE = 0.8
# A descriptor is 4 x 4 cells, each so many scales wide, of 8 orientations.
CELLS, CELL_SCALES, ORIENTATIONS = 4, 3.5, 8
SAMPLES, SAMPLE_STEP = 16, 1.0

Pair = tuple[np.ndarray, np.ndarray]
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

    def oriented(self, blobs: np.ndarray) -> Pair:
        """The blobs, each repeated for every orientation it has, and those as complex units."""
        across, down = self._gradients(blobs, ANGLE_STEP, ANGLE_SAMPLES)
        strength, angle = cv2.cartToPolar(across, down)
        bins = np.rint(angle * (ANGLE_BINS / math.tau)).astype(np.int32) % ANGLE_BINS
        bins += ANGLE_BINS * np.arange(len(blobs), dtype=np.int32)[:, None]
        strength *= np.exp(-(abs(_lattice(ANGLE_SAMPLES) * ANGLE_STEP / 1.5) ** 2) / 2)
        votes = np.bincount(bins.ravel(), strength.ravel(), len(blobs) * ANGLE_BINS)
        votes = votes.reshape(-1, ANGLE_BINS) @ _circular_smoothing()
        before, after = np.roll(votes, 1, 1), np.roll(votes, -1, 1)
        least = RIVAL_ANGLE * votes.max(1, keepdims=True)
        peaks = np.nonzero((votes > before) & (votes > after) & (votes >= least))
        turns = (peaks[1] + _summit(before[peaks], votes[peaks], after[peaks])) / ANGLE_BINS
        return blobs[peaks[0]], np.exp(1j * math.tau * turns).astype(np.complex64)

    def describe(self, blobs: np.ndarray, orientations: np.ndarray) -> np.ndarray:
        """Each blob's histogram of gradients, by row and column of cells, then by orientation."""
        across, down = self._gradients(blobs, SAMPLE_STEP * orientations, SAMPLES)
        # A gradient counts for an orientation until it points at the next one.
        floor = cv2.magnitude(across, down) * math.cos(math.tau / ORIENTATIONS)
        described = np.empty((len(blobs), CELLS**2, ORIENTATIONS), np.float32)
        for number in range(ORIENTATIONS):
            angle = math.tau * number / ORIENTATIONS
            along = cv2.addWeighted(across, math.cos(angle), down, math.sin(angle), 0)
            described[..., number] = (cv2.max(along, floor) - floor) @ _cell_weights()
        return described.reshape(len(blobs), -1)

    def _gradients(self, blobs: np.ndarray, step: np.ndarray | float, samples: int) -> Pair:
        """Gradients across and down a square lattice around each blob, whose step is in scales."""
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
    """The extrema, in place and scale, of one octave's differences of Gaussians."""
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

    # The Hessian tells blobs from edges, and one Newton step places each between pixels.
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
    bins = np.arange(ANGLE_BINS)
    apart = (bins[:, None] - bins + ANGLE_BINS // 2) % ANGLE_BINS - ANGLE_BINS // 2
    return np.exp(-((apart / 1.3) ** 2) / 2)


@cache
def _cell_weights() -> np.ndarray:
    """How much each sample counts for each cell."""
    samples = _lattice(SAMPLES)[:, None] * SAMPLE_STEP / CELL_SCALES
    apart = samples - _lattice(CELLS)
    share = (1 - abs(apart.real)).clip(0) * (1 - abs(apart.imag)).clip(0)
    return (share * np.exp(-(abs(samples) ** 2) / 8)).astype(np.float32)
