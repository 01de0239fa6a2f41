"""Checking a profile on an operator's own pictures, before any copy is made with it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from watermark_engine.bound import log10_false_match, passes
from watermark_engine.imaging.stamp import stamp
from watermark_engine.judging.significance import z_scores
from watermark_engine.marking.field import Fields
from watermark_engine.presets import DEFAULT_PRESET, PRESETS
from watermark_engine.profiles import load_profile
from watermark_engine.reading.comparison import compare
from watermark_engine.retrieval.descriptors import decode_jpeg, encode_jpeg
from watermark_engine.signal.chips import trial_proof
from watermark_engine.signal.geometry import TURNS

LEAST_PICTURES = 10
WRONG_KEYS = 2000
JPEG_QUALITY = 50
LEAST_FOUND = 0.95
# Wrong keys are counted above this z, where enough of them are expected for a count to mean much.
TAIL_Z = 3.0


@dataclass(frozen=True)
class Calibration:
    figures: dict[str, float]
    failures: list[str]

    @property
    def passed(self) -> bool:
        return not self.failures


def _scores(number: int, view: np.ndarray, device: str) -> np.ndarray:
    """The z of the right key, then of many wrong ones, after marking and recompressing."""
    rng = np.random.default_rng()
    proofs = [trial_proof(rng, number) for _ in range(1 + WRONG_KEYS)]
    fields = Fields.fast(view, load_profile(number, device), keep_reference=True)
    field, _ = fields.within(fields.field(proofs[0]), PRESETS[DEFAULT_PRESET].usual)
    suspect = decode_jpeg(encode_jpeg(stamp(view, field), JPEG_QUALITY))
    return z_scores(compare(view, suspect, TURNS[0], device).residual, fields.mask, proofs)


def calibrate(number: int, views: Sequence[np.ndarray], device: str = "cpu") -> Calibration:
    """Right keys must be found after a hard JPEG, and wrong ones must keep to the bound."""
    if len(views) < LEAST_PICTURES:
        shortage = f"Calibration needs at least {LEAST_PICTURES} pictures, not {len(views)}."
        return Calibration({"pictures": len(views)}, [shortage])
    scores = np.stack([_scores(number, view, device) for view in views])
    right, wrong = scores[:, 0], scores[:, 1:]
    found = float(np.mean([passes(z, 1 + WRONG_KEYS) for z in right]))
    failures = []
    if found < LEAST_FOUND:
        failures.append(
            f"The mark was found in {found:.0%} of pictures after JPEG {JPEG_QUALITY};"
            f" {LEAST_FOUND:.0%} is needed."
        )
    most_in_tail = binom.ppf(0.999, wrong.size, 10 ** log10_false_match(TAIL_Z, 1))
    if (wrong > TAIL_Z).sum() > most_in_tail or passes(wrong.max(), wrong.size):
        failures.append("Wrong keys score higher than the false-match bound allows.")
    figures = {
        "pictures": len(views),
        "found": found,
        "median_z": float(np.median(right)),
        "highest_wrong_z": float(wrong.max()),
    }
    return Calibration(figures, failures)
