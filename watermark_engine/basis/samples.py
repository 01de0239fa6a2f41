"""Widening a folder of photographs into the kinds of picture that the estimate must cope with."""

import cv2
import numpy as np

from watermark_engine.signal.grid import CANVAS, resize


def softened(view: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Out of focus and low in contrast, as haze, bokeh and enlargements are."""
    small = resize(view, CANVAS // 4, CANVAS // 4)
    return (resize(small, CANVAS, CANVAS) * 0.6 + rng.uniform(10, 100)).astype(np.uint8)


def graphic(view: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Flat colours, rules and text, sometimes around a cut-out of the view."""

    def colour() -> list[int]:
        tint = rng.uniform(0, 255, 3)
        pale = 255 - (255 - tint) * rng.uniform(0, 0.4)
        choices = (tint, pale, pale, np.full(3, 255), np.full(3, rng.uniform(0, 255)))
        return choices[rng.integers(len(choices))].astype(int).tolist()

    def point() -> list[int]:
        return rng.integers(0, CANVAS, 2).tolist()

    page = np.full((CANVAS, CANVAS, 3), colour(), np.uint8)
    for _ in range(rng.integers(6)):
        cv2.rectangle(page, point(), point(), colour(), -1)
    for _ in range(rng.integers(3)):
        cv2.circle(page, point(), int(rng.integers(20, 160)), colour(), -1, cv2.LINE_AA)
    if rng.random() < 0.6:
        (left, top), ink, weight = point(), colour(), int(rng.choice([1, 1, 2, 12]))
        for y in range(top // 2, CANVAS - top // 3, int(rng.integers(24, 70))):
            cv2.line(page, (left // 4, y), (CANVAS - left // 4, y), ink, weight)
    for _ in range(rng.integers(8)):
        cv2.line(page, point(), point(), colour(), int(rng.integers(1, 4)), cv2.LINE_AA)
    for _ in range(rng.integers(4)):
        (left, top), size = point(), rng.uniform(0.35, 1.1)
        ink = colour() if rng.random() < 0.4 else [int(rng.integers(60))] * 3
        for line in range(rng.integers(1, 12)):
            words = "".join(rng.choice(list("aeinorstlcdmp  "), rng.integers(8, 40)))
            start = (left // 2, top + round(line * size * 36))
            cv2.putText(page, words, start, cv2.FONT_HERSHEY_SIMPLEX, size, ink, 1, cv2.LINE_AA)
    if rng.random() < 0.4:
        shape = np.zeros((CANVAS, CANVAS), np.uint8)
        cv2.circle(shape, point(), int(rng.integers(60, 220)), 1, -1)
        page[shape > 0] = resize(view, CANVAS, CANVAS)[shape > 0]
    return page
