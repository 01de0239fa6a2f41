"""DwtDct, DwtDctSvd and RivaGAN, from `invisible-watermark`, each carrying 32 bits."""

from functools import cache
from types import ModuleType

import numpy as np
from scipy.stats import binom

from watermark_engine.errors import Refusal
from watermark_engine.evaluation import method
from watermark_engine.evaluation.method import PAPER, STRICT, WRONG_KEYS, Scores, Threshold
from watermark_engine.evaluation.settings import NotRun

# The package's own names for them.
BASELINES = {"dwtdct": "dwtDct", "dwtdctsvd": "dwtDctSvd", "rivagan": "rivaGan"}
BITS = 32
# The fewest right bits that chance gives under once in a million, and the paper's own bar.
LEAST_BITS = {STRICT: 30, PAPER: 24}
LEAST_PIXELS = 256 * 256


@cache
def load(name: str) -> ModuleType:
    """The package, ready to run this baseline. Call it first when timing one."""
    try:
        import imwatermark

        if name == "rivagan":
            imwatermark.WatermarkEncoder.loadModel()
    except ImportError as error:
        raise NotRun("needs `invisible-watermark`, which `make baselines` installs") from error
    return imwatermark


def _bgr(pixels: np.ndarray) -> np.ndarray:
    if pixels.shape[0] * pixels.shape[1] < LEAST_PIXELS:
        raise Refusal("too_small", "This method needs at least 256×256 pixels.")
    return pixels[..., ::-1].copy()


def encode(name: str, pixels: np.ndarray, bits: np.ndarray) -> np.ndarray:
    """RGB `pixels` with `BITS` bits hidden in them."""
    encoder = load(name).WatermarkEncoder()
    encoder.set_watermark("bits", bits)
    return encoder.encode(_bgr(pixels), BASELINES[name])[..., ::-1].copy()


def decode(name: str, pixels: np.ndarray) -> np.ndarray:
    """The bits that RGB `pixels` seem to hold."""
    decoder = load(name).WatermarkDecoder("bits", BITS)
    return np.array(decoder.decode(_bgr(pixels), BASELINES[name]), np.uint8)


def chance_of(right_bits: np.ndarray | int) -> np.ndarray:
    """That a random message agrees with a picture in so many bits or more."""
    return binom.sf(right_bits - 1, BITS, 0.5)


class Baseline(method.Method):
    thresholds = {
        level: Threshold(float(chance_of(least)), f"{least} of {BITS} bits")
        for level, least in LEAST_BITS.items()
    }

    def __init__(self, name: str) -> None:
        load(name)
        self._name = name

    def mark(self, pixels: np.ndarray, rng: np.random.Generator) -> method.MarkedPicture:
        message = rng.integers(2, size=BITS)

        def read(suspect: np.ndarray) -> Scores:
            messages = np.vstack([message, rng.integers(2, size=(WRONG_KEYS, BITS))])
            right_bits = (messages == decode(self._name, suspect)).sum(1)
            return Scores.of((2 * right_bits - BITS) / BITS**0.5, chance_of(right_bits))

        return method.MarkedPicture(encode(self._name, pixels, message), read)
