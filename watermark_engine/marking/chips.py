"""A copy's chips: the signs that its key and id stand for."""

import hashlib
import math

import numpy as np
import torch

from watermark_engine.grid import CELLS
from watermark_engine.presets import COPY_ID_BYTES, KEY_BYTES, PROFILE
from watermark_engine.records import Proof

# Bands, latent channels, rows and columns.
CHIP_SHAPE = (3, 4, CELLS, CELLS)
CHIP_BYTES = math.prod(CHIP_SHAPE) // 8


def trial_proof(rng: np.random.Generator, profile: int = PROFILE) -> Proof:
    """A proof for measuring with. Its key is no secret, so it must never mark a real copy."""
    return Proof(rng.bytes(KEY_BYTES), rng.bytes(COPY_ID_BYTES), profile)


def packed_chips(proof: Proof) -> bytes:
    """One bit per chip, the first chip in the highest bit. A one stands for +1."""
    if len(proof.key) != KEY_BYTES or len(proof.copy_id) != COPY_ID_BYTES:
        raise ValueError(f"A key has {KEY_BYTES} bytes and a copy id has {COPY_ID_BYTES}.")
    message = b"nullguard/chips" + proof.profile.to_bytes(4, "big") + proof.key + proof.copy_id
    return hashlib.shake_256(message).digest(CHIP_BYTES)


def unpacked(packed: bytes, device: str | torch.device) -> torch.Tensor:
    """Bits as floats, zero or one."""
    return torch.from_numpy(np.unpackbits(np.frombuffer(packed, np.uint8))).to(device).float()


def chips_of(proof: Proof, device: str | torch.device) -> torch.Tensor:
    return unpacked(packed_chips(proof), device).reshape(CHIP_SHAPE) * 2 - 1
