"""A copy's chips: the signs that its key and id stand for."""

import hashlib
import math

import numpy as np
import torch
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from watermark_engine.presets import COPY_ID_BYTES, KEY_BYTES, PROFILE
from watermark_engine.records import Proof
from watermark_engine.signal.grid import CELLS

# Bands, latent channels, rows and columns.
CHIP_SHAPE = (3, 4, CELLS, CELLS)
CHIP_BYTES = math.prod(CHIP_SHAPE) // 8
_FIRST_COUNTER, _ZEROS = modes.CTR(bytes(16)), bytes(CHIP_BYTES)


def trial_proof(rng: np.random.Generator, profile: int = PROFILE) -> Proof:
    """A proof for measuring with. Its key is no secret, so it must never mark a real copy."""
    return Proof(rng.bytes(KEY_BYTES), rng.bytes(COPY_ID_BYTES), profile)


def packed_chips(proof: Proof) -> bytes:
    """One bit per chip, the first chip in the highest bit. A one stands for +1."""
    if len(proof.key) != KEY_BYTES or len(proof.copy_id) != COPY_ID_BYTES:
        raise ValueError(f"A key has {KEY_BYTES} bytes and a copy id has {COPY_ID_BYTES}.")
    message = b"nullguard/chips" + proof.profile.to_bytes(4, "big") + proof.key + proof.copy_id
    # AES gives the stream several times faster than SHAKE would, which tells with many copies.
    cipher = Cipher(algorithms.AES(hashlib.shake_256(message).digest(32)), _FIRST_COUNTER)
    return cipher.encryptor().update(_ZEROS)


def chips_of(proof: Proof, device: str | torch.device) -> torch.Tensor:
    bits = np.unpackbits(np.frombuffer(packed_chips(proof), np.uint8))
    return torch.from_numpy(bits).to(device).float().reshape(CHIP_SHAPE) * 2 - 1
