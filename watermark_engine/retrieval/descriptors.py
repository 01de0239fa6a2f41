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

# Version 1 has neither fine features nor clearness.
VERSION, KNOWN_VERSIONS = b"\x02", (b"\x01", b"\x02")
REFERENCE_PIXELS = grid.CANVAS**2
# The best of these qualities that fits is used. Below 90 the reference's own noise starts to count.
REFERENCE_QUALITIES = (92, 85, 75, 60, 40, 20, 5)
REFERENCE_BYTES = 105_000
# More pixels and features find smaller crops, at more time and space per asset.
FEATURE_PIXELS, FEATURE_COUNT = 362**2, 700
# A large picture also has fine features, by which a scrap of it is found: one for so many of its
# pixels, from a view of this share of them, if that is within these limits.
PIXELS_PER_FINE_FEATURE, FINE_SHARE = 1200, 1 / 5
LEAST_FINE_PIXELS, MOST_FINE_PIXELS = 300_000, 3_000_000
# A sketch is a grey thumbnail: enough to tell pictures apart, too little to take a mark off one.
SKETCH_SIZE = 32
# A mask is stored as the square root of its amplitude, in steps this small.
MASK_STEP = 1 / 100


def _as_pairs(numbers: np.ndarray) -> np.ndarray:
    return np.stack([numbers.real, numbers.imag], 1).astype(np.float32)


def _pack_features(features: Features, prefix: str) -> dict[str, np.ndarray]:
    return {
        f"{prefix}places": _as_pairs(features.places),
        f"{prefix}frames": _as_pairs(features.frames).astype(np.float16),
        f"{prefix}codes": np.ascontiguousarray(features.codes),
    }


def _unpack_features(arrays: dict[str, np.ndarray], prefix: str) -> Features:
    pairs = (arrays[prefix + name].astype(np.float32) for name in ("places", "frames"))
    places, frames = (pair.view(np.complex64)[:, 0] for pair in pairs)
    return Features(places, frames, arrays[f"{prefix}codes"])


def unpack_mask(packed: np.ndarray | bytes) -> torch.Tensor:
    steps = np.frombuffer(packed, np.uint8).reshape(-1, grid.CELLS, grid.CELLS)
    return (torch.from_numpy(steps.astype(np.float32)) * MASK_STEP).square()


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
    fine_features: Features | None = None
    # Where the picture is transparent: at the reference's size or, with none kept, the sketch's.
    clearness: np.ndarray | None = None
    is_first_version: bool = False

    def pack(self) -> bytes:
        arrays: dict[str, np.ndarray] = {
            "shape": np.array(self.shape, np.uint32),
            "sketch": self.sketch.round().clip(0, 255).astype(np.uint8),
            **_pack_features(self.features, ""),
            "mask": pack_mask(self.mask),
            "digest": np.frombuffer(self.digest, np.uint8),
        }
        if self.fine_features is not None:
            arrays |= _pack_features(self.fine_features, "fine_")
        if self.clearness is not None:
            arrays["clearness"] = cv2.imencode(".png", self.clearness)[1]
        return VERSION + save(arrays)

    @classmethod
    def unpack(cls, packed: bytes) -> "Descriptors":
        if packed[:1] not in KNOWN_VERSIONS:
            raise ValueError("These descriptors were written by a later release.")
        arrays = load(packed[1:])
        clearness = arrays.get("clearness")
        return cls(
            tuple(arrays["shape"].tolist()),
            arrays["sketch"].astype(np.float32),
            _unpack_features(arrays, ""),
            unpack_mask(arrays["mask"]),
            arrays["digest"].tobytes(),
            _unpack_features(arrays, "fine_") if "fine_codes" in arrays else None,
            None if clearness is None else cv2.imdecode(clearness, cv2.IMREAD_GRAYSCALE),
            packed[:1] == KNOWN_VERSIONS[0],
        )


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


def encode_reference(view: np.ndarray) -> bytes:
    for quality in REFERENCE_QUALITIES:
        encoded = encode_jpeg(view, quality)
        if len(encoded) <= REFERENCE_BYTES:
            break
    return encoded


def fine_view_pixels(width: int, height: int) -> int:
    return min(int(width * height * FINE_SHARE), MOST_FINE_PIXELS)


def fine_features_of(view: np.ndarray) -> Features:
    grey = grey_of(view)
    return detect(grey, grey.size, round(grey.size / FINE_SHARE / PIXELS_PER_FINE_FEATURE))


def features_of(grey: np.ndarray, clearness: np.ndarray | None) -> Features:
    """A transparent picture has other edges on a dark ground, so it is described on both."""
    on_white = detect(grey, FEATURE_PIXELS, FEATURE_COUNT)
    if clearness is None:
        return on_white
    return on_white.mixed_with(detect(grey - clearness, FEATURE_PIXELS, FEATURE_COUNT))


def make_record(
    view: np.ndarray,
    mask: torch.Tensor,
    reference: bytes | None,
    clearness: np.ndarray | None = None,
    fine_view: np.ndarray | None = None,
) -> AssetRecord:
    """The record of an unmarked view of at most `REFERENCE_PIXELS`."""
    grey = grey_of(view)
    descriptors = Descriptors(
        (len(grey), grey.shape[1]),
        sketch_of(grey),
        features_of(grey, clearness),
        mask,
        hashlib.sha256(view.tobytes() + bytes([reference is not None])).digest(),
        None if fine_view is None else fine_features_of(fine_view),
        clearness if reference or clearness is None else sketch_of(clearness),
    )
    return AssetRecord(descriptors.pack(), reference)
