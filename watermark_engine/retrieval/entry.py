"""What the index holds of one picture: 6 KB, or up to 100 KB of a large one."""

import hashlib
import math
from dataclasses import dataclass

import cv2
import numpy as np

from watermark_engine.retrieval.descriptors import Descriptors
from watermark_engine.retrieval.features import SIGNATURE_BYTES
from watermark_engine.retrieval.vocabulary import vocabulary

# Raise it with any change here, so that stored entries are made again.
LAYOUT = b"\x02"
INDEXED_FEATURES, INDEXED_FINE_SHARE = 400, 0.55
# A frame code is a perceptual hash: the signs of a sketch's lowest 16 x 16 DCT coefficients.
FRAME_FREQUENCIES, FRAME_BITS = 16, 256
# A feature's pose is its x, y, size (in octaves) and orientation (in turns). Each is counted in
# steps from its least value, and the four are packed in 11, 11, 5 and 5 bits, the highest first.
POSE_LEAST, POSE_STEPS = np.array([0, 0, -10, -0.5]), np.array([1 / 128, 1 / 128, 0.3, 1 / 32])
POSE_TOPS, POSE_SHIFTS = np.array([2047, 2047, 31, 31]), np.array([21, 10, 5, 0])

FILED = np.dtype([("word", "<u2"), ("pose", "<u4"), ("signature", "u1", len(SIGNATURE_BYTES))])
_DIGEST_BYTES, _FRAME_BYTES = 32, FRAME_BITS // 8


def frame_code(sketch: np.ndarray) -> np.ndarray:
    lowest = cv2.dct(np.ascontiguousarray(sketch))[:FRAME_FREQUENCIES, :FRAME_FREQUENCIES]
    # Frequencies that a plain picture lacks would take their signs from noise.
    return np.packbits(lowest > 2)


def pack_poses(places: np.ndarray, frames: np.ndarray) -> np.ndarray:
    poses = np.stack([places.real, places.imag, np.log2(abs(frames)), np.angle(frames) / math.tau])
    steps = np.floor((poses.T - POSE_LEAST) / POSE_STEPS).clip(0, POSE_TOPS).astype(np.int64)
    return (steps << POSE_SHIFTS).sum(1)


def unpack_poses(packed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    steps = packed[:, None] >> POSE_SHIFTS & POSE_TOPS
    x, y, octaves, turns = ((steps + 0.5) * POSE_STEPS + POSE_LEAST).T
    return x + 1j * y, np.exp(octaves * math.log(2) + 1j * math.tau * turns)


@dataclass(frozen=True)
class Entry:
    # A digest of the descriptors, which all assets made from the same upload share.
    picture: bytes
    frame_code: np.ndarray
    features: np.ndarray

    @classmethod
    def of(cls, packed_descriptors: bytes) -> "Entry":
        descriptors = Descriptors.unpack(packed_descriptors)
        features = descriptors.features[:INDEXED_FEATURES]
        if fine := descriptors.fine_features:
            features = features.mixed_with(fine[: round(INDEXED_FINE_SHARE * len(fine))])
        filed = np.empty(len(features), FILED)
        filed["word"] = vocabulary().nearest(features.codes, 1)[:, 0]
        filed["pose"] = pack_poses(features.places, features.frames)
        filed["signature"] = features.signatures
        picture = hashlib.sha256(packed_descriptors).digest()
        return cls(picture, frame_code(descriptors.sketch), filed)

    def pack(self) -> bytes:
        body = self.picture + self.frame_code.tobytes() + self.features.tobytes()
        return LAYOUT + vocabulary().digest + body

    @classmethod
    def unpack(cls, packed: bytes) -> "Entry | None":
        """None if a release with another layout or vocabulary made it."""
        body = packed.removeprefix(LAYOUT + vocabulary().digest)
        if len(body) == len(packed):
            return None
        code = np.frombuffer(body, np.uint8, _FRAME_BYTES, _DIGEST_BYTES)
        filed = np.frombuffer(body[_DIGEST_BYTES + _FRAME_BYTES :], FILED)
        return cls(body[:_DIGEST_BYTES], code, filed)
