"""A closed-form estimate of LPIPS-VGG, for changes as small as a mark.

For such changes LPIPS is nearly quadratic: the change's power in each octave and cell, times a
sensitivity that depends on the picture there. The sensitivity is a fitted formula of local
contrast, brightness and colour.
"""

from dataclasses import dataclass
from functools import cache

import torch

from watermark_engine import grid

OCTAVES = (8, 16, 32, 64, 128, 256)
# Widths, in cells, of the neighbourhoods whose contrast counts: VGG's layers see ever further.
NEIGHBOURHOODS = (0.7, 2.5, 8.0)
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


def appearance(canvas: torch.Tensor) -> torch.Tensor:
    """What sensitivity is predicted from: (CELLS, CELLS, features)."""
    powers = octave_powers(grid.edge_free_spectrum(grid.luma(canvas)))
    contrast = torch.log(grid.smooth(powers, NEIGHBOURHOODS[0]) + FLAT_POWER)
    context = [grid.smooth(contrast, width) for width in NEIGHBOURHOODS[1:]]
    strongest = torch.log(grid.smooth(powers.sum(0, keepdim=True), NEIGHBOURHOODS[1]) + FLAT_POWER)
    colour = grid.pool(canvas)
    chroma = colour - colour.mean(0)
    colour_contrast = (chroma - grid.smooth(chroma, 1.5)).square().sum(0, keepdim=True)
    colourful = torch.log(grid.smooth(colour_contrast, 1.5) + FLAT_POWER)
    contrasts = torch.cat([contrast, *context, strongest, colourful]) / 3
    return torch.cat([contrasts, colour / 64 - 2]).permute(1, 2, 0)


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
