"""The z-test, which is the only step of a lookup that sees a key."""

from collections import defaultdict
from collections.abc import Sequence

import faiss
import numpy as np
import torch

from watermark_engine.profiles import Profile, load_profile
from watermark_engine.records import Proof
from watermark_engine.retrieval.descriptors import unpack_mask
from watermark_engine.signal import grid
from watermark_engine.signal.chips import packed_chips, packed_layer_chips
from watermark_engine.signal.layers import LayerWeights

# So many copies are scored at once, which keeps their chips in the processor's cache.
BATCH = 64
WEIGHT_BITS = 16
# In a scrap of a picture the other chips give about this share of the z that its layers give.
COARSE_WEIGHT = 0.5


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


def _joined(coarse: np.ndarray, layers: Sequence[LayerWeights]) -> np.ndarray:
    if not layers:
        return coarse
    fine = np.concatenate([read.weights.ravel() for read in layers])
    return np.concatenate([COARSE_WEIGHT * np.linalg.norm(fine) * coarse, fine])


def _chips(proof: Proof, layers: Sequence[LayerWeights]) -> bytes:
    fine = (packed_layer_chips(proof, read.layer, read.rows) for read in layers)
    return b"".join([packed_chips(proof), *fine])


def z_scores(
    residual: torch.Tensor,
    mask: torch.Tensor,
    proofs: Sequence[Proof],
    layers: Sequence[LayerWeights] = (),
) -> np.ndarray:
    """z = ⟨t, chips⟩ / ‖t‖ for each proof. Counting bits makes this quick for many copies."""
    scores, alike = np.zeros(len(proofs)), defaultdict(list)
    for number, proof in enumerate(proofs):
        alike[proof.profile, proof.mask].append(number)
    for (profile_number, own_mask), numbers in alike.items():
        profile = load_profile(profile_number, residual.device)
        fine = layers if profile.has_layers else ()
        coarse = project(residual, unpack_mask(own_mask) if own_mask else mask, profile)
        weights = _joined(coarse.cpu().numpy(), fine)
        if not weights.any():
            continue
        planes, place_values = _bit_planes(weights)
        for start in range(0, len(numbers), BATCH):
            batch = numbers[start : start + BATCH]
            chips = np.frombuffer(b"".join(_chips(proofs[n], fine) for n in batch), np.uint8)
            # The dot product of two rows of signs is their length less twice their Hamming
            # distance. faiss gives each copy's distance to every plane, the nearest plane first.
            distances, order = faiss.knn_hamming(chips.reshape(len(batch), -1), planes, WEIGHT_BITS)
            scores[batch] = ((len(weights) - 2 * distances) * place_values[order]).sum(1)
    return scores
