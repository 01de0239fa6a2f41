"""What is kept of an asset, as bytes and as arrays."""

import hashlib
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from safetensors.numpy import load, save

from watermark_engine.records import AssetRecord
from watermark_engine.retrieval.features import Features, detect, grey_of
from watermark_engine.signal import grid

VERSION = b"\x01"
REFERENCE_PIXELS = grid.CANVAS**2
# The best of these qualities that fits is used. Below 90 the reference's own noise starts to count.
REFERENCE_QUALITIES = (92, 85, 75, 60, 40, 20, 5)
REFERENCE_BYTES = 105_000
# More pixels and features find smaller crops, at more time and space per asset.
FEATURE_PIXELS, FEATURE_COUNT = 362**2, 700
# A sketch is a grey thumbnail: enough to tell pictures apart, too little to take a mark off one.
SKETCH_SIZE = 32
# A mask is stored as the square root of its amplitude, in steps this small.
MASK_STEP = 1 / 100


def _as_pairs(numbers: np.ndarray) -> np.ndarray:
    return np.stack([numbers.real, numbers.imag], 1).astype(np.float32)


def pack_mask(mask: torch.Tensor) -> np.ndarray:
    return (mask.sqrt() / MASK_STEP).round().clamp(max=255).byte().cpu().numpy()


@dataclass(frozen=True)
class Descriptors:
    # The reference's height and width.
    shape: tuple[int, int]
    sketch: np.ndarray
    features: Features
    mask: torch.Tensor
    # The view's hash. It ensures that assets with equal descriptors have equal references too.
    digest: bytes

    def pack(self) -> bytes:
        arrays: dict[str, np.ndarray] = {
            "shape": np.array(self.shape, np.uint32),
            "sketch": self.sketch.round().clip(0, 255).astype(np.uint8),
            "places": _as_pairs(self.features.places),
            "frames": _as_pairs(self.features.frames).astype(np.float16),
            "codes": np.ascontiguousarray(self.features.codes),
            "mask": pack_mask(self.mask),
            "digest": np.frombuffer(self.digest, np.uint8),
        }
        return VERSION + save(arrays)

    @classmethod
    def unpack(cls, packed: bytes) -> "Descriptors":
        if packed[:1] != VERSION:
            raise ValueError("These descriptors were written by a later release.")
        arrays = load(packed[1:])
        pairs = (arrays[name].astype(np.float32) for name in ("places", "frames"))
        places, frames = (pair.view(np.complex64)[:, 0] for pair in pairs)
        features, sketch = Features(places, frames, arrays["codes"]), arrays["sketch"]
        mask = (torch.from_numpy(arrays["mask"].astype(np.float32)) * MASK_STEP).square()
        shape, digest = tuple(arrays["shape"].tolist()), arrays["digest"].tobytes()
        return cls(shape, sketch.astype(np.float32), features, mask, digest)


def sketch_of(grey: np.ndarray) -> np.ndarray:
    return grid.resize(grey, SKETCH_SIZE, SKETCH_SIZE)


def encode_jpeg(view: np.ndarray, quality: int) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    return cv2.imencode(".jpg", cv2.cvtColor(view, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def decode_jpeg(encoded: bytes) -> np.ndarray:
    pixels = cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_COLOR_RGB)
    if pixels is None:
        raise ValueError("A stored reference is not a JPEG.")
    return pixels


def _encode_reference(view: np.ndarray) -> bytes:
    for quality in REFERENCE_QUALITIES:
        encoded = encode_jpeg(view, quality)
        if len(encoded) <= REFERENCE_BYTES:
            break
    return encoded


def make_record(view: np.ndarray, mask: torch.Tensor, keep_reference: bool) -> AssetRecord:
    """The record of an unmarked view of at most `REFERENCE_PIXELS`."""
    grey = grey_of(view)
    features = detect(grey, FEATURE_PIXELS, FEATURE_COUNT)
    digest = hashlib.sha256(view.tobytes() + bytes([keep_reference])).digest()
    descriptors = Descriptors((len(grey), grey.shape[1]), sketch_of(grey), features, mask, digest)
    return AssetRecord(descriptors.pack(), _encode_reference(view) if keep_reference else None)
