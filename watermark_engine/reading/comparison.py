"""Comparing an aligned suspect with a registered picture: its residual, and what was changed."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from torch.nn import functional

from watermark_engine.reading.prediction import (
    Tone,
    colour_terms,
    fit_filter,
    fit_points,
    fit_tone,
    quietest_grey,
)
from watermark_engine.reading.scene import Scene
from watermark_engine.signal import grid
from watermark_engine.signal.geometry import overlap, warp
from watermark_engine.signal.whitening import whiten, whitened

# A cell has changed when it differs by more than all of these together: so many levels, a multiple
# of the picture's usual difference, and a share of the contrast there, which codecs disturb.
CHANGE_LEVELS, CHANGE_OVER_USUAL, CHANGE_OVER_CONTRAST = 9.0, 3.5, 0.5
# Lettering over a whole picture spoils every cell, so it is then sought pixel by pixel: if this
# share of the cells is lost, or if their detail is usually out by so many levels.
SPOILT_SHARE, SPOILT_LEVELS = 0.3, 4.0
# A pixel is covered if it is out by so many levels plus this multiple of the usual difference.
COVERED_LEVELS, COVERED_OVER_USUAL = 5.0, 6.0
# What is covered is left out only if it holds this share of all the difference.
COVERED_SHARE = 0.9


class NothingShown(Exception):
    """The suspect does not show one whole cell of the picture."""


@dataclass(frozen=True)
class Comparison:
    # On the grid: what the suspect holds beyond its reference, each part over its noise density.
    residual: torch.Tensor
    # By cell: whether it differs from the reference, and how much detail it has, to one.
    changed: np.ndarray
    content: np.ndarray
    # By cell: the share of it that is gone or replaced.
    lost: np.ndarray
    tone: Tone
    # The RMS, in levels, by which the tone moves the reference's colours.
    recolouring: float
    is_spoilt: bool


def _seen_cells(placement: np.ndarray, device: str, flow: np.ndarray | None = None) -> torch.Tensor:
    shown = torch.from_numpy(overlap(placement, grid.GRID, flow)).to(device)
    # Only cells that are wholly shown, since the suspect's edge is no part of the picture.
    return (grid.pool(shown) > 0.99).float()


def _stands_out(error: torch.Tensor, contrast: torch.Tensor, usable: torch.Tensor) -> torch.Tensor:
    usual = error[usable > 0].median()
    return error > CHANGE_LEVELS + CHANGE_OVER_USUAL * usual + CHANGE_OVER_CONTRAST * contrast


def _detail(plane: torch.Tensor, cells: float) -> torch.Tensor:
    """A grid plane less its mean over about so many cells."""
    return plane - grid.spread(grid.smooth(grid.pool(plane), cells), grid.GRID)


def _contrast(plane: torch.Tensor) -> torch.Tensor:
    return grid.pool(_detail(plane, 1).square()).sqrt()


def _grown(cells: torch.Tensor) -> torch.Tensor:
    """These cells and their neighbours."""
    return functional.max_pool2d(cells[None].float(), 3, 1, 1)[0] > 0


def blind_residual(suspect: np.ndarray, placement: np.ndarray, device: str) -> torch.Tensor:
    """With no reference to take away, the suspect's own whitened detail is the residual."""
    canvas = grid.canvas_of(warp(suspect, placement, grid.CANVAS), device)
    return whitened(canvas, _seen_cells(placement, device))


def compare(
    reference: Scene,
    suspect: np.ndarray,
    placement: np.ndarray,
    device: str,
    part: np.ndarray | None = None,
    flow: np.ndarray | None = None,
) -> Comparison:
    """If `part` is given, only that part of the picture is fitted and read."""
    seen = usable = _seen_cells(placement, device, flow)
    if part is not None:
        usable = seen * (grid.pool(torch.from_numpy(part).to(device)) > 0.99)
    if not usable.any():
        raise NothingShown
    aligned = warp(suspect, placement, grid.CANVAS, flow)
    known, found = (
        grid.canvas_of(view, device) for view in (reference.on_ground(aligned), aligned)
    )
    terms = colour_terms(known)
    first = _compare(known, terms, found, seen, usable)
    if not (first.is_spoilt and (cover := _cover(terms, found, usable))):
        return first
    covered, predicted = cover
    second = _compare(known, terms, torch.where(covered, predicted, found), seen, usable)
    lost = np.maximum(grid.pool(covered.float()).cpu().numpy(), second.lost)
    return replace(second, changed=first.changed | second.changed, lost=lost)


def _cover(
    terms: torch.Tensor, found: torch.Tensor, usable: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor] | None:
    """The pixels that something was laid over, and what is expected there. None if it is noise."""
    step = grid.CANVAS // grid.CELLS
    points = (slice(None), slice(step // 2, None, step), slice(step // 2, None, step))
    mix = fit_points(terms[points][:, usable > 0], found[points][:, usable > 0])
    predicted = torch.tensordot(mix, terms, 1)
    shown = grid.spread(usable, grid.CANVAS).cpu().numpy() > 0.5
    error = abs(cv2.GaussianBlur(grid.luma(found - predicted).cpu().numpy(), (0, 0), 1)) * shown
    usual = np.quantile(error[shown][::7], 0.3)
    stands_out = error > COVERED_LEVELS + COVERED_OVER_USUAL * usual
    covered = cv2.dilate(stands_out.astype(np.uint8), np.ones((3, 3))) > 0
    if np.square(error[covered]).sum() <= COVERED_SHARE * np.square(error).sum():
        return None
    return torch.from_numpy(covered).to(found.device), predicted


def _compare(
    known: torch.Tensor,
    terms: torch.Tensor,
    found: torch.Tensor,
    seen: torch.Tensor,
    usable: torch.Tensor,
) -> Comparison:
    # Fit the suspect's colours and shading from the reference, and note the cells that do not fit.
    term_cells, found_cells = grid.pool(terms), grid.pool(found)
    tone = fit_tone(term_cells, found_cells, usable)
    expected_cells = tone.cells(term_cells)
    colour_error = (found_cells - expected_cells).square().mean(0).sqrt()
    edges = (expected_cells - grid.smooth(expected_cells, 1)).square().mean(0)
    # Glare is fitted only roughly, so where there is some, more is allowed.
    glare = grid.smooth(tone.glow.abs().mean(0), 2) + tone.glow.abs().mean()
    changed = _stands_out(colour_error, 2 * grid.smooth(edges, 0.7).sqrt() + glare, usable) & (
        seen > 0
    )

    # Fit its blur or sharpening in grey, and note the cells whose detail still does not fit.
    weights = quietest_grey(found_cells - expected_cells, (usable > 0) & ~_grown(changed))
    expected = tone.grey(known, weights)
    predicted = grid.on_grid(expected)
    predicted_detail = _detail(grid.planes_of(predicted), 4)
    shown = grid.spread(seen, grid.CANVAS)
    difference = grid.planes_of(
        grid.on_grid((torch.tensordot(weights, found, 1) - expected) * shown)
    )
    window = grid.spread(usable * ~_grown(changed), grid.GRID)
    kept = fit_filter(
        grid.spectrum_of(difference * window), grid.spectrum_of(predicted_detail * window)
    )
    lost = grid.planes_of(predicted * (1 - kept))
    difference += lost * grid.spread(seen, grid.GRID)
    contrast = _contrast(predicted_detail - lost)
    detail_error = _contrast(difference)
    changed |= _stands_out(detail_error, contrast, usable)
    content = usable * contrast / (contrast + CHANGE_LEVELS)

    # Whiten what is left. Changed cells get no weight, so a mark on other content proves nothing.
    counted = usable * ~_grown(changed)
    left = grid.spectrum_of(difference * grid.spread(counted, grid.GRID))
    residual = whiten(left, counted, predicted * kept) * kept.clamp(0, 1.5)
    # The outermost cells blend with whatever surrounds the picture, which is no change to it.
    rim = _grown(functional.pad(seen == 0, (1, 1, 1, 1), value=True))[1:-1, 1:-1]
    moved = (expected_cells - 127.5 * (term_cells[1:4] + 1)).square().mean(0)
    return Comparison(
        residual=grid.planes_of(residual),
        changed=(changed & ~rim).cpu().numpy(),
        content=content.cpu().numpy(),
        lost=changed.cpu().numpy(),
        tone=tone,
        recolouring=float(((moved * counted).sum() / counted.sum().clamp(min=1)).sqrt()),
        is_spoilt=bool(
            counted.sum() < (1 - SPOILT_SHARE) * usable.sum()
            or detail_error[usable > 0].median() > SPOILT_LEVELS
        ),
    )
