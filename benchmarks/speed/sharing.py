"""What becomes of a picture that is passed around. Each edit takes RGB pixels and a generator."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from benchmarks.speed.inputs import decoded, encoded
from watermark_engine.signal import grid

Rng = np.random.Generator
Edit = Callable[[np.ndarray, Rng], np.ndarray]


def _resaved(pixels: np.ndarray, quality: int, format: str = "JPEG") -> np.ndarray:
    return decoded(encoded(pixels, format, quality))


def scaled(pixels: np.ndarray, across: float, down: float) -> np.ndarray:
    return grid.resize(pixels, round(pixels.shape[1] * across), round(pixels.shape[0] * down))


def cropped(pixels: np.ndarray, rng: Rng, share: float) -> np.ndarray:
    kept = (np.array(pixels.shape[:2]) * math.sqrt(share)).astype(int)
    top, left = rng.integers(0, pixels.shape[:2] - kept + 1)
    return pixels[top : top + kept[0], left : left + kept[1]].copy()


def _rotated(pixels: np.ndarray, rng: Rng) -> np.ndarray:
    height, width = pixels.shape[:2]
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(3, 45), 1)
    return cv2.warpAffine(pixels, turn, (width, height), flags=cv2.INTER_CUBIC)


def _slanted(pixels: np.ndarray, rng: Rng) -> np.ndarray:
    height, width = pixels.shape[:2]
    slant = np.eye(3) + rng.uniform(-0.1, 0.1, (3, 3))
    units = np.diag([width, height, 1])
    return cv2.warpPerspective(pixels, units @ slant @ np.linalg.inv(units), (width, height))


def _write(page: np.ndarray, rng: Rng, baseline: int, size: float, level: int) -> None:
    line = "".join(rng.choice(list("abcdefghilmnoprstu   "), 60))
    cv2.putText(page, line, (20, baseline), 0, size, (level,) * 3, round(2 * size), cv2.LINE_AA)


def _screenshot(pixels: np.ndarray, rng: Rng) -> np.ndarray:
    page = np.full((960, 480, 3), 248, np.uint8)
    for baseline in range(24, len(page), 26):
        _write(page, rng, baseline, 0.6, 30)
    height, width = len(pixels) * 420 // pixels.shape[1], 420
    top = rng.integers(60, 400)
    page[top : top + height, 30 : 30 + width] = grid.resize(pixels, width, height)
    return _resaved(page, 80)


def _captioned(pixels: np.ndarray, rng: Rng) -> np.ndarray:
    side = len(pixels)
    page = np.pad(pixels, ((side // 5, 0), (0, 0), (0, 0)), constant_values=255)
    _write(page, rng, side // 7, side / 280, 0)
    _write(page, rng, side * 9 // 8, side / 280, 255)
    cv2.circle(page, rng.integers(side // 4, side, 2).tolist(), side // 8, (250, 200, 0), -1)
    return _resaved(page, 75)


def _toned(pixels: np.ndarray, rng: Rng) -> np.ndarray:
    curves = 255 * np.linspace(0, 1, 256)[:, None, None] ** rng.uniform(0.7, 1.4, 3)
    return _resaved(cv2.LUT(pixels, curves.round().astype(np.uint8)), 80)


def _reposted(pixels: np.ndarray, rng: Rng) -> np.ndarray:
    first = cropped(_resaved(scaled(pixels, 0.8, 0.8), 75), rng, 0.8)
    return _resaved(cv2.addWeighted(first, 2, cv2.GaussianBlur(first, (0, 0), 2), -1, 0), 60)


EDITS: dict[str, Edit] = {
    "recompressed": lambda pixels, rng: _resaved(pixels, 50),
    "halved": lambda pixels, rng: scaled(pixels, 0.5, 0.5),
    "stretched": lambda pixels, rng: scaled(pixels, 1.2, 0.7),
    "saved as WebP": lambda pixels, rng: _resaved(pixels, 50, "WEBP"),
    "mirrored": lambda pixels, rng: pixels[:, ::-1].copy(),
    "cropped to half": lambda pixels, rng: cropped(pixels, rng, 0.5),
    "cropped to a quarter": lambda pixels, rng: cropped(pixels, rng, 0.25),
    "rotated": _rotated,
    "slanted": _slanted,
    "in a screenshot": _screenshot,
    "captioned": _captioned,
    "toned": _toned,
    "reposted": _reposted,
}


def edited(name: str, copies: list[np.ndarray]) -> list[np.ndarray]:
    return [EDITS[name](copy, np.random.default_rng(n)) for n, copy in enumerate(copies)]
