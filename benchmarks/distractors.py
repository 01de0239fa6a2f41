"""As many different pictures as a large registry holds, made from a few hundred.

Each is a crop of one source, or a mosaic of four crops, at its own scale, turn, stretch, smooth
warp and tone curve. Its number is its seed, so it can be drawn again when a lookup asks for it.
"""

import math
from pathlib import Path

import cv2
import numpy as np

from watermark_engine.imaging.decoding import decode_suspect

SOURCE_PIXELS = 2000**2
SHAPES = ((418, 626), (442, 590), (512, 512), (626, 418))
MOSAICS = 0.3
# A crop's shorter side, in its source's pixels, is at least this many times what it is drawn at.
LEAST_ZOOM = 0.5
# How far a warp bends a crop, as a share of its side.
BEND = 0.04


class Distractors:
    def __init__(self, folder: Path) -> None:
        self._pyramids = []
        for path in sorted(folder.iterdir()):
            view = decode_suspect(path.read_bytes(), SOURCE_PIXELS)
            levels = [cv2.cvtColor(view, cv2.COLOR_RGB2GRAY)]
            while min(levels[-1].shape) > 200:
                levels.append(cv2.pyrDown(levels[-1]))
            self._pyramids.append(levels)

    def view(self, number: int) -> np.ndarray:
        rng = np.random.default_rng(number)
        height, width = SHAPES[rng.integers(len(SHAPES))]
        side = 2 if rng.random() < MOSAICS else 1
        tiles = [
            [self._crop(rng, height // side, width // side) for _ in range(side)]
            for _ in range(side)
        ]
        return cv2.cvtColor(np.block(tiles), cv2.COLOR_GRAY2RGB)

    def _crop(self, rng: np.random.Generator, height: int, width: int) -> np.ndarray:
        levels = self._pyramids[rng.integers(len(self._pyramids))]
        source_side, side = min(levels[0].shape), max(height, width)
        zoom = math.exp(rng.uniform(*sorted(np.log([LEAST_ZOOM, source_side / side]))))
        level = int(np.clip(round(math.log2(zoom)), 0, len(levels) - 1))

        x, y = np.meshgrid(np.linspace(-width, width, 5), np.linspace(-height, height, 5))
        stretch = math.exp(rng.uniform(-0.3, 0.3)) * rng.choice((-1, 1))
        points = (x * stretch + 1j * y / abs(stretch)) / 2 * np.exp(1j * rng.uniform(-0.3, 0.3))
        points += rng.normal(0, BEND * side, (5, 5, 2)) @ (1, 1j)
        room = np.maximum(np.array(levels[0].shape) - zoom * side, 0)
        centre = (np.array(levels[0].shape) / 2 + rng.uniform(-0.5, 0.5, 2) * room) @ (1j, 1)
        coarse = ((centre + zoom * points) / 2**level).astype(np.complex64)
        pairs = coarse.view(np.float32).reshape(5, 5, 2)
        margin = height // 8, width // 8
        # The rim is cut off, since resizing holds the outermost points still.
        size = width + 2 * margin[1], height + 2 * margin[0]
        places = cv2.resize(pairs, size)[margin[0] :, margin[1] :][:height, :width]
        crop = cv2.remap(levels[level], places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
        curve = 255 * np.linspace(0, 1, 256) ** math.exp(rng.uniform(-0.5, 0.5))
        return cv2.LUT(crop, curve.round().astype(np.uint8))
