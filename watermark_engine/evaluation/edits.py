"""The paper's edits, at its settings. Each takes and returns an RGB array of uint8."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

import cv2
import numpy as np
from PIL import Image, ImageEnhance

from watermark_engine.evaluation import denoisers
from watermark_engine.evaluation.method import Edit
from watermark_engine.evaluation.settings import BLUR_CURVE, COMBINED, JPEG_CURVE, NotRun, Settings

TONE_FACTOR = 0.5
NOISE_LEVELS = 0.05 * 255


def _enhanced(kind: type, pixels: np.ndarray, seed: int) -> np.ndarray:
    return np.array(kind(Image.fromarray(pixels)).enhance(TONE_FACTOR))


def _jpeg(quality: int, pixels: np.ndarray, seed: int) -> np.ndarray:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return np.array(Image.open(file))


def _noisy(pixels: np.ndarray, seed: int) -> np.ndarray:
    noisy = np.random.default_rng(seed).normal(pixels, NOISE_LEVELS)
    return noisy.round().clip(0, 255).astype(np.uint8)


def _blurred(sigma: float, width: int, pixels: np.ndarray, seed: int) -> np.ndarray:
    """A width of zero is as wide as `sigma` needs."""
    return cv2.GaussianBlur(pixels, (width, width), sigma)


def in_turn(edits: list[Edit], pixels: np.ndarray, seed: int) -> np.ndarray:
    return reduce(lambda edited, edit: edit(edited, seed), edits, pixels)


PLAIN: dict[str, Edit] = {
    "clean": lambda pixels, seed: pixels,
    "brightness": partial(_enhanced, ImageEnhance.Brightness),
    "contrast": partial(_enhanced, ImageEnhance.Contrast),
    "jpeg": partial(_jpeg, 50),
    "noise": _noisy,
    "blur": partial(_blurred, 1, 5),
    "rotation": lambda pixels, seed: np.rot90(pixels).copy(),
    **{name: partial(_jpeg, quality) for name, quality in JPEG_CURVE.items()},
    **{name: partial(_blurred, sigma, 0) for name, sigma in BLUR_CURVE.items()},
}
LOADERS: dict[str, Callable[[Settings], Edit]] = {
    "bm3d": denoisers.load_bm3d,
    **{name: partial(denoisers.load_codec, name) for name in denoisers.CODECS},
    "regeneration": denoisers.load_regeneration,
}


@dataclass(frozen=True)
class Edits:
    ready: dict[str, Edit]
    # Why each other chosen edit cannot run.
    not_run: dict[str, str]
    # The edits that "combined" is made of.
    combined: list[str]


def load_edits(settings: Settings) -> Edits:
    chosen = settings.chosen_edits()
    parts = [name for name in COMBINED if "combined" in chosen and name not in settings.skip]
    ready, not_run = dict(PLAIN), {}
    for name, load in LOADERS.items():
        if name in chosen or name in parts:
            try:
                ready[name] = load(settings)
            except NotRun as reason:
                not_run[name] = str(reason)
    parts = [name for name in parts if name in ready]
    ready["combined"] = partial(in_turn, [ready[name] for name in parts])
    return Edits({name: ready[name] for name in chosen if name in ready}, not_run, parts)
