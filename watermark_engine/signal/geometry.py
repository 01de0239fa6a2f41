"""Placements: 3x3 homographies from a registered picture to the suspect.

Both pictures run from 0 to 1 in x and y, edge to edge, whatever their size.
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
    return bool(1e-3 < area < 200 and area > 0.4 * sides.max() * sides.min())


def _to_pixels(width: int, height: int) -> np.ndarray:
    return np.array([[width, 0, -0.5], [0, height, -0.5], [0, 0, 1]])


def warp(suspect: np.ndarray, placement: np.ndarray, size: int) -> np.ndarray:
    """The suspect as it lies over the registered picture, on a square of this size."""
    # Warping does not filter, so a larger suspect is shrunk first.
    first, second, third, fourth = carry(placement, CORNERS)
    spans = np.hypot(second + third - first - fourth, third + fourth - first - second) / 2
    sides = np.array(suspect.shape[1::-1])
    sides = np.where(spans * sides > grid.ALIASING * size, np.ceil(size / spans), sides)
    suspect = grid.resize(suspect, *sides.astype(int).tolist())
    matrix = _to_pixels(*suspect.shape[1::-1]) @ placement @ np.linalg.inv(_to_pixels(size, size))
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(suspect, matrix, (size, size), None, flags, cv2.BORDER_REPLICATE)


def overlap(placement: np.ndarray, size: int) -> np.ndarray:
    """Which cells of the registered picture the suspect shows, as floats."""
    matrix = _to_pixels(1, 1) @ placement @ np.linalg.inv(_to_pixels(size, size))
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(np.ones((1, 1), np.float32), matrix, (size, size), flags=flags)


def footprint(placement: np.ndarray, size: int) -> np.ndarray:
    """Which cells of the suspect the registered picture covers."""
    return overlap(np.linalg.inv(placement), size) > 0


def distance(first: np.ndarray, second: np.ndarray) -> float:
    """How far apart two placements put what the suspect shows, as a share of the picture."""
    points = (np.argwhere(overlap(first, 16))[:, ::-1] + 0.5) / 16
    if not len(points):
        return math.inf
    return float(np.abs(carry(np.linalg.inv(second) @ first, points) - points).max())
