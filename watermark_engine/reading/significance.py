"""The z-test and its bound: the only part of reading that sees a key."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import log_ndtr

from watermark_engine import grid
from watermark_engine.marking.chips import packed_chips, unpacked
from watermark_engine.profiles import Profile, load_profile
from watermark_engine.records import Proof

# At most one lookup in a million names a copy that its suspect does not derive from.
LOG10_FALSE_MATCH = -6.0
# Bentkus and Dzindzalieva: a weighted sum of random signs has at most this times a normal's tail.
SIGN_SUM_FACTOR = 3.18
# Copies scored at once, which keeps their chips in cache.
BATCH = 8


def project(residual: torch.Tensor, mask: torch.Tensor, profile: Profile) -> torch.Tensor:
    """The residual's weight on each chip, as a unit vector (or zero, for no residual)."""
    fields = residual * grid.spread(mask.to(residual.device), grid.GRID)
    weights = profile.project(fields).flatten()
    return weights / weights.norm().clamp(min=1e-12)


def z_scores(residual: torch.Tensor, mask: torch.Tensor, proofs: Sequence[Proof]) -> np.ndarray:
    """Each proof's z. For a copy that the residual does not derive from, it is a sum of signs."""
    scores = np.zeros(len(proofs))
    for profile in {proof.profile for proof in proofs}:
        weights = project(residual, mask, load_profile(profile, residual.device))
        numbers = [n for n, proof in enumerate(proofs) if proof.profile == profile]
        for start in range(0, len(numbers), BATCH):
            batch = numbers[start : start + BATCH]
            bits = unpacked(b"".join(packed_chips(proofs[n]) for n in batch), weights.device)
            scores[batch] = (bits.reshape(len(batch), -1) @ weights).cpu().numpy()
        # A chip is twice its bit, less one.
        scores[numbers] = 2 * scores[numbers] - weights.sum().item()
    return scores


def log10_false_match(z: float, tests: int) -> float:
    """Bounds the chance that any of so many tests of wrong copies scores `z` or more."""
    return min(0.0, math.log10(SIGN_SUM_FACTOR * tests) + float(log_ndtr(-z)) / math.log(10))


def passes(z: float, tests: int) -> bool:
    return log10_false_match(z, tests) <= LOG10_FALSE_MATCH
