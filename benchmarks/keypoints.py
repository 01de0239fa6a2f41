"""The engine's keypoints against OpenCV's SIFT: processor time, and how well they match."""

import math
import time
from collections.abc import Callable
from functools import partial

import cv2
import faiss
import numpy as np

from benchmarks.common import on_pictures, print_row
from watermark_engine.evaluation.edits import PLAIN
from watermark_engine.reading.suspect import QUICK_FEATURES, QUICK_PIXELS
from watermark_engine.retrieval import features, matching
from watermark_engine.retrieval.descriptors import FEATURE_COUNT, FEATURE_PIXELS
from watermark_engine.retrieval.features import Features, extent, grey_of
from watermark_engine.signal import grid
from watermark_engine.signal.geometry import distance, warp

Detector = Callable[[np.ndarray, int, int], Features]
# Each suspect's share of the picture's area, its side in pixels, and the edit made after cropping.
SUSPECTS = {
    "half, JPEG 50": (0.5, 362, "jpeg"),
    "quarter, noise": (0.25, 256, "noise"),
    "tenth, blur": (0.1, 162, "blur"),
}
# A pair or a placement is right if it is this near, as a share of the picture.
NEAR = 0.01


def opencv(shrinking: int, grey: np.ndarray, max_pixels: int, count: int) -> Features:
    """OpenCV's SIFT, after the same evening of contrast and with the same binary codes."""
    small = features.even_contrast(grid.shrink(grey, max_pixels // shrinking))
    sift = cv2.SIFT.create(count, contrastThreshold=0.02, edgeThreshold=20)
    points, described = sift.detectAndCompute((small + 128).astype(np.uint8), None)
    unit = math.sqrt(small.size)
    places = np.array([complex(*point.pt) + 0.25 + 0.25j for point in points]) / unit
    frames = np.array([point.size * np.exp(1j * math.radians(point.angle)) for point in points])
    codes = features.binary_codes(described if points else np.empty((0, 128)))
    return Features(places, frames / unit, codes)


DETECTORS: dict[str, Detector] = {
    "NullGuard": features.detect,
    "OpenCV": partial(opencv, 1),
    # OpenCV doubles the picture first, so this one works on as many pixels as NullGuard's.
    "OpenCV, on half the width": partial(opencv, 4),
}


def crop_of(view: np.ndarray, kind: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A turned and edited crop, and the homography that takes it back to the view."""
    share, side, edit = SUSPECTS[kind]
    across = math.sqrt(share) * np.exp(1j * rng.uniform(-0.3, 0.3))
    middle = 0.5 + 0.5j + (1 - 1.3 * math.sqrt(share)) * complex(*rng.uniform(-0.5, 0.5, 2))
    columns = np.array([across, 1j * across, middle - across * (0.5 + 0.5j)])
    to_view = np.stack([columns.real, columns.imag, [0, 0, 1]])
    return PLAIN[edit](warp(view, to_view, side), 0), to_view


def matched(registered: Features, suspect: Features, to_view: np.ndarray) -> tuple[int, bool]:
    """How many features' nearest codes are the right ones, and whether the crop is placed."""
    if not (len(registered) and len(suspect)):
        return 0, False
    nearest = faiss.knn_hamming(suspect.codes, registered.codes, 1)[1][:, 0]
    true_places = complex(*to_view[:2, 0]) * suspect.places + complex(*to_view[:2, 2])
    right = int((abs(registered.places[nearest] - true_places) < NEAR).sum())
    square, truth = extent((1, 1)), np.linalg.inv(to_view)
    tried = (guess.placement() for guess in matching.guesses(registered, square, suspect, square))
    return right, any(p is not None and distance(truth, p) < NEAR for p in tried)


@on_pictures
def main(views: list[np.ndarray]) -> None:
    """The detectors take turns on each picture, on one thread, and are timed by its own clock."""
    cv2.setNumThreads(1)
    rng, seconds = np.random.default_rng(0), dict.fromkeys(DETECTORS, 0.0)
    results: dict[str, list] = {name: [] for name in DETECTORS}
    for view in (grid.resize(view, grid.CANVAS, grid.CANVAS) for view in views):
        crops = [crop_of(view, kind, rng) for kind in SUSPECTS]
        for name, detect in DETECTORS.items():
            start = time.thread_time()
            registered = detect(grey_of(view), FEATURE_PIXELS, FEATURE_COUNT)
            found = [detect(grey_of(crop), QUICK_PIXELS, QUICK_FEATURES) for crop, _ in crops]
            seconds[name] += time.thread_time() - start
            pairs = zip(found, crops, strict=True)
            results[name].append([matched(registered, f, to_view) for f, (_, to_view) in pairs])
    print_row("Detector", "Time", (f"Placed (median right pairs): {kind}" for kind in SUSPECTS))
    for name, measured in results.items():
        right, placed = np.array(measured).T
        cells = (f"{p.mean():.0%} ({np.median(r):.0f})" for r, p in zip(right, placed, strict=True))
        print_row(name, f"{seconds[name] / seconds['NullGuard']:.1f}×", cells)


if __name__ == "__main__":
    main()
