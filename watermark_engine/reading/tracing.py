"""From a picture that was found in the suspect to its trace: what to test, and what to say."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from scipy.ndimage import binary_opening

from watermark_engine.evidence import FINEST_CHANGE, WHOLE, Difference, Sighting
from watermark_engine.reading import bending, windows
from watermark_engine.reading.comparison import Comparison, blind_residual, compare
from watermark_engine.reading.inspection import inspect
from watermark_engine.reading.placing import Placed
from watermark_engine.reading.scene import Scene
from watermark_engine.reading.sighting import Check, kept_box, pose_differences, sighting_of
from watermark_engine.reading.suspect import Suspect
from watermark_engine.signal import grid
from watermark_engine.signal.geometry import (
    filled_by,
    footprint,
    overlap,
    size_in,
)
from watermark_engine.signal.layers import LayerWeights

# With more of its content replaced than this, the suspect is another picture in the same outline.
MOST_REPLACED = 0.6
# With no proof to say otherwise, it is so already with this much replaced.
MOST_REPLACED_UNPROVEN = 0.35
# Amounts of content, in cells that are full of it.
LITTLE_CONTENT, ENOUGH_CONTENT = 3, 40
# Where a picture's edge is in view or bent, it is placed only to within so many points of the grid.
RIM = 8
# Colours that moved by this RMS, in levels, were changed. A coarse codec moves them less.
RECOLOURED_LEVELS = 6.0
# Under this they are near enough to be inspected as they are.
SAME_TONE_LEVELS = 2.0
# A picture is warped if a quarter of its detail has moved by so many canvas pixels.
BENT_PIXELS = 0.75
# A flow is irregular where it is so many canvas pixels from a smooth one. A place was reshaped if
# that is also this many times what is usual in the picture.
IRREGULAR_PIXELS, RESHAPED_PIXELS, RESHAPED_OVER_USUAL = 0.6, 2.0, 8.0


@dataclass(frozen=True)
class Trace:
    """One residual, to be tested for every copy of the assets that share one picture."""

    assets: list[str]
    residual: torch.Tensor
    mask: torch.Tensor
    # None where the suspect shows another picture, so that a mark on it was moved there.
    sighting: Sighting | None
    # Whether so much agrees that the picture counts as recognised even if no proof passes.
    is_sure: bool = False
    layers: Sequence[LayerWeights] = ()


def trace_of(placed: Placed, suspect: Suspect) -> Trace:
    candidate, scene, fit = placed.candidate, placed.scene, placed.fit
    assets, mask = candidate.assets, candidate.descriptors.mask
    if not candidate.has_reference:
        sighting = sighting_of(fit, differences=_differences(placed, suspect, None))
        residual = blind_residual(suspect.view_for(fit), fit, suspect.device)
        return Trace(assets, residual, mask, sighting, placed.is_sure)

    if not scene.is_window:
        scene = candidate.whole(size_in(suspect.view_for(fit), fit).prod())
    comparison = compare(
        scene, suspect.view_for(fit), fit, suspect.device, placed.part, placed.flow
    )
    is_regular, reshaped = _judge_flow(placed.flow, comparison)
    check, replaced = _check(placed, scene, suspect, comparison, reshaped)
    sighting = sighting_of(fit, scene.box, _differences(placed, suspect, comparison), check)
    return Trace(
        assets,
        windows.on_whole_grid(comparison.residual, scene),
        mask,
        sighting if replaced < MOST_REPLACED else None,
        placed.is_sure and is_regular and replaced < MOST_REPLACED_UNPROVEN,
        windows.on_layers(comparison.residual, scene, candidate.size),
    )


def _on_grid(cells: np.ndarray) -> np.ndarray:
    step = grid.GRID // grid.CELLS
    return cells.repeat(step, 0).repeat(step, 1)


def _compared(placed: Placed) -> np.ndarray:
    """Where on the grid a change can be told."""
    shown = overlap(placed.fit, grid.GRID, placed.flow)
    if placed.flow is not None or filled_by(placed.fit) < WHOLE:
        shown = cv2.erode(shown, np.ones((2 * RIM + 1,) * 2, np.uint8), borderValue=0)
    return shown > 0


def _check(
    placed: Placed, scene: Scene, suspect: Suspect, comparison: Comparison, reshaped: np.ndarray
) -> tuple[Check, float]:
    """Every change that either comparison sees, and the share of the content that they replace."""
    candidate, fit = placed.candidate, placed.fit
    shown = size_in(suspect.view_for(fit), fit)
    width, height = (
        np.minimum(scene.size, shown.round().clip(1, grid.LONGEST_SIDE)).astype(int).tolist()
    )
    compared = _compared(placed)
    tone = comparison.tone if comparison.recolouring > SAME_TONE_LEVELS else None
    close = inspect(scene, suspect.view_for(fit), fit, placed.flow, (width, height), tone, compared)
    pixel = max(np.diag(scene.box)[:2] * candidate.size / (width, height))
    # A codec alone changes single cells where they are only a pixel or two, and so does a camera.
    least = np.ceil(FINEST_CHANGE / 2 * grid.CELLS / np.array([height, width])).astype(int)
    cells = _opened(comparison.changed, least.clip(1 if placed.flow is None else 3))
    changed = close.changed | (_on_grid(cells | reshaped) & compared)
    kept = kept_box(changed, fit, scene.box)
    finest = round(FINEST_CHANGE * pixel * close.softness)
    counted = footprint(kept, grid.CELLS)
    if placed.part is not None:
        counted = grid.resize(placed.part, grid.CELLS, grid.CELLS) > 0.99
    replaced = max(
        _replaced(comparison.lost, comparison.content, counted),
        _replaced(close.lost, close.edges, counted),
    )
    return Check(changed, kept, finest, scene.has_backdrop(suspect.grey_for(fit), fit)), replaced


def _replaced(lost: np.ndarray, content: np.ndarray, counted: np.ndarray) -> float:
    """The share of the content that is lost, in the counted cells if they hold enough to judge by.

    Otherwise a plain margin could pass for a crop of the picture.
    """
    if content[counted].sum() > min(ENOUGH_CONTENT, content.sum() / 4):
        content = content * counted
    return float(np.vdot(lost, content) / max(content.sum(), LITTLE_CONTENT))


def _judge_flow(flow: np.ndarray | None, comparison: Comparison) -> tuple[bool, np.ndarray]:
    """Whether a lens or a page could have bent the picture so, and the cells that were reshaped.

    A flow can explain away a slimmed face, or the next frame of a burst, so it is evidence too.
    """
    is_known = (comparison.content > 0.4) & ~comparison.changed
    if flow is None or not is_known.any():
        return flow is None, np.zeros_like(is_known)
    beyond = bending.irregularity(flow, comparison.content * is_known)
    usual, high = np.quantile(beyond[is_known], (0.5, 0.9))
    is_reshaped = is_known & (beyond > RESHAPED_PIXELS + RESHAPED_OVER_USUAL * usual)
    # Along a lone line, a flow may slide anywhere.
    return high < IRREGULAR_PIXELS, _opened(is_reshaped, np.array([2, 2]))


def _opened(cells: np.ndarray, least: np.ndarray) -> np.ndarray:
    """These cells, less any group with no room for a block of so many rows and columns."""
    return binary_opening(cells, np.ones(least))


def _is_bent_all_over(flow: np.ndarray | None, comparison: Comparison) -> bool:
    if flow is None:
        return False
    pixels = grid.CANVAS * np.linalg.norm(grid.resize(flow, grid.CELLS, grid.CELLS), axis=-1)
    return bool(np.vdot(pixels > BENT_PIXELS, comparison.content) > comparison.content.sum() / 4)


def _differences(
    placed: Placed, suspect: Suspect, comparison: Comparison | None
) -> tuple[Difference, ...]:
    found = pose_differences(placed.fit, suspect.view)
    if comparison and _is_bent_all_over(placed.flow, comparison) and "warped" not in found:
        found.append("warped")
    if suspect.is_negative:
        found.append("negative")
    if comparison and comparison.recolouring > RECOLOURED_LEVELS:
        found.append("recoloured")
    return tuple(found)
