"""Checking a profile on an operator's own pictures, before any copy is made with it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from watermark_engine.bound import log10_false_match, passes
from watermark_engine.errors import Refusal
from watermark_engine.evaluation.method import STRICT_RATE
from watermark_engine.evaluation.nullguard import NullGuard
from watermark_engine.marking.marker import TRIAL_QUALITY, resaved
from watermark_engine.presets import DEFAULT_PRESET

LEAST_PICTURES, WRONG_KEYS, LEAST_FOUND = 10, 2000, 0.95
# Wrong keys are counted above this z, where enough of them are expected for a count to mean much.
TAIL_Z = 3.0


@dataclass(frozen=True)
class Calibration:
    figures: dict[str, float]
    failures: list[str]

    @property
    def passed(self) -> bool:
        return not self.failures


def calibrate(number: int, views: Sequence[np.ndarray], device: str = "cpu") -> Calibration:
    """Right keys must be found after a hard JPEG, and wrong ones must keep to the bound."""
    figures: dict[str, float] = {"pictures": len(views)}
    if len(views) < LEAST_PICTURES:
        shortage = f"Calibration needs at least {LEAST_PICTURES} pictures, not {len(views)}."
        return Calibration(figures, [shortage])
    method, scores = NullGuard(DEFAULT_PRESET, True, device, number, WRONG_KEYS), []
    for view in views:
        # A picture that cannot be marked counts as a miss.
        with suppress(Refusal):
            marked = method.mark(view, np.random.default_rng())
            scores.append(marked.read(resaved(marked.pixels)))
    failures = []
    found = figures["found"] = sum(score.chance <= STRICT_RATE for score in scores) / len(views)
    if found < LEAST_FOUND:
        failures.append(
            f"The mark was found in {found:.0%} of pictures after JPEG {TRIAL_QUALITY};"
            f" {LEAST_FOUND:.0%} is needed."
        )
    if (wrong := np.concatenate([[], *(score.wrong_z for score in scores)])).size:
        figures["median_z"] = float(np.median([score.z or 0 for score in scores]))
        figures["highest_wrong_z"] = float(wrong.max())
        most_in_tail = binom.ppf(0.999, wrong.size, 10 ** log10_false_match(TAIL_Z, 1))
        if (wrong > TAIL_Z).sum() > most_in_tail or passes(wrong.max(), wrong.size):
            failures.append("Wrong keys score higher than the false-match bound allows.")
    return Calibration(figures, failures)
