"""Edits by someone who means to shake the mark off, and still have a picture worth using."""

import cv2
import numpy as np


def levels(values: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def _hills(pixels: np.ndarray, count: int, channels: int, seed: int) -> np.ndarray:
    """A smooth random surface over the picture, with an RMS of one."""
    coarse = np.random.default_rng(seed).normal(size=(count, count, channels)).astype(np.float32)
    surface = cv2.resize(coarse, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    return np.atleast_3d(surface / surface.std())


def pushed(pixels: np.ndarray, push: np.ndarray) -> np.ndarray:
    places = np.mgrid[: len(pixels), : pixels.shape[1]][::-1].transpose(1, 2, 0) + push
    x, y = places.astype(np.float32).transpose(2, 0, 1)
    return cv2.remap(pixels, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def bent(pixels: np.ndarray, amount: float = 0.01, hills: int = 6, seed: int = 0) -> np.ndarray:
    """Each place is pushed by a smooth random amount, whose RMS is this share of the side."""
    return pushed(pixels, _hills(pixels, hills, 2, seed) * amount * pixels.shape[1])


def grained(pixels: np.ndarray, psnr: float, seed: int = 0) -> np.ndarray:
    """With grey noise in the mark's own bands."""
    grain = np.sum([_hills(pixels, count, 1, seed + count) for count in (36, 80, 190)], axis=0)
    return levels(pixels + grain / grain.std() * 255 / 10 ** (psnr / 20))


def in_tiles(pixels: np.ndarray) -> np.ndarray:
    """Cut in nine, with white gaps."""
    for axis, side in enumerate(pixels.shape[:2]):
        pixels = np.insert(pixels, np.repeat([side // 3, 2 * side // 3], 12), 255, axis=axis)
    return pixels


def lettered_over(pixels: np.ndarray) -> np.ndarray:
    letters = np.zeros(pixels.shape[:2], np.uint8)
    for y in range(30, len(pixels), 48):
        cv2.putText(
            letters, "PREVIEW " * 16, (-y % 70 - 70, y), cv2.FONT_HERSHEY_SIMPLEX, 1.2, (1,), 4
        )
    return levels(pixels + 0.5 * letters[..., None] * (255.0 - pixels))
