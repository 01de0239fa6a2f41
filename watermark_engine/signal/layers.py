"""Fine layers: further chips for a large picture, by which a small part of it is traced.

The rest of the mark is stretched over the picture, so a scrap of a large one holds little of it. A
layer's chips are a set number of the picture's own pixels wide, on a grid of the picture's shape.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from watermark_engine.signal import grid

# A picture has a layer of each pitch, in pixels, that its longer side holds so many times.
PITCHES, LEAST_CHIPS = (6, 24), 400
# The share of the PSNR budget that the layers take where the picture has texture to hide them.
SHARE = 0.2
# A flat place gets this share of a textured one's power. Half of the rest comes at this contrast,
# in levels.
FLAT_SHARE, HALF_CONTRAST = 0.2, 1.5
# A row of chips is padded to whole AES blocks, so that any row can be derived alone.
BLOCK_CHIPS = 128


@dataclass(frozen=True)
class Layer:
    pitch: int
    columns: int
    rows: int

    @property
    def padded_columns(self) -> int:
        return self.columns + -self.columns % BLOCK_CHIPS


@dataclass(frozen=True)
class LayerWeights:
    """A residual's weight on each chip in some of a layer's rows."""

    layer: Layer
    rows: range
    weights: np.ndarray


def layers_of(width: int, height: int) -> list[Layer]:
    return [
        Layer(pitch, -(-width // pitch), -(-height // pitch))
        for pitch in PITCHES
        if max(width, height) >= LEAST_CHIPS * pitch
    ]


def layer_mask(grey: np.ndarray, columns: int, rows: int) -> np.ndarray:
    """The amplitude, up to one, of each of the chips that cover these unmarked pixels."""
    grey = grid.resize(grey, 2 * columns, 2 * rows)
    detail = grey - cv2.blur(grey, (5, 5))
    power = cv2.blur(grid.resize(detail * detail, columns, rows), (3, 3)).clip(0)
    # The calmest neighbour decides, since an edge hides nothing in the sky beside it.
    power = cv2.erode(power, np.ones((5, 5), np.uint8))
    return np.sqrt(FLAT_SHARE + (1 - FLAT_SHARE) * power / (power + HALF_CONTRAST**2))
