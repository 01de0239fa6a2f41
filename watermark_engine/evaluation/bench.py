"""Loading the methods and edits that were asked for, and putting one picture through them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

import cv2
import numpy as np
from skimage.metrics import structural_similarity

from watermark_engine.diffusion.networks import Lpips
from watermark_engine.errors import Refusal
from watermark_engine.evaluation.baselines import BASELINES, Baseline
from watermark_engine.evaluation.edits import load_edits
from watermark_engine.evaluation.folder import fingerprint, read_picture
from watermark_engine.evaluation.method import Method, Scores
from watermark_engine.evaluation.nullguard import NullGuard
from watermark_engine.evaluation.published import CALIBRATION_PICTURES, Published
from watermark_engine.evaluation.settings import NotRun, Settings
from watermark_engine.published.method import PublishedMethod
from watermark_engine.published.pipeline import Pipeline, as_batch

# Stands for the infinite PSNR of a mark that rounding erased, which would swallow any mean.
HIGHEST_PSNR = 100.0


@dataclass(frozen=True)
class Measurement:
    """One picture, marked by one method."""

    # PSNR, SSIM and LPIPS, by name.
    quality: dict[str, float]
    # After each edit, by its name.
    edited: dict[str, Scores]
    # The original, tested for the mark that it does not carry.
    unmarked: Scores


# A measurement, or why the method would not mark the picture.
Outcome = Measurement | Refusal


def ssim(first: np.ndarray, second: np.ndarray) -> float:
    """With Wang and others' Gaussian window, averaged over the three channels."""
    window = {"gaussian_weights": True, "use_sample_covariance": False}
    return float(structural_similarity(first, second, channel_axis=2, **window))


class Bench:
    def __init__(self, settings: Settings, pictures: Sequence[Path], lpips: Lpips) -> None:
        self.settings = settings
        self._lpips = lpips
        self.edits = load_edits(settings)
        self.methods: dict[str, Method] = {}
        self.not_run = dict(self.edits.not_run)
        for name in settings.methods:
            try:
                self.methods[name] = self._load_method(name, pictures)
            except NotRun as reason:
                self.not_run[name] = str(reason)

    def _load_method(self, name: str, pictures: Sequence[Path]) -> Method:
        settings = self.settings
        if name in BASELINES:
            return Baseline(name)
        if name != "published":
            return NullGuard(settings.preset, name == "nullguard", settings.device)
        if settings.checkpoint is None:
            raise NotRun("needs a diffusion checkpoint, given with `--checkpoint`")
        unmarked = [read_picture(path, settings.size) for path in pictures[:CALIBRATION_PICTURES]]
        pipeline = Pipeline(settings.checkpoint, settings.device)
        return Published(PublishedMethod(pipeline, self._lpips, unmarked))

    def measure(self, pixels: np.ndarray, advance: Callable[[float], None]) -> dict[str, Outcome]:
        """Each method's outcome. `advance` is told of each share of the work as it is done."""
        # From the picture itself, so that its figures do not depend on what else is in the run.
        seed = fingerprint(pixels) + self.settings.seed
        features = self._lpips.features(as_batch(pixels, self.settings.device))
        share = 1 / len(self.methods)
        step = share / (1 + len(self.edits.ready))
        outcomes: dict[str, Outcome] = {}
        for name, method in self.methods.items():
            try:
                copy = method.mark(pixels, np.random.default_rng([seed, crc32(name.encode())]))
            except Refusal as refusal:
                outcomes[name] = refusal.with_traceback(None)
                advance(share)
                continue
            marked = as_batch(copy.pixels, self.settings.device)
            quality = {
                "psnr": min(cv2.PSNR(pixels, copy.pixels), HIGHEST_PSNR),
                "ssim": ssim(pixels, copy.pixels),
                "lpips": self._lpips.distance(features, marked),
            }
            outcomes[name] = measurement = Measurement(quality, {}, copy.read(pixels))
            advance(step)
            for edit_name, edit in self.edits.ready.items():
                measurement.edited[edit_name] = copy.read(edit(copy.pixels, seed))
                advance(step)
        return outcomes
