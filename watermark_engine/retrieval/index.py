"""Finding the registered pictures that a suspect may show."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice

import faiss
import numpy as np
import torch

from watermark_engine.retrieval.entry import (
    FRAME_FREQUENCIES,
    SIGNATURE_BYTES,
    Entry,
    frame_code,
    signatures,
    unpack_poses,
)
from watermark_engine.retrieval.features import Features
from watermark_engine.retrieval.vocabulary import vocabulary
from watermark_engine.signal.geometry import TURNS, turned

# A feature is sought under as many of its nearest words as hold about so many features, within
# these limits. That keeps the time level until the lower limit is reached.
FEATURES_SCANNED = 7500
WORDS_SEARCHED = (2, 16)
# Of a signature's 64 bits. Features further apart than this are nearly all unrelated.
FAR = 20
# Of a frame code's 256 bits. Unrelated pictures differ in about half.
FRAME_DISTANCE = 88
# A picture's other turns, and its mirror image, are worth checking only if they do nearly as well.
RIVAL_TURN_BITS = 24
RIVAL_VIEW_SHARE = 0.4
# Bins for a vote's size (in octaves), turn (in whole turns) and place (in picture widths).
VOTE_BINS = np.array([1.0, 1 / 8, 0.35, 0.35])
# One close feature is often chance, so a bin's best vote counts for only this much.
LONE_VOTE = 0.3


@dataclass(frozen=True)
class Framing:
    """A picture that may fill the suspect, under one of `TURNS`."""

    picture: bytes
    turn: int


class Index:
    """An inverted file of local features, in memory. Assets of one picture share one entry."""

    def __init__(self) -> None:
        self._frames = faiss.IndexBinaryFlat(FRAME_FREQUENCIES**2)
        bits = 8 * len(SIGNATURE_BYTES)
        # The vocabulary chooses the lists, so faiss's own means of choosing stays empty.
        self._lists = faiss.IndexBinaryIVF(faiss.IndexBinaryFlat(bits), bits, vocabulary().size)
        self._lists.is_trained = True
        self._pictures: list[bytes] = []
        self._assets: dict[bytes, list[str]] = {}
        self._picture_by_asset: dict[str, bytes] = {}

    def add(self, asset: str, entry: Entry) -> None:
        self.remove(asset)
        if entry.picture not in self._assets:
            self._file(entry)
        self._picture_by_asset[asset] = entry.picture
        self._assets.setdefault(entry.picture, []).append(asset)

    def _file(self, entry: Entry) -> None:
        # A feature's id is its entry's number and its pose.
        ids = len(self._pictures) << 32 | entry.features["pose"].astype(np.int64)
        arrays = entry.features["signature"].copy(), ids, entry.features["word"].astype(np.int64)
        self._lists.add_core(len(ids), *map(faiss.swig_ptr, arrays))  # type: ignore[attr-defined]
        self._frames.add(entry.frame_code[None])
        self._pictures.append(entry.picture)

    def remove(self, asset: str) -> None:
        """Forget an asset. Its features stay in memory, unanswered, as long as this index does."""
        if picture := self._picture_by_asset.pop(asset, None):
            self._assets[picture].remove(asset)

    def assets_of(self, picture: bytes) -> list[str]:
        return sorted(self._assets.get(picture, ()))

    def picture_with(self, asset: str) -> bytes | None:
        return self._picture_by_asset.get(asset)

    def framings(self, sketch: np.ndarray, count: int) -> list[Framing]:
        """The pictures most like the suspect as a whole, the nearest first."""
        codes = np.stack([frame_code(turned(torch.from_numpy(sketch), t).numpy()) for t in TURNS])
        distances, entries = self._frames.search(codes, count)
        near = sorted(
            (int(distances[turn, rank]), int(turn), self._pictures[entries[turn, rank]])
            for turn, rank in np.argwhere((entries >= 0) & (distances <= FRAME_DISTANCE))
        )
        least = {picture: distance for distance, _, picture in reversed(near)}
        return [
            Framing(picture, turn)
            for distance, turn, picture in near
            if self._assets[picture] and distance <= least[picture] + RIVAL_TURN_BITS
        ][:count]

    def shortlist(self, views: tuple[Features, ...], count: int) -> dict[bytes, list[int]]:
        """The pictures with most features that agree on where a view lies in them, the best first.

        Each comes with the numbers of the views that are worth matching to it.
        """
        scores: dict[bytes, dict[int, float]] = defaultdict(dict)
        for view, features in enumerate(views):
            if len(features) and self._lists.ntotal:
                for picture, score in self._votes(features, count):
                    scores[picture][view] = score
        best = {picture: max(scores[picture].values()) for picture in scores}
        return {
            picture: [
                view
                for view, score in scores[picture].items()
                if score >= RIVAL_VIEW_SHARE * best[picture]
            ]
            for picture in sorted(best, key=lambda p: -best[p])[:count]
        }

    def _neighbours(self, features: Features, count: int) -> tuple[np.ndarray, ...]:
        """Pairs of a feature's number and a filed feature's id, and what each pair weighs."""
        per_word = self._lists.ntotal / vocabulary().size
        self._lists.nprobe = int(np.clip(FEATURES_SCANNED / per_word, *WORDS_SEARCHED))
        words = vocabulary().nearest(features.codes, self._lists.nprobe)
        distances, ids = self._lists.search_preassigned(signatures(features), count, words, None)
        # A neighbour counts for how far it stands out from the others.
        leads = np.minimum(distances[:, -1:], FAR) - distances
        near = (ids >= 0) & (leads >= 0)
        numbers, ids, weights = np.nonzero(near)[0], ids[near], leads[near] + 0.5
        # Text and patterns pair one feature with many of one picture's, either way round.
        for group in (ids >> 32 << 32 | numbers, ids):
            _, members, sizes = np.unique(group, return_inverse=True, return_counts=True)
            weights /= np.sqrt(sizes[members])
        return numbers, ids, weights

    def _votes(self, features: Features, count: int) -> list[tuple[bytes, float]]:
        numbers, ids, weights = self._neighbours(features, count)
        places, frames = unpack_poses(ids)
        change = frames / features.frames[numbers]
        centre = places + change * (features.places.mean() - features.places[numbers])
        poses = np.stack(
            [np.log2(abs(change)), np.angle(change) / math.tau, centre.real, centre.imag], -1
        )
        # Two staggered sets of bins, so that a cluster on one's edge is whole in the other.
        staggered = poses / VOTE_BINS + np.array([0.25, 0.6])[:, None, None]
        bins = np.floor(staggered).astype(np.int64) & (7, 7, 15, 15)
        keys = ids >> 32 << 16 | bins @ (1 << 11, 1 << 8, 1 << 4, 1) | [[0], [1 << 15]]
        cells, members = np.unique(keys.ravel(), return_inverse=True)
        weights, best_votes = np.tile(weights, 2), np.zeros(len(cells))
        np.maximum.at(best_votes, members, weights)
        totals = np.bincount(members, weights) - (1 - LONE_VOTE) * best_votes
        ranked = np.argsort(-totals)
        best_of_each = np.sort(np.unique(cells[ranked] >> 16, return_index=True)[1])
        found = ((self._pictures[cells[i] >> 16], float(totals[i])) for i in ranked[best_of_each])
        return list(islice((vote for vote in found if self._assets[vote[0]]), count))
