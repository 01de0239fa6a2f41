"""Comparing an aligned suspect with a registered picture: its residual, and what was changed."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from watermark_engine.reading.prediction import colour_terms, fit_colours, fit_filter
from watermark_engine.signal import grid
from watermark_engine.signal.geometry import overlap, warp
from watermark_engine.signal.whitening import whiten, whitened

# A cell has changed when it differs by more than all of these together: so many levels, a multiple
# of the picture's usual difference, and a share of the contrast there, which codecs disturb.
CHANGE_LEVELS, CHANGE_OVER_USUAL, CHANGE_OVER_CONTRAST = 9.0, 3.5, 0.5


@dataclass(frozen=True)
class Comparison:
    # On the grid: what the suspect holds beyond its reference, each part over its noise density.
    residual: torch.Tensor
    # Whether each cell differs from the reference.
    changed: np.ndarray
    # The share of the picture's contrast, where it was compared, that is gone or replaced.
    replaced: float = 0.0


def _seen_cells(placement: np.ndarray, device: str) -> torch.Tensor:
    shown = torch.from_numpy(overlap(placement, grid.GRID)).to(device)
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
    reference: np.ndarray,
    suspect: np.ndarray,
    placement: np.ndarray,
    device: str,
    part: np.ndarray | None = None,
) -> Comparison:
    """If `part` is given, only that part of the picture is fitted and read."""
    seen = usable = _seen_cells(placement, device)
    if part is not None:
        usable = seen * (grid.pool(torch.from_numpy(part).to(device)) > 0.99)
    if not usable.any():
        return Comparison(seen.new_zeros(grid.GRID, grid.GRID), np.zeros(seen.shape, bool))

    # Fit the suspect's colours and shading from the reference, and note the cells that do not fit.
    found = grid.canvas_of(warp(suspect, placement, grid.CANVAS), device)
    terms = colour_terms(grid.canvas_of(reference, device))
    term_cells, found_cells = grid.pool(terms), grid.pool(found)
    mix, shading = fit_colours(term_cells, found_cells, usable)
    expected_cells = torch.tensordot(mix, term_cells, 1) * shading
    colour_error = (found_cells - expected_cells).square().mean(0).sqrt()
    edges = (expected_cells - grid.smooth(expected_cells, 1)).square().mean(0)
    changed = _stands_out(colour_error, 2 * grid.smooth(edges, 0.7).sqrt(), usable) & (seen > 0)

    # Fit its blur or sharpening in luma, and note the cells whose detail still does not fit.
    expected = torch.tensordot(grid.luma(mix), terms, 1) * grid.spread(shading, grid.CANVAS)
    predicted = grid.on_grid(expected)
    predicted_detail = _detail(grid.planes_of(predicted), 4)
    shown = grid.spread(seen, grid.CANVAS)
    difference = grid.planes_of(grid.on_grid((grid.luma(found) - expected) * shown))
    window = grid.spread(usable * ~_grown(changed), grid.GRID)
    kept = fit_filter(
        grid.spectrum_of(difference * window), grid.spectrum_of(predicted_detail * window)
    )
    lost = grid.planes_of(predicted * (1 - kept))
    difference += lost * grid.spread(seen, grid.GRID)
    contrast = _contrast(predicted_detail - lost)
    changed |= _stands_out(_contrast(difference), contrast, usable)
    content = usable * contrast / (contrast + CHANGE_LEVELS)
    replaced = float((content * changed).sum() / content.sum().clamp(min=1))

    # Whiten what is left. Changed cells get no weight, so a mark on other content proves nothing.
    counted = usable * ~_grown(changed)
    left = grid.spectrum_of(difference * grid.spread(counted, grid.GRID))
    residual = whiten(left, counted, predicted * kept) * kept.clamp(0, 1.5)
    # The outermost cells blend with whatever surrounds the picture, which is no change to it.
    rim = _grown(functional.pad(seen == 0, (1, 1, 1, 1), value=True))[1:-1, 1:-1]
    return Comparison(grid.planes_of(residual), (changed & ~rim).cpu().numpy(), replaced)
