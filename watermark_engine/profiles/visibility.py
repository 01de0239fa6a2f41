"""A closed-form estimate of LPIPS-VGG, for changes as small as a mark.

For such changes LPIPS is nearly quadratic: the change's power in each octave and cell, times a
sensitivity that depends on the picture there. The sensitivity is a fitted formula of local
contrast, brightness and colour.
"""

from dataclasses import dataclass
from functools import cache

import torch

from watermark_engine.signal import grid

OCTAVES = (8, 16, 32, 64, 128, 256)
# The sizes at which a picture's contrast is taken.
SCALES = (512, 256, 128, 64, 32)
# Widths, in cells, of the neighbourhoods whose contrast counts: VGG's layers see ever further.
NEIGHBOURHOODS = (2.0, 7.0)
# Power in levels squared below which a place counts as flat: about that of 8-bit rounding.
FLAT_POWER = 0.02


@cache
def octave_filters(device: torch.device) -> tuple[torch.Tensor, ...]:
    """Each octave's filter, on the smallest grid that holds it."""
    sizes = (min(grid.CANVAS, max(grid.CELLS, 4 * centre)) for centre in OCTAVES)
    return tuple(grid.ring(s, centre, 1, device) for s, centre in zip(sizes, OCTAVES, strict=True))


def octave_powers(spectrum: torch.Tensor) -> torch.Tensor:
    """A canvas's power in each octave and cell, from its spectrum."""
    bands = (grid.regrid(spectrum, len(ring)) * ring for ring in octave_filters(spectrum.device))
    return torch.stack([grid.pool(grid.planes_of(band).square_()) for band in bands])


def _contrasts(luma: torch.Tensor) -> torch.Tensor:
    """Three log powers of a plane's gradient, by cell: typical, mean, and along the main edge.

    The first tells flat areas between lines from texture, and the last tells straight edges.
    """
    down, across = torch.gradient(luma)
    products = torch.stack([down.square(), across.square(), down * across])
    size = min(len(luma), grid.CELLS)
    typical = grid.pool((products[0] + products[1] + FLAT_POWER).log_(), size)
    vertical, horizontal, mixed = grid.smooth(grid.pool(products, size), 0.6)
    mean = (vertical + horizontal) / 2
    weakest = (mean - torch.hypot((vertical - horizontal) / 2, mixed)).clamp(min=0)
    powers = torch.stack([typical, (mean + FLAT_POWER).log(), (weakest + FLAT_POWER).log()])
    return grid.spread(powers, grid.CELLS)


def appearance(canvas: torch.Tensor) -> torch.Tensor:
    """What sensitivity is predicted from: (CELLS, CELLS, features)."""
    luma = grid.luma(canvas)
    local = torch.cat([_contrasts(grid.pool(luma, size)) for size in SCALES])
    context = [grid.smooth(local, width) for width in NEIGHBOURHOODS]
    colour = grid.pool(canvas)
    chroma = colour - colour.mean(0)
    colour_contrast = (chroma - grid.smooth(chroma, 1.5)).square().sum(0, keepdim=True)
    colourful = torch.log(grid.smooth(colour_contrast, 1.5) + FLAT_POWER)
    tone = torch.stack([colour.mean(0) / 64 - 2, chroma.square().sum(0).sqrt() / 64])
    return torch.cat([torch.cat([local, *context, colourful]) / 3, tone]).permute(1, 2, 0)


@dataclass(frozen=True)
class Formula:
    """Log sensitivity as a sum of sigmoid terms, which stays bounded on unfamiliar pictures."""

    slopes: torch.Tensor
    offsets: torch.Tensor
    weights: torch.Tensor
    levels: torch.Tensor

    def log_sensitivity(self, features: torch.Tensor) -> torch.Tensor:
        return torch.tanh(features @ self.slopes + self.offsets) @ self.weights + self.levels

    def sensitivity(self, canvas: torch.Tensor) -> torch.Tensor:
        """LPIPS per unit of power, in each octave and cell of this picture."""
        return self.log_sensitivity(appearance(canvas)).exp().permute(2, 0, 1)


def estimate_lpips(sensitivity: torch.Tensor, change: torch.Tensor) -> float:
    """The LPIPS-VGG of a change to the canvas's luma."""
    return (sensitivity * octave_powers(grid.spectrum_of(change))).sum(0).mean().item()
