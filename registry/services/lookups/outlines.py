"""A sighting's regions as polygons, in shares of the width and height of either picture."""

from collections.abc import Iterable, Sequence

import numpy as np

from registry.services.lookups.answer_shapes import Region

Polygon = list[tuple[float, float]]
# On the suspect, clockwise from the registered picture's top left.
Quadrilateral = Sequence[Sequence[float]]
CORNERS = ((0, 0), (1, 0), (1, 1), (0, 1))
# A point is inside a picture if a·x + b·y + c ≥ 0 for each of these (a, b, c).
_EDGES = np.array([(1, 0, 0), (-1, 0, 1), (0, 1, 0), (0, -1, 1)])


def shared_region(corners: Quadrilateral, outline: Quadrilateral) -> tuple[Polygon, Polygon]:
    """The part that both pictures show: on the suspect, then on the registered picture.

    `corners` are the registered picture's own. An outline may reach beyond either picture.
    """
    homography = _onto_corners(corners)
    on_suspect = _clipped([(x, y) for x, y in outline], np.vstack([_EDGES, _EDGES @ homography]))
    return on_suspect, _mapped(on_suspect, homography)


def changed_on_registered(corners: Quadrilateral, changed: Iterable[Region]) -> list[Polygon]:
    """Where the suspect's changed areas lie on the registered picture, less what is outside it."""
    homography = _onto_corners(corners)
    return [polygon for area in changed if (polygon := carried(area, homography))]


def carried(area: Region, homography: np.ndarray) -> Polygon:
    """The part of an area that the homography takes into the unit square, if any."""
    # Clipping comes first, since a point beyond a slanted picture's horizon maps to the wrong side.
    inside = _clipped(polygon_of(area), _EDGES @ homography)
    return _mapped(inside, homography) if len(inside) > 2 else []


def polygon_of(area: Region) -> Polygon:
    left, top, right, bottom = area["left"], area["top"], area["right"], area["bottom"]
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def _clipped(polygon: Polygon, edges: np.ndarray) -> Polygon:
    """Sutherland and Hodgman's clipping."""
    for edge in edges:
        kept = []
        for start, end in zip(polygon, polygon[1:] + polygon[:1], strict=True):
            first, second = (float(edge @ (*point, 1)) for point in (start, end))
            if first >= 0:
                kept.append(start)
            if first * second < 0:
                along = first / (first - second)
                x, y = (a + along * (b - a) for a, b in zip(start, end, strict=True))
                kept.append((x, y))
        polygon = kept
    return polygon


def _mapped(polygon: Polygon, homography: np.ndarray) -> Polygon:
    return [(u / w, v / w) for u, v, w in (homography @ (x, y, 1) for x, y in polygon)]


def _onto_corners(corners: Quadrilateral) -> np.ndarray:
    """The homography from the suspect to the registered picture, with w positive inside it."""
    equations: list[tuple[float, ...]] = []
    for (x, y), (u, v) in zip(corners, CORNERS, strict=True):
        equations.append((x, y, 1, 0, 0, 0, -u * x, -u * y, -u))
        equations.append((0, 0, 0, x, y, 1, -v * x, -v * y, -v))
    homography = np.linalg.svd(np.array(equations, float)).Vh[-1].reshape(3, 3)
    return homography * np.sign(homography[2] @ (*corners[0], 1))
