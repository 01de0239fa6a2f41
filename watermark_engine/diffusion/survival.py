"""Where in a picture a mark outlasts the autoencoder."""

import torch

from watermark_engine.diffusion.selection import benjamini_hochberg, exact_p_values
from watermark_engine.profiles import Profile
from watermark_engine.signal import grid

# In cells, for each band: wide enough to hold a few independent values of it.
WINDOWS = (3.0, 1.5, 1.0)
# The share of selected cells in which the probe may in truth have vanished.
FALSE_DISCOVERY_RATE = 0.05
# What a cell keeps of its power when it is not selected. Other edits may still spare it.
UNSELECTED = 0.3
# The autoencoder's error density, in levels squared, below which a cleaner place gains no more.
CLEAN_DENSITY = 80.0
# How far power follows clarity. Much higher, and it gathers in too few places to outlast a crop.
FOLLOWING = 1.25
# The autoencoder all but drops the high band. It keeps this much of its share, for the serial.
LEAST_BAND = 0.35


def keeping(
    profile: Profile,
    probe: torch.Tensor,
    canvas: torch.Tensor,
    redrawn: torch.Tensor,
    redrawn_with_probe: torch.Tensor,
) -> torch.Tensor:
    """A factor for the mark's power in each band and cell.

    A cell is selected where the likelihood ratio says that the probe came through. It then counts
    by what a reader would get there: the squared share that survived, over the autoencoder's error.
    """
    filters = (profile.band_spectra / profile.band_spectra.amax((1, 2), keepdim=True)).sqrt()
    frequencies = 2 * filters.square().sum((1, 2), keepdim=True)

    def split(change: torch.Tensor) -> torch.Tensor:
        return grid.planes_of(grid.on_grid(grid.luma(change)) * filters)

    def local(planes: torch.Tensor) -> torch.Tensor:
        return grid.smooth(grid.pool(planes), WINDOWS)

    sent = grid.planes_of(grid.spectrum_of(probe.sum(0)) * filters)
    received = split(redrawn_with_probe - redrawn)
    sent_power = local(sent.square())
    survived = local(received * sent) / sent_power
    stray = (local(received.square()) - survived.square() * sent_power).clamp(min=1e-4)
    window_cells = 4 * torch.pi * sent.new_tensor(WINDOWS)[:, None, None] ** 2
    uncertainty = (stray / sent_power * grid.CELLS**2 / (window_cells * frequencies)).sqrt()
    p_values = exact_p_values(survived, torch.ones_like(survived), uncertainty)
    selected = benjamini_hochberg(p_values, FALSE_DISCOVERY_RATE).float()

    error = local(split(redrawn - canvas).square()) * grid.CANVAS**2 / frequencies
    clarity = survived.clamp(0.1, 1).square() / (error + CLEAN_DENSITY)
    factor = grid.smooth((UNSELECTED + (1 - UNSELECTED) * selected) * clarity**FOLLOWING, WINDOWS)
    by_band = factor.mean((1, 2), keepdim=True)
    return factor / by_band * (by_band / by_band.mean()).clamp(min=LEAST_BAND)
