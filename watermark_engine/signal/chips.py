"""A copy's chips: the signs that its key and id stand for."""

import hashlib
import math

import numpy as np
import torch
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from watermark_engine.presets import COPY_ID_BYTES, KEY_BYTES, PROFILE
from watermark_engine.records import Proof
from watermark_engine.signal.grid import CELLS
from watermark_engine.signal.layers import BLOCK_CHIPS, Layer

# Bands, latent channels, rows and columns.
CHIP_SHAPE = (3, 4, CELLS, CELLS)
CHIP_BYTES = math.prod(CHIP_SHAPE) // 8


def trial_proof(rng: np.random.Generator, profile: int = PROFILE) -> Proof:
    """A proof for measuring with. Its key is no secret, so it must never mark a real copy."""
    return Proof(rng.bytes(KEY_BYTES), rng.bytes(COPY_ID_BYTES), profile)


def _stream(proof: Proof, counter: int, length: int) -> bytes:
    if len(proof.key) != KEY_BYTES or len(proof.copy_id) != COPY_ID_BYTES:
        raise ValueError(f"A key has {KEY_BYTES} bytes and a copy id has {COPY_ID_BYTES}.")
    message = b"nullguard/chips" + proof.profile.to_bytes(4, "big") + proof.key + proof.copy_id
    # AES gives the stream several times faster than SHAKE would, which tells with many copies.
    aes = algorithms.AES(hashlib.shake_256(message).digest(32))
    return Cipher(aes, modes.CTR(counter.to_bytes(16, "big"))).encryptor().update(bytes(length))


def packed_chips(proof: Proof) -> bytes:
    """One bit per chip, the first chip in the highest bit. A one stands for +1."""
    return _stream(proof, 0, CHIP_BYTES)


def packed_layer_chips(proof: Proof, layer: Layer, rows: range) -> bytes:
    """The same for some padded rows of a fine layer. Its pitch is the counter's upper half."""
    counter = (layer.pitch << 64) + rows.start * layer.padded_columns // BLOCK_CHIPS
    return _stream(proof, counter, len(rows) * layer.padded_columns // 8)


def _signs(packed: bytes, device: str | torch.device) -> torch.Tensor:
    bits = np.unpackbits(np.frombuffer(packed, np.uint8))
    return torch.from_numpy(bits).to(device).float() * 2 - 1


def chips_of(proof: Proof, device: str | torch.device) -> torch.Tensor:
    return _signs(packed_chips(proof), device).reshape(CHIP_SHAPE)


def layer_chips_of(proof: Proof, layer: Layer, device: str | torch.device) -> torch.Tensor:
    packed = packed_layer_chips(proof, layer, range(layer.rows))
    return _signs(packed, device).reshape(layer.rows, -1)[:, : layer.columns]
