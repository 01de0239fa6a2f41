"""The part of a sighting that both pictures show, as a polygon on each of them."""

from collections.abc import Sequence

import numpy as np

Polygon = list[tuple[float, float]]
CORNERS = ((0, 0), (1, 0), (1, 1), (0, 1))


def shared_region(outline: Sequence[Sequence[float]]) -> tuple[Polygon, Polygon]:
    """On the suspect, then on the registered picture, in shares of each one's width and height.

    A crop's outline lies wholly outside the suspect, so drawing it as it is would show nothing.
    """
    on_suspect = [(x, y) for x, y in outline]
    for axis in (0, 1):
        on_suspect = _cut(_cut(on_suspect, axis, edge=0, inward=1), axis, edge=1, inward=-1)
    homography = _onto_corners(outline)
    mapped = (homography @ (x, y, 1) for x, y in on_suspect)
    return on_suspect, [(u / w, v / w) for u, v, w in mapped]


def _cut(polygon: Polygon, axis: int, edge: float, inward: int) -> Polygon:
    """One step of Sutherland and Hodgman's clipping."""
    kept = []
    for start, end in zip(polygon, polygon[1:] + polygon[:1], strict=True):
        first, second = (inward * (point[axis] - edge) for point in (start, end))
        if first >= 0:
            kept.append(start)
        if first * second < 0:
            along = first / (first - second)
            x, y = (a + along * (b - a) for a, b in zip(start, end, strict=True))
            kept.append((x, y))
    return kept


def _onto_corners(outline: Sequence[Sequence[float]]) -> np.ndarray:
    equations: list[tuple[float, ...]] = []
    for (x, y), (u, v) in zip(outline, CORNERS, strict=True):
        equations.append((x, y, 1, 0, 0, 0, -u * x, -u * y, -u))
        equations.append((0, 0, 0, x, y, 1, -v * x, -v * y, -v))
    return np.linalg.svd(np.array(equations, float)).Vh[-1].reshape(3, 3)
