"""Placements: 3x3 homographies from a registered picture to the suspect.

Both pictures run from 0 to 1 in x and y, edge to edge, whatever their size. For a bent suspect a
flow, (rows, columns, 2), first moves each place of the registered picture, in those same units.
"""

import math

import cv2
import numpy as np
import torch

from watermark_engine.signal import grid

CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float64)
# The eight flips and quarter turns, the identity first.
TURNS = tuple(
    cv2.getPerspectiveTransform(
        CORNERS.astype(np.float32), np.roll(order, -turn, axis=0).astype(np.float32)
    ).round()
    for order in (CORNERS, CORNERS[[1, 0, 3, 2]])
    for turn in range(4)
)


def nearest_turn(placement: np.ndarray) -> int:
    return int(abs(np.array(TURNS) - placement).sum((1, 2)).argmin())


def turned(squares: torch.Tensor, turn: np.ndarray) -> torch.Tensor:
    """Square planes of a suspect as the registered picture stands, if `turn` is its placement."""
    upright = squares if turn[0, 0] else squares.mT
    across, down = turn[:2, :2].sum(0)
    return upright.flip([axis for axis, step in ((-2, down), (-1, across)) if step < 0])


def turned_cosines(spectrum: torch.Tensor, turn: np.ndarray) -> torch.Tensor:
    """What `turned` does to a plane, done to its cosine spectrum: a flip negates the odd waves."""
    upright = (spectrum if turn[0, 0] else spectrum.mT).clone()
    across, down = turn[:2, :2].sum(0)
    upright[1::2] *= down
    upright[:, 1::2] *= across
    return upright


def carry(placement: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Where the homography takes these (x, y) points."""
    moved = points @ placement[:, :2].T + placement[:, 2]
    return moved[..., :2] / moved[..., 2:]


def inside(points: np.ndarray) -> np.ndarray:
    return np.logical_and.reduce((points >= 0) & (points <= 1), axis=-1)


def is_plausible(placement: np.ndarray) -> bool:
    """Whether a crop, a resize or a photograph of a screen could have done this."""
    depths = CORNERS @ placement[2, :2] + placement[2, 2]
    if not np.isfinite(placement).all() or depths.min() <= 0.3 * depths.max():
        return False
    corners = carry(placement, CORNERS).astype(np.float32)
    sides = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1)
    area = cv2.contourArea(corners)
    return bool(1e-3 < area < 1e5 and area > 0.4 * sides.max() * sides.min())


def _to_pixels(width: int, height: int) -> np.ndarray:
    return np.array([[width, 0, -0.5], [0, height, -0.5], [0, 0, 1]])


def spans(placement: np.ndarray) -> np.ndarray:
    """The vectors in the suspect along which the registered picture's width and height run."""
    first, second, third, fourth = carry(placement, CORNERS)
    return np.array([second + third - first - fourth, third + fourth - first - second]) / 2


def size_in(suspect: np.ndarray, placement: np.ndarray) -> np.ndarray:
    """The registered picture's width and height, in the suspect's pixels."""
    return np.linalg.norm(spans(placement) * suspect.shape[1::-1], axis=1)


def _sample(
    pixels: np.ndarray,
    placement: np.ndarray,
    size: tuple[int, int],
    flow: np.ndarray | None,
    method: int,
    border: int,
) -> np.ndarray:
    matrix = _to_pixels(*pixels.shape[1::-1]) @ placement
    if flow is None:
        matrix = matrix @ np.linalg.inv(_to_pixels(*size))
        return cv2.warpPerspective(
            pixels, matrix, size, None, method | cv2.WARP_INVERSE_MAP, border
        )
    places = centres(*size) + cv2.resize(flow, size, interpolation=cv2.INTER_CUBIC)
    return cv2.remap(pixels, cv2.perspectiveTransform(places, matrix), None, method, None, border)


def centres(width: int, height: int) -> np.ndarray:
    """The (x, y) of the middle of each pixel."""
    x, y = ((np.arange(side, dtype=np.float32) + 0.5) / side for side in (width, height))
    return cv2.merge(np.meshgrid(x, y))


def warp(
    suspect: np.ndarray,
    placement: np.ndarray,
    size: int | tuple[int, int],
    flow: np.ndarray | None = None,
) -> np.ndarray:
    """The suspect as it lies over the registered picture, on a square or a (width, height)."""
    size = (size, size) if isinstance(size, int) else size
    if flow is None and np.array_equal(placement, TURNS[0]):
        return grid.resize(suspect, *size)
    # Warping does not filter, so a larger suspect is shrunk first.
    needed = 1 / np.hypot(*(spans(placement) / np.array(size)[:, None]))
    sides = np.array(suspect.shape[1::-1])
    sides = np.where(sides > grid.ALIASING * needed, np.ceil(needed), sides).clip(
        1, grid.LONGEST_SIDE
    )
    suspect = grid.resize(suspect, *sides.astype(int).tolist())
    return _sample(suspect, placement, size, flow, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)


def overlap(placement: np.ndarray, size: int, flow: np.ndarray | None = None) -> np.ndarray:
    """Which cells of the registered picture the suspect shows, as floats."""
    frame = np.ones((1, 1), np.float32)
    return _sample(frame, placement, (size, size), flow, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)


def box_of(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The placement that lays a picture on the upright box between these two corners."""
    (left, top), (width, height) = low, high - low
    return np.array([[width, 0, left], [0, height, top], [0, 0, 1]])


def shown_part(placement: np.ndarray) -> np.ndarray:
    """The corners of the polygon of the registered picture that the suspect shows."""
    # Sutherland and Hodgman's clipping. OpenCV's errs where two edges nearly coincide.
    x, y, depth = placement if placement[2] @ (0.5, 0.5, 1) > 0 else -placement
    polygon = np.column_stack([CORNERS, np.ones(4)])
    for edge in (x, y, depth - x, depth - y):
        margins, kept = polygon @ edge, []
        if margins.min() >= 0:
            continue
        for n in range(len(polygon)):
            if (margins[n - 1] < 0) != (margins[n] < 0):
                step = margins[n] / (margins[n] - margins[n - 1])
                kept.append(polygon[n] + step * (polygon[n - 1] - polygon[n]))
            if margins[n] >= 0:
                kept.append(polygon[n])
        if not kept:
            return np.zeros((1, 2))
        polygon = np.array(kept)
    return polygon[:, :2]


def area_of(polygon: np.ndarray) -> float:
    return cv2.contourArea(polygon.astype(np.float32))


def footprint(placement: np.ndarray, size: int) -> np.ndarray:
    """Which cells of the suspect the registered picture covers."""
    return overlap(np.linalg.inv(placement), size) > 0


def distance(first: np.ndarray, second: np.ndarray) -> float:
    """How far apart two placements put what the suspect shows, as a share of the picture."""
    points = shown_part(first)
    if len(points) < 3:
        return math.inf
    return float(np.abs(carry(np.linalg.inv(second) @ first, points) - points).max())


def filled_by(placement: np.ndarray) -> float:
    """The share of the suspect that the registered picture covers."""
    return area_of(carry(placement, shown_part(placement)))
