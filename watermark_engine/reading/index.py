"""Finding the registered pictures that a suspect may show."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass

import cv2
import faiss
import numpy as np
import torch

from watermark_engine.reading.descriptors import Descriptors
from watermark_engine.reading.features import Features
from watermark_engine.reading.geometry import TURNS, turned

# Each indexed feature takes 24 bytes of a worker's memory.
INDEXED_FEATURES = 400
INDEXED_BYTES = 16
NEIGHBOURS = 8
# A whole-frame code is the signs of this many of a sketch's lowest frequencies, squared.
FRAME_FREQUENCIES = 16
# Of 256 bits. Unrelated pictures differ in about half.
FRAME_DISTANCE = 88
# Bins for a vote's size (in octaves), turn (in whole turns) and place (in picture widths).
VOTE_BINS = np.array([1.0, 1 / 8, 0.35, 0.35])


@dataclass(frozen=True)
class Framing:
    """A picture that may fill the suspect, under one of `TURNS`."""

    picture: bytes
    turn: int


def _frame_code(sketch: np.ndarray) -> np.ndarray:
    lowest = cv2.dct(np.ascontiguousarray(sketch))[:FRAME_FREQUENCIES, :FRAME_FREQUENCIES]
    # Frequencies that a plain picture lacks would take their signs from noise.
    return np.packbits(lowest > 2)


def picture_of(descriptors: bytes) -> bytes:
    """A name shared by all assets made from the same upload."""
    return hashlib.sha256(descriptors).digest()


class Index:
    """A cache of descriptors, in memory. Assets of one picture share one entry."""

    def __init__(self) -> None:
        self._frames = faiss.IndexBinaryFlat(FRAME_FREQUENCIES**2)
        self._codes = faiss.IndexBinaryFlat(INDEXED_BYTES * 8)
        # By entry: its picture, its first row in `_codes`, and its features' places and frames.
        self._pictures: list[bytes] = []
        self._first_rows = np.zeros(1, np.int64)
        self._geometry = np.zeros((0, 4), np.float16)
        self._assets: dict[bytes, set[str]] = {}
        self._picture_by_asset: dict[str, bytes] = {}

    def add(self, asset: str, descriptors: bytes) -> None:
        picture = self._picture_by_asset[asset] = picture_of(descriptors)
        if picture not in self._assets:
            self._add_entry(picture, Descriptors.unpack(descriptors))
        self._assets.setdefault(picture, set()).add(asset)

    def _add_entry(self, picture: bytes, descriptors: Descriptors) -> None:
        features = descriptors.features[:INDEXED_FEATURES]
        first, entry = self._codes.ntotal, len(self._pictures)
        end = first + len(features)
        if end > len(self._geometry):
            self._geometry = np.resize(self._geometry, (end + end // 8, 4))
        if entry + 2 > len(self._first_rows):
            self._first_rows = np.resize(self._first_rows, 2 * entry + 2)
        geometry = np.stack([features.places, features.frames], 1)
        self._geometry[first:end] = geometry.view(np.float32)
        self._first_rows[entry + 1] = end
        self._pictures.append(picture)
        self._frames.add(_frame_code(descriptors.sketch)[None])
        self._codes.add(np.ascontiguousarray(features.codes[:, :INDEXED_BYTES]))

    def remove(self, asset: str) -> None:
        """Forget an asset. Its codes stay in memory, unanswered, until the index is rebuilt."""
        if picture := self._picture_by_asset.pop(asset, None):
            self._assets[picture].discard(asset)

    def assets_of(self, picture: bytes) -> list[str]:
        return sorted(self._assets.get(picture, ()))

    def picture_with(self, asset: str) -> bytes | None:
        return self._picture_by_asset.get(asset)

    def framings(self, sketch: np.ndarray, count: int) -> list[Framing]:
        """The pictures most like the suspect as a whole, the nearest first."""
        codes = np.stack([_frame_code(turned(torch.from_numpy(sketch), t).numpy()) for t in TURNS])
        distances, entries = self._frames.search(codes, count)
        near = sorted(
            (int(distances[turn, rank]), int(turn), self._pictures[entries[turn, rank]])
            for turn, rank in np.argwhere((entries >= 0) & (distances <= FRAME_DISTANCE))
        )
        return [Framing(picture, turn) for _, turn, picture in near if self._assets[picture]][
            :count
        ]

    def shortlist(self, views: tuple[Features, ...], count: int) -> list[bytes]:
        """The pictures with most features that agree on where one of these views lies in them."""
        scores: dict[bytes, float] = defaultdict(float)
        for features in views:
            if len(features) and self._codes.ntotal:
                for entry, score in self._votes(features, count):
                    picture = self._pictures[entry]
                    scores[picture] = max(scores[picture], score)
        return sorted(filter(self._assets.get, scores), key=lambda p: -scores[p])[:count]

    def _votes(self, features: Features, count: int) -> list[tuple[int, float]]:
        codes = np.ascontiguousarray(features.codes[:, :INDEXED_BYTES])
        distances, rows = self._codes.search(codes, min(NEIGHBOURS, self._codes.ntotal))
        # A neighbour counts for how far it stands out from the others.
        weights = np.sqrt(distances[:, -1:] - distances + 0.25).ravel()
        entries = np.searchsorted(self._first_rows[: len(self._pictures) + 1], rows, "right") - 1
        stored = self._geometry[rows].astype(np.float32).view(np.complex64)
        change = stored[..., 1] / features.frames[:, None]
        centre = stored[..., 0] + change * (features.places.mean() - features.places[:, None])
        poses = np.stack(
            [np.log2(abs(change)), np.angle(change) / (2 * np.pi), centre.real, centre.imag], -1
        ).reshape(-1, 4)

        found = []
        # Two staggered sets of bins, so that a cluster on one's edge is whole in the other.
        for stagger in (0.25, 0.6):
            bins = np.floor(poses / VOTE_BINS + stagger).astype(np.int64) % (8, 8, 16, 16)
            keys = entries.ravel() << 16 | bins @ (1 << 12, 1 << 8, 1 << 4, 1)
            cells, members = np.unique(keys, return_inverse=True)
            totals = np.bincount(members, weights)
            ranked = np.argsort(-totals)
            best_of_each = np.sort(np.unique(cells[ranked] >> 16, return_index=True)[1])
            found += [(int(cells[i] >> 16), float(totals[i])) for i in ranked[best_of_each[:count]]]
        return found
