"""Guessing placements (homographies) from the features that a suspect shares with a picture."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import faiss
import numpy as np

from watermark_engine.retrieval.features import Features
from watermark_engine.signal.geometry import is_plausible

# Charts and text repeat themselves, so the right partner is not always the nearest.
PARTNERS = 3
MOST_PAIRS = 400
# Pairs whose codes differ in more of their 256 bits than this are nearly all false.
FAR = 64
# Each of the best pairs proposes a placement, and the others support it or not.
PROPOSERS = 60
# How far a supporter may be from where it should be, per unit of distance from the proposer.
SLACK = 0.2
# How far a fitted placement may miss a pair, as a share of the registered picture.
TOLERANCE = 0.006
# For a suspect that spans less of the picture's side than this, the tolerance shrinks with it.
SCRAP_SIDE = 0.3
# The bound on uploaded copies in docs/method.md counts on there being so few guesses.
MOST_GUESSES, LEAST_SUPPORT = 3, 0.8


def _pairs(registered: Features, suspect: Features) -> tuple[Features, Features, np.ndarray]:
    """The best pairs of features first: the picture's, the suspect's, and each pair's weight."""
    count = min(PARTNERS + 1, len(registered))
    sought, known = map(np.ascontiguousarray, (suspect.codes, registered.codes))
    distances, partners = faiss.knn_hamming(sought, known, count)
    closeness = np.clip(1.5 * (1 - distances / FAR), 0, 1)
    distinctness = np.clip((distances[:, -1:] - distances + 3) / 15, 0, 1)
    weights = (closeness * distinctness)[:, :PARTNERS]
    best = np.argsort(-weights, axis=None)[: min(MOST_PAIRS, np.count_nonzero(weights))]
    rows, ranks = np.unravel_index(best, weights.shape)
    return registered[partners[rows, ranks]], suspect[rows], weights[rows, ranks]


def _points(places: np.ndarray) -> np.ndarray:
    return np.stack([places.real, places.imag], -1).astype(np.float64)


def _tolerance(change: np.ndarray) -> np.ndarray:
    return TOLERANCE * np.minimum(1, abs(change) / SCRAP_SIDE)


def _fit(source: Features, target: Features, near: np.ndarray) -> list[np.ndarray]:
    """Maps from suspect to picture, similarity to homography, fitted to the pairs in `near`."""
    start, end = _points(source.places), _points(target.places)

    change = np.mean(target.frames[near] / source.frames[near])
    tolerance = float(_tolerance(change))

    def fitting(matrix: np.ndarray) -> np.ndarray:
        moved = cv2.perspectiveTransform(start[None], matrix)[0]
        return np.linalg.norm(moved - end, axis=1) < tolerance

    shift = np.mean(target.places[near] - change * source.places[near])
    best = np.vstack([_points(np.array([change, 1j * change, shift])).T, [0, 0, 1]])
    fits = [best]
    # Each model needs so many pairs, and must fit so many times more of them than a simpler one.
    for estimate, least, gain in (
        (cv2.estimateAffinePartial2D, 2, 1.0),
        (cv2.estimateAffine2D, 7, 1.15),
        (cv2.findHomography, 12, 1.15),
    ):
        if near.sum() < least or fitting(best)[near].mean() * gain > 1:
            break
        matrix, _ = estimate(
            start[near], end[near], method=cv2.RANSAC, ransacReprojThreshold=tolerance, maxIters=300
        )
        if matrix is not None:
            matrix = np.vstack([matrix, [0, 0, 1]])[:3]
            if fitting(matrix).sum() >= gain * fitting(best).sum():
                fits.append(best := matrix)
    return fits


@dataclass(frozen=True)
class Guess:
    """Pairs of features that agree on a placement. Most guesses are never worth fitting one to."""

    # The summed weight of the pairs. A sure pair weighs about one.
    support: float
    source: Features
    target: Features
    near: np.ndarray
    suspect_extent: complex
    registered_extent: complex

    @property
    def anchors(self) -> np.ndarray:
        """Where the pairs lie in the suspect."""
        return _points(self.source.places[self.near]) / _points(np.array(self.suspect_extent))

    def placement(self) -> np.ndarray | None:
        corners = self.suspect_extent, self.registered_extent
        suspect, registered = (np.diag([corner.real, corner.imag, 1]) for corner in corners)
        # The freest fit can run wild beyond pairs that lie along a line, as on a horizon.
        for matrix in reversed(_fit(self.source, self.target, self.near)):
            if np.isfinite(matrix).all() and abs(np.linalg.det(matrix)) > 1e-6:
                placement = np.linalg.inv(matrix @ suspect) @ registered
                if is_plausible(placement):
                    return placement
        return None


def guesses(
    registered: Features, registered_extent: complex, suspect: Features, suspect_extent: complex
) -> Iterator[Guess]:
    """Yields the likeliest guess first. Mirrored features come with a mirrored extent."""
    if not (len(registered) and len(suspect)):
        return
    target, source, weights = _pairs(registered, suspect)
    # One pair fixes a similarity. Each row below is a proposer's, and each column another pair.
    change, proposer = target.frames / source.frames, np.s_[:PROPOSERS, None]
    reach = change[proposer] * (source.places - source.places[proposer])
    miss = abs(target.places - target.places[proposer] - reach)
    alike = abs(change - change[proposer]) < 0.4 * abs(change[proposer])
    allowed = SLACK * abs(reach) + _tolerance(change[proposer])
    supports = (alike & (miss < allowed)).astype(np.float32)
    # A keypoint with several orientations gives several pairs, which are one piece of evidence.
    both_places = source.places + 7 * target.places
    _, spots, repeats = np.unique(both_places, return_inverse=True, return_counts=True)
    weights = (weights / repeats[spots]).astype(np.float32)
    for _ in range(MOST_GUESSES):
        totals = supports @ weights
        if not totals.size or totals.max() < LEAST_SUPPORT:
            return
        near = supports[totals.argmax()] * weights > 0
        yield Guess(float(totals.max()), source, target, near, suspect_extent, registered_extent)
        weights = weights * ~near
