"""Local features: keypoints with binary codes, in units that give a picture an area of one."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from watermark_engine.retrieval.keypoints import ScaleSpace
from watermark_engine.signal import grid

CODE_BYTES = 32
# A code has a bit for each of a descriptor's 128 entries and each of these ranks, which is set if
# the entry ranks higher.
CODE_RANKS = (70, 104)
# The index keeps these bytes of a code: those of the outer cells, where one word's codes differ.
SIGNATURE_BYTES = [0, 1, 3, 7, 8, 12, 14, 15]
# Contrast is evened out over this many pixels, so that skies and shadows yield features too.
EVENING_PIXELS = 20
# Contrast in levels below which evening stops amplifying: weaker detail is mostly noise and mark.
CONTRAST_FLOOR = 3.0
# Features are ranked within this many tiles a side, so that any crop holds some of the first.
TILES = 8


@dataclass(frozen=True)
class Features:
    # Both are complex. A place is x + iy, and a frame's modulus and angle are size and orientation.
    places: np.ndarray
    frames: np.ndarray
    codes: np.ndarray

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, chosen: slice | np.ndarray) -> "Features":
        return Features(self.places[chosen], self.frames[chosen], self.codes[chosen])

    @property
    def signatures(self) -> np.ndarray:
        return np.ascontiguousarray(self.codes[:, SIGNATURE_BYTES])

    def mixed_with(self, other: "Features") -> "Features":
        """The features of both, taken in turn, so that the most useful still come first."""
        order = np.argsort(np.r_[: len(self), : len(other)], kind="stable")
        parts = zip(vars(self).values(), vars(other).values(), strict=True)
        return Features(*(np.concatenate(part)[order] for part in parts))

    def negated(self) -> "Features":
        """The features of the picture's negative, without detecting them again."""
        # Every gradient turns half round, and each feature with it, which reverses its cells.
        cells = self.codes.reshape(-1, len(CODE_RANKS), 16)[..., ::-1]
        return Features(self.places, -self.frames, cells.reshape(-1, CODE_BYTES))

    def mirrored(self) -> "Features":
        """The features of the picture flipped about its top edge, without detecting them again."""
        bits = np.unpackbits(self.codes, axis=1).reshape(-1, len(CODE_RANKS), 4, 4, 8)
        # A flip reverses the rows of cells, and negates each of the eight orientations.
        flipped = bits[:, :, ::-1][..., -np.arange(8)].reshape(-1, CODE_BYTES * 8)
        return Features(self.places.conj(), self.frames.conj(), np.packbits(flipped, axis=1))


def extent(shape: tuple[int, ...]) -> complex:
    """The bottom right corner of a picture of this height and width."""
    return complex(shape[1], shape[0]) / math.sqrt(shape[0] * shape[1])


def even_contrast(grey: np.ndarray) -> np.ndarray:
    height, width = grey.shape

    def local_mean(values: np.ndarray) -> np.ndarray:
        small = grid.resize(values, max(1, width // 8), max(1, height // 8))
        return cv2.resize(cv2.GaussianBlur(small, (0, 0), EVENING_PIXELS / 8), (width, height))

    detail = grey - local_mean(grey)
    floor = min(CONTRAST_FLOOR, 0.2 * float(detail.std()) + 0.5)
    evened = detail / np.sqrt(local_mean(detail * detail) + floor**2)
    return 127 * np.tanh(evened / 3)


def _spread_out(blobs: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Each tile's best blob, then each tile's second best, and so on."""
    places = blobs["place"]
    tile = (places.imag * TILES // shape[0]) * TILES + places.real * TILES // shape[1]
    # Larger features outlast blur and shrinking, so they rank higher.
    by_tile = np.lexsort((-blobs["response"] * np.sqrt(blobs["scale"]), tile))
    rank_in_tile = np.arange(len(blobs)) - np.searchsorted(tile[by_tile], tile[by_tile])
    return blobs[by_tile[np.argsort(rank_in_tile, kind="stable")]]


def detect(grey: np.ndarray, max_pixels: int, count: int) -> Features:
    """Up to `count` features of a float grey picture, the most useful first."""
    longest = grid.LONGEST_SIDE**2 * min(grey.shape) // max(grey.shape)
    small = even_contrast(grid.shrink(grey, min(max_pixels, longest)))
    space = ScaleSpace(small)
    if not len(space.blobs):
        nothing = np.empty(0, np.complex64)
        return Features(nothing, nothing, np.empty((0, CODE_BYTES), np.uint8))
    best = _spread_out(space.blobs, small.shape)[:count]
    blobs, orientations = (found[:count] for found in space.oriented(best))
    height, width = small.shape
    corner, centres = extent(grey.shape), blobs["place"] + (0.5 + 0.5j)
    places = centres.real * corner.real / width + 1j * centres.imag * corner.imag / height
    frames = 2 * blobs["scale"] * orientations / math.sqrt(small.size)
    return Features(places, frames, binary_codes(space.describe(blobs, orientations)))


def binary_codes(descriptors: np.ndarray) -> np.ndarray:
    thresholds = np.sort(descriptors, axis=1)[:, CODE_RANKS, None]
    return np.packbits(descriptors[:, None] > thresholds).reshape(-1, CODE_BYTES)


def grey_of(view: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(view, cv2.COLOR_RGB2GRAY).astype(np.float32)
