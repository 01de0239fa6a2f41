"""Saying how a suspect relates to a registered picture that it shows."""

import cv2
import numpy as np

from watermark_engine.evidence import FINEST_CHANGE, WHOLE, Region, Relation, Sighting
from watermark_engine.signal.geometry import CORNERS, carry, footprint, overlap
from watermark_engine.signal.grid import CELLS

# Changed cells this close are one region, as the letters of a caption are.
GAP_CELLS = 5
# Rows at an edge that are changed along this much of their length were cut off, not painted over.
MARGIN_CHANGED = 0.6


def changed_regions(changed: np.ndarray, placement: np.ndarray) -> tuple[Region, ...]:
    """Boxes in the suspect around the changed cells, the largest first."""
    joined = cv2.dilate(changed.astype(np.uint8), np.ones((GAP_CELLS, GAP_CELLS), np.uint8))
    count, labels = cv2.connectedComponents(joined)
    groups = [np.argwhere(changed & (labels == label))[:, ::-1] for label in range(1, count)]
    regions = []
    for cells in sorted(groups, key=len, reverse=True):
        corners = carry(placement, (cells[:, None] + 2 * CORNERS - 0.5) / CELLS).clip(0, 1)
        regions.append(Region(*corners.min((0, 1)).tolist(), *corners.max((0, 1)).tolist()))
    return tuple(regions)


def _kept_frame(changed: np.ndarray) -> np.ndarray:
    """The picture less the margins that were cropped away, where a page now shows instead."""
    frame = np.ones_like(changed)
    for turn in range(4):
        # The outermost row is never called changed, so it says nothing.
        rows = np.rot90(changed, turn)[1:].mean(1) > MARGIN_CHANGED
        depth = int(np.argmin(rows))
        if depth:
            np.rot90(frame, turn)[: depth + 2] = False
    return frame


def sightings_of(
    assets: list[str], placement: np.ndarray, changed: np.ndarray | None
) -> dict[str, Sighting]:
    """The sighting of each asset of one picture."""
    spanned = shown = overlap(placement, CELLS) > 0
    if changed is not None:
        shown = shown & _kept_frame(changed)
        changed = changed & shown
    coverage = float(shown.mean())
    filled = float(footprint(placement, CELLS).mean() * shown.sum() / max(spanned.sum(), 1))
    first, second, third, fourth = ((x, y) for x, y in carry(placement, CORNERS).tolist())
    outline = first, second, third, fourth
    relation: Relation = "unchecked"
    regions: tuple[Region, ...] = ()
    agreement = None
    if changed is not None:
        regions = changed_regions(changed, placement)
        relation = "altered" if regions else "whole" if min(coverage, filled) >= WHOLE else "part"
        agreement = filled * (1 - float(changed.sum() / max(shown.sum(), 1)))
    among, finest = filled < WHOLE, None if changed is None else FINEST_CHANGE
    seen = relation, outline, outline, coverage, agreement, regions, (), among, finest
    return {asset: Sighting(asset, *seen) for asset in assets}
