"""Unmarked pixels to compare a suspect with: a whole registered picture, or a window of one."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from watermark_engine.retrieval.features import grey_of
from watermark_engine.signal import grid
from watermark_engine.signal.geometry import TURNS, box_of, overlap, warp

# Clearness from which a pixel shows nothing but the ground.
CLEAR = 250
# A ground whose levels deviate by less than this is plain.
PLAIN_LEVELS = 8
# The ground under a picture's soft edges is taken from about so many pixels around.
GROUND_REACH = 3


@dataclass(frozen=True, eq=False)
class Scene:
    # RGB, on white.
    pixels: np.ndarray = field(repr=False)
    clearness: np.ndarray | None = field(default=None, repr=False)
    # Where the scene lies in the registered picture.
    box: np.ndarray = field(default_factory=lambda: TURNS[0])

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def is_window(self) -> bool:
        return not np.array_equal(self.box, TURNS[0])

    @cached_property
    def grey(self) -> np.ndarray:
        return grey_of(self.pixels)

    def window(self, polygon: np.ndarray, max_pixels: int) -> "Scene":
        """The box around these points of a whole picture, in no more than so many pixels."""
        size = np.array(self.size)
        low = np.rint(polygon.min(0) * size).clip(0, size - 1).astype(int)
        high = np.rint(polygon.max(0) * size).clip(low + 1, size).astype(int)

        def cut(plane: np.ndarray) -> np.ndarray:
            return grid.shrink(plane[low[1] : high[1], low[0] : high[0]], max_pixels)

        clearness = None if self.clearness is None else cut(self.clearness)
        return Scene(cut(self.pixels), clearness, box_of(low / size, high / size))

    def _behind(self, suspect: np.ndarray, placement: np.ndarray) -> np.ndarray:
        """What the grey suspect shows in each cell that is wholly clear."""
        if self.clearness is None:
            return np.empty(0)
        is_clear = grid.resize(self.clearness, grid.CELLS, grid.CELLS) >= CLEAR
        return warp(suspect, placement, grid.CELLS)[is_clear & (overlap(placement, grid.CELLS) > 0)]

    def has_backdrop(self, suspect: np.ndarray, placement: np.ndarray) -> bool:
        """Whether anything but a plain ground shows through the scene."""
        behind = self._behind(suspect, placement)
        return bool(behind.size and behind.std() > PLAIN_LEVELS)

    def grey_on_ground(self, suspect: np.ndarray, placement: np.ndarray) -> np.ndarray:
        """The scene laid on the one grey that is most usual behind it in the grey suspect."""
        if self.clearness is None:
            return self.grey
        behind = self._behind(suspect, placement)
        ground = float(np.median(behind)) if behind.size else 255
        return self.grey - self.clearness * np.float32(1 - ground / 255)

    def on_ground(self, aligned: np.ndarray) -> np.ndarray:
        """The scene at the size of an aligned RGB suspect, laid on what that shows behind it."""
        size = aligned.shape[1::-1]
        pixels = grid.resize(self.pixels, *size)
        if self.clearness is None:
            return pixels
        clearness = grid.resize(self.clearness, *size)
        is_clear = cv2.erode((clearness >= CLEAR).astype(np.uint8), np.ones((3, 3))) > 0
        # Where no clear pixel is near, the ground is the mean of them all, or else white.
        usual = aligned[is_clear].mean(0) if is_clear.any() else 255
        known = is_clear[..., None].astype(np.float32)
        sums = cv2.GaussianBlur(np.dstack([aligned * known, known]), (0, 0), GROUND_REACH)
        nearby = (sums[..., :3] + 1e-4 * usual) / (sums[..., 3:] + 1e-4)
        laid = pixels - clearness[..., None] * (1 - nearby / 255)
        return np.where(known, aligned, laid.round().clip(0, 255).astype(np.uint8))
