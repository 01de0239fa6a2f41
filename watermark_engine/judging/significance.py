"""The z-test: the only part of reading that sees a key."""

from collections.abc import Sequence

import faiss
import numpy as np
import torch

from watermark_engine.profiles import Profile, load_profile
from watermark_engine.records import Proof
from watermark_engine.signal import grid
from watermark_engine.signal.chips import CHIP_BYTES, packed_chips

# Copies scored at once, which keeps their chips in cache.
BATCH = 64
WEIGHT_BITS = 16


def project(residual: torch.Tensor, mask: torch.Tensor, profile: Profile) -> torch.Tensor:
    """The residual's weight on each chip, as a unit vector (or zero, for no residual)."""
    fields = residual * grid.spread(mask.to(residual.device), grid.GRID)
    weights = profile.project(fields).flatten()
    return weights / weights.norm().clamp(min=1e-12)


def _as_signs(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Packed rows of signs, and what each is worth: together, a unit vector close to `weights`.

    A row is multiplied with chips by counting bits. The bound holds for any unit vector, so the
    rounding costs nothing.
    """
    top = 2**WEIGHT_BITS - 1
    levels = np.rint((weights / abs(weights).max() + 1) * top / 2).astype(np.uint16)
    worths = 1 << np.arange(WEIGHT_BITS, dtype=np.uint16)
    rows = np.packbits((levels & worths[:, None]) > 0, axis=1)
    return rows, worths / np.linalg.norm(2.0 * levels - top)


def z_scores(residual: torch.Tensor, mask: torch.Tensor, proofs: Sequence[Proof]) -> np.ndarray:
    """Each proof's z. For a copy that the residual does not derive from, it is a sum of signs."""
    scores = np.zeros(len(proofs))
    for profile in {proof.profile for proof in proofs}:
        weights = project(residual, mask, load_profile(profile, residual.device)).cpu().numpy()
        if not weights.any():
            continue
        signs, worths = _as_signs(weights)
        numbers = [n for n, proof in enumerate(proofs) if proof.profile == profile]
        for start in range(0, len(numbers), BATCH):
            batch = numbers[start : start + BATCH]
            chips = np.frombuffer(b"".join(packed_chips(proofs[n]) for n in batch), np.uint8)
            differing, rows = faiss.knn_hamming(chips.reshape(-1, CHIP_BYTES), signs, len(signs))
            scores[batch] = ((len(weights) - 2 * differing) * worths[rows]).sum(1)
    return scores
