"""The paper's own method, as a rival."""

import numpy as np
from scipy.stats import norm

from watermark_engine.evaluation import method
from watermark_engine.evaluation.method import PAPER, STRICT, STRICT_RATE, Scores, Threshold
from watermark_engine.presets import KEY_BYTES
from watermark_engine.published.method import SIGNIFICANCE, PublishedMethod

# Fewer than other methods get, since each costs twenty passes of the UNet.
WRONG_KEYS = 4
CALIBRATION_PICTURES = 4


class Published(method.Method):
    thresholds = {
        level: Threshold(rate, f"S over {norm.isf(rate):.2f}, if S is normal")
        for level, rate in ((STRICT, STRICT_RATE), (PAPER, SIGNIFICANCE))
    }

    def __init__(self, published: PublishedMethod) -> None:
        self._method = published

    def mark(self, pixels: np.ndarray, rng: np.random.Generator) -> method.MarkedPicture:
        key = rng.bytes(KEY_BYTES)

        def read(suspect: np.ndarray) -> Scores:
            keys = [key, *(rng.bytes(KEY_BYTES) for _ in range(WRONG_KEYS))]
            scores = self._method.scores(suspect, keys)
            return Scores.of(scores, norm.sf(scores))

        return method.MarkedPicture(self._method.mark(pixels, key), read)
