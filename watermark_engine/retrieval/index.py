"""Shortlisting the registered pictures that a suspect may show, by its frame or its features."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import faiss
import numpy as np
import torch

from watermark_engine.retrieval.entry import FRAME_BITS, Entry, frame_code, unpack_poses
from watermark_engine.retrieval.features import SIGNATURE_BYTES, Features
from watermark_engine.retrieval.vocabulary import vocabulary
from watermark_engine.signal.geometry import TURNS, turned

# A feature is sought under as many of its nearest words as hold about so many features, within
# these limits. That keeps the time level until the lower limit is reached.
FEATURES_SCANNED, WORDS_SEARCHED = 7500, (2, 16)
# Signatures that differ in more of their 64 bits than this are nearly all unrelated.
FAR_BITS = 20
# Frame codes may differ in so many of their 256 bits. Unrelated pictures differ in about half.
FRAME_DISTANCE = 88
# A picture's other turns, and its mirror image, are worth checking only if they do nearly as well.
RIVAL_TURN_BITS, RIVAL_SIDE_SHARE = 24, 0.4
# A filed feature's id is its entry's number times this, plus its packed pose.
POSES = 2**32
# Votes are binned by scale (in octaves), rotation (in turns), and x and y (in picture widths).
BIN_WIDTHS, BIN_COUNTS = np.array([1.0, 1 / 8, 0.35, 0.35]), (8, 8, 64, 64)
# For a suspect that spans less of a picture's side than this, x and y are binned as much finer.
SCRAP_OCTAVES = -1
# There are two sets of bins, offset so that a cluster on an edge of one is whole in the other.
BIN_OFFSETS = (0.25, 0.6)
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
        self._frames = faiss.IndexBinaryFlat(FRAME_BITS)
        # The vocabulary chooses each feature's list, so faiss's own quantiser stays empty.
        quantiser = faiss.IndexBinaryFlat(8 * len(SIGNATURE_BYTES))
        self._lists = faiss.IndexBinaryIVF(quantiser, quantiser.d, vocabulary().size)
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
        ids = len(self._pictures) * POSES + entry.features["pose"].astype(np.int64)
        arrays = entry.features["signature"].copy(), ids, entry.features["word"].astype(np.int64)
        self._lists.add_core(len(ids), *map(faiss.swig_ptr, arrays))  # type: ignore[attr-defined]
        self._frames.add(entry.frame_code[None])
        self._pictures.append(entry.picture)

    def remove(self, asset: str) -> None:
        """Forget an asset. Its features stay filed, but their picture is no longer returned."""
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

    def shortlist(
        self, sides: Sequence[Features], count: int, least_votes: float = 0
    ) -> dict[bytes, list[int]]:
        """The pictures with the most votes, the best first, each with the sides worth matching.

        `sides` holds the suspect's features as they are and mirrored.
        """
        votes: dict[bytes, dict[int, float]] = defaultdict(dict)
        for side, features in enumerate(sides):
            if len(features) and self._lists.ntotal:
                for picture, total in self._votes(features, count):
                    votes[picture][side] = total
        best = {picture: max(votes[picture].values()) for picture in votes}
        return {
            p: [side for side, total in votes[p].items() if total >= RIVAL_SIDE_SHARE * best[p]]
            for p in sorted(best, key=lambda picture: -best[picture])[:count]
            if best[p] >= least_votes
        }

    def _neighbours(self, features: Features, count: int) -> tuple[np.ndarray, ...]:
        """Near pairs, as the suspect's feature numbers, the filed features' ids, and weights."""
        per_word = self._lists.ntotal / vocabulary().size
        self._lists.nprobe = int(np.clip(FEATURES_SCANNED / per_word, *WORDS_SEARCHED))
        words = vocabulary().nearest(features.codes, self._lists.nprobe)
        distances, ids = self._lists.search_preassigned(features.signatures, count, words, None)
        # A neighbour weighs as much as it is nearer than the last neighbour returned.
        leads = np.minimum(distances[:, -1:], FAR_BITS) - distances
        near = (ids >= 0) & (leads >= 0)
        numbers, ids, weights = np.nonzero(near)[0], ids[near], leads[near] + 0.5
        # Text and patterns give bursts of pairs, which count for less: one of the suspect's
        # features with many in one picture, or many of the suspect's with one filed feature.
        for burst in (ids // POSES * len(features) + numbers, ids):
            _, burst_of_pair, sizes = np.unique(burst, return_inverse=True, return_counts=True)
            weights /= np.sqrt(sizes[burst_of_pair])
        return numbers, ids, weights

    def _votes(self, features: Features, count: int) -> list[tuple[bytes, float]]:
        """A Hough vote: the best pictures, each scored by the one bin where most pairs agree."""
        numbers, ids, weights = self._neighbours(features, count)
        entries, poses = np.divmod(ids, POSES)
        # Each pair implies a scale, a rotation, and where the suspect's middle lies in the picture.
        places, frames = unpack_poses(poses)
        change = frames / features.frames[numbers]
        middle = places + change * (features.places.mean() - features.places[numbers])
        implied = [np.log2(abs(change)), np.angle(change) / math.tau, middle.real, middle.imag]
        in_bins = np.stack(implied) / BIN_WIDTHS[:, None]

        shape = (len(self._pictures), len(BIN_OFFSETS), *BIN_COUNTS)
        ballots = []
        for number, offset in enumerate(BIN_OFFSETS):
            pose = np.floor(in_bins[:2] + offset)
            place = np.floor(in_bins[2:] * 2 ** (SCRAP_OCTAVES - pose[0]).clip(0) + offset)
            cell = np.vstack([entries, np.full_like(entries, number), pose, place]).astype(int)
            ballots.append(np.ravel_multi_index(tuple(cell), shape, "wrap"))
        bins, bin_of_vote = np.unique(np.concatenate(ballots), return_inverse=True)
        weights, best_votes = np.tile(weights, len(BIN_OFFSETS)), np.zeros(len(bins))
        np.maximum.at(best_votes, bin_of_vote, weights)
        totals = np.bincount(bin_of_vote, weights) - (1 - LONE_VOTE) * best_votes

        ranked, entry_of_bin = np.argsort(-totals), np.unravel_index(bins, shape)[0]
        _, first_ranks = np.unique(entry_of_bin[ranked], return_index=True)
        best = ((self._pictures[entry_of_bin[n]], totals[n]) for n in ranked[np.sort(first_ranks)])
        return list(islice(((p, total) for p, total in best if self._assets[p]), count))
