"""The z-test, which is the only step of a lookup that sees a key."""

from collections.abc import Sequence

import faiss
import numpy as np
import torch

from watermark_engine.profiles import Profile, load_profile
from watermark_engine.records import Proof
from watermark_engine.signal import grid
from watermark_engine.signal.chips import CHIP_BYTES, packed_chips

# So many copies are scored at once, which keeps their chips in the processor's cache.
BATCH = 64
WEIGHT_BITS = 16


def project(residual: torch.Tensor, mask: torch.Tensor, profile: Profile) -> torch.Tensor:
    """t / ‖t‖: the residual's weight on each chip, as a unit vector (zero for no residual)."""
    fields = residual * grid.spread(mask.to(residual.device), grid.GRID)
    weights = profile.project(fields).flatten()
    return weights / weights.norm().clamp(min=1e-12)


def _bit_planes(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights rounded to whole numbers, as packed bit-planes and each plane's place value.

    With its bits read as -1 and +1, the planes times their place values add up to a unit vector
    close to `weights`. The bound holds for any unit vector, so the rounding does not weaken it.
    """
    highest = 2**WEIGHT_BITS - 1
    rounded = np.rint((weights / abs(weights).max() + 1) * highest / 2).astype(np.uint16)
    place_values = 1 << np.arange(WEIGHT_BITS, dtype=np.uint16)
    planes = np.packbits((rounded & place_values[:, None]) > 0, axis=1)
    return planes, place_values / np.linalg.norm(2.0 * rounded - highest)


def z_scores(residual: torch.Tensor, mask: torch.Tensor, proofs: Sequence[Proof]) -> np.ndarray:
    """z = ⟨t, chips⟩ / ‖t‖ for each proof. Counting bits makes this quick for many copies."""
    scores = np.zeros(len(proofs))
    for profile in {proof.profile for proof in proofs}:
        weights = project(residual, mask, load_profile(profile, residual.device)).cpu().numpy()
        if not weights.any():
            continue
        planes, place_values = _bit_planes(weights)
        numbers = [n for n, proof in enumerate(proofs) if proof.profile == profile]
        for start in range(0, len(numbers), BATCH):
            batch = numbers[start : start + BATCH]
            chips = np.frombuffer(b"".join(packed_chips(proofs[n]) for n in batch), np.uint8)
            # The dot product of two rows of signs is their length less twice their Hamming
            # distance. faiss gives each copy's distance to every plane, the nearest plane first.
            distances, order = faiss.knn_hamming(chips.reshape(-1, CHIP_BYTES), planes, WEIGHT_BITS)
            scores[batch] = ((len(weights) - 2 * distances) * place_values[order]).sum(1)
    return scores
