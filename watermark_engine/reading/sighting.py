"""Saying how a suspect relates to a registered picture that it shows."""

from dataclasses import dataclass

import cv2
import numpy as np

from watermark_engine.evidence import WHOLE, Difference, Quadrilateral, Region, Relation, Sighting
from watermark_engine.signal import grid
from watermark_engine.signal.geometry import (
    CORNERS,
    TURNS,
    area_of,
    box_of,
    carry,
    filled_by,
    footprint,
    inside,
    is_plausible,
    nearest_turn,
    overlap,
    shown_part,
    spans,
)

# Changes this close, in points of the grid, are one region, as the letters of a caption are.
GAP = 20
# A suspect has the picture's own frame if each covers this much of the other.
OWN_FRAME = 0.85
# In looking for the part that was kept, a changed cell counts against this many that agree.
CHANGED_WEIGHT, LEAST_KEPT_CELLS = 2.5, 4
# An angle of less than this, in radians, or of fewer pixels along a side, is put down to the fit.
STRAIGHT, STRAIGHT_PIXELS = 0.012, 2


@dataclass(frozen=True)
class Check:
    """What comparing the suspect with the picture's pixels showed."""

    # On the grid.
    changed: np.ndarray
    # The box of the scene that the suspect kept, if a page shows where the rest would be.
    kept: np.ndarray
    finest_change: int
    # Whether other things show through the picture's clear parts.
    has_backdrop: bool


def pose_differences(placement: np.ndarray, suspect: np.ndarray) -> list[Difference]:
    """What a homography does besides moving, cropping and resizing, where the suspect shows it."""
    shown = shown_part(placement)
    placement = placement @ box_of(shown.min(0), shown.max(0))
    top_left, top_right, bottom_right, bottom_left = (
        carry(placement, CORNERS) * suspect.shape[1::-1] @ (1, 1j)
    )
    across, down = spans(placement) * suspect.shape[1::-1] @ (1, 1j)
    is_mirrored = (down / across).imag < 0
    skew = abs(abs(np.angle(down / across)) - np.pi / 2)
    keystone = abs(top_left + bottom_right - top_right - bottom_left) / max(abs(across), abs(down))
    # The mean of the two sides' turns, which a shear leaves near zero. A flip alone is no turn.
    turn = across / abs(across) + down / abs(down) * (1j if is_mirrored else -1j)
    straight = max(STRAIGHT, STRAIGHT_PIXELS / min(abs(across), abs(down)))
    found: dict[Difference, bool] = {
        "mirrored": is_mirrored,
        "rotated": abs(np.angle(turn**2) / 2 if is_mirrored else np.angle(turn)) > straight,
        "warped": max(skew, keystone) > 2 * straight,
    }
    return [name for name, is_so in found.items() if is_so]


def _regions(changed: np.ndarray, placement: np.ndarray) -> tuple[Region, ...]:
    """Boxes in the suspect around the changes, the largest first."""
    joined = cv2.dilate(changed.astype(np.uint8), np.ones((GAP, GAP), np.uint8))
    count, labels = cv2.connectedComponents(joined)
    groups = [np.argwhere(changed & (labels == label))[:, ::-1] for label in range(1, count)]
    regions = []
    for points in sorted(groups, key=len, reverse=True):
        corners = carry(placement, (points[:, None] + 5 * CORNERS - 2) / grid.GRID).clip(0, 1)
        regions.append(Region(*corners.min((0, 1)).tolist(), *corners.max((0, 1)).tolist()))
    return tuple(regions)


def _shares(fit: np.ndarray, box: np.ndarray) -> tuple[float, float]:
    """How much of the picture is shown, and how much of the suspect that fills."""
    shown = shown_part(fit)
    return min(1, area_of(carry(box, shown))), min(1, filled_by(fit))


def kept_box(changed: np.ndarray, fit: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The part of a scene that a crop kept. In the picture's own frame, nothing was cropped.

    It is the box with the greatest sum, when cells that agree count for it and others against.
    """
    if not changed.any() or min(_shares(fit, box)) >= OWN_FRAME:
        return TURNS[0]
    is_changed = grid.resize(changed.astype(np.float32), grid.CELLS, grid.CELLS) > 0
    # The outermost cells are never called changed, so they say nothing.
    inner = cv2.erode(overlap(fit, grid.CELLS).astype(np.uint8), np.ones((5, 5)), borderValue=0)
    sums = cv2.integral(np.where(is_changed, -CHANGED_WEIGHT, 1.0) * inner + 1e-3 * (1 - inner))
    # By top, bottom and right; the best left for each is where the running sum is least.
    bands = sums[None] - sums[:, None]
    gains = (bands - np.minimum.accumulate(bands, 2)) * np.triu(np.ones(sums.shape))[..., None]
    top, bottom, right = np.unravel_index(gains.argmax(), gains.shape)
    left = bands[top, bottom, : right + 1].argmin()
    if min(right - left, bottom - top) < LEAST_KEPT_CELLS:
        return TURNS[0]
    return box_of(np.array([left, top]) / grid.CELLS, np.array([right, bottom]) / grid.CELLS)


def _quadrilateral(points: np.ndarray) -> Quadrilateral:
    first, second, third, fourth = ((x, y) for x, y in points.tolist())
    return first, second, third, fourth


def _outline(placement: np.ndarray) -> np.ndarray:
    """Four corners in the suspect, all on the picture, that enclose as much of it as is shown."""
    if inside(carry(np.linalg.inv(placement), CORNERS)).all():
        across, down = (side / np.linalg.norm(side) for side in spans(placement))
        turn = np.vstack([np.column_stack([across, down, 0.5 - (across + down) / 2]), [0, 0, 1]])
        return carry(TURNS[nearest_turn(turn)], CORNERS)
    shown = shown_part(placement)
    return carry(placement @ box_of(shown.min(0), shown.max(0)), CORNERS).clip(0, 1)


def _corners(fit: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The whole picture's corners. A small window's perspective says little of places far off."""
    placement = fit @ np.linalg.inv(box)
    if not is_plausible(placement):
        sides = spans(fit).T
        origin = carry(fit, CORNERS).mean(0) - sides.sum(1) / 2
        placement = np.vstack([np.column_stack([sides, origin]), [0, 0, 1]]) @ np.linalg.inv(box)
    return carry(placement, CORNERS)


def sighting_of(
    fit: np.ndarray,
    box: np.ndarray = TURNS[0],
    differences: tuple[Difference, ...] = (),
    check: Check | None = None,
) -> Sighting:
    """For a scene that lies in this box of its picture, and so in the suspect. It has no asset."""
    kept = check.kept if check else TURNS[0]
    coverage, filled = _shares(fit @ kept, box @ kept)
    regions, agreement = tuple[Region, ...](), None
    relation: Relation = "unchecked"
    if check:
        # A cut edge may run through the cells beside it.
        margin = np.ones((2 * grid.GRID // grid.CELLS + 1,) * 2)
        changed = check.changed & (
            cv2.erode(footprint(kept, grid.GRID).astype(np.uint8), margin) > 0
        )
        regions = _regions(changed, fit)
        relation = "altered" if regions else "whole" if min(coverage, filled) >= WHOLE else "part"
        shown = coverage / np.linalg.det(box)
        agreement = filled * max(0, 1 - float(changed.mean() / max(shown, 1e-6)))
    return Sighting(
        asset="",
        relation=relation,
        corners=_quadrilateral(_corners(fit, box)),
        outline=_quadrilateral(_outline(fit @ kept)),
        coverage=coverage,
        agreement=agreement,
        changed=regions,
        differences=differences,
        among_other_things=filled < WHOLE or bool(check and check.has_backdrop),
        finest_change=check.finest_change if check else None,
    )
