"""Where each band of the mark goes. The mask depends on the picture alone, never on the chips."""

import numpy as np
import torch

from watermark_engine.profiles import Profile
from watermark_engine.profiles.visibility import OCTAVES
from watermark_engine.signal import grid

# Each band's share of the power where the picture hides anything. With no reference the picture
# itself is the noise, and it is weakest in the high band.
BAND_SHARES = (0.35, 0.42, 0.23)
BLIND_BAND_SHARES = (0.05, 0.3, 0.65)
# The LPIPS per unit of squared error at which a preset's two budgets run out together.
LPIPS_PER_POWER = 0.009
# A cell's power halves at a sensitivity called the knee, which is chosen from this range. Its top
# favours texture even when LPIPS is to spare, and its bottom keeps some power in flat areas.
KNEE_RANGE = (0.001, 0.05)
# Eyes see slow mottle in a sky that VGG does not, so this share of the middle band's sensitivity
# is added to the low band's.
MOTTLE = 0.15
# Each band's mask is blurred by so many cells. More wastes budget; less spills power out of band.
SOFTNESS = (1.5, 0.8, 0.5)


def band_sensitivity(profile: Profile, sensitivity: torch.Tensor) -> torch.Tensor:
    """LPIPS per unit of each band's power, from that of each octave."""
    rings = torch.stack([grid.ring(grid.GRID, f, 1, sensitivity.device) for f in OCTAVES])
    mix = torch.einsum("byx,oyx->bo", profile.band_spectra, rings.square())
    return torch.tensordot(mix / mix.sum(1, keepdim=True), sensitivity, 1)


def make_mask(
    profile: Profile,
    sensitivity: torch.Tensor,
    blind: bool,
    side: int,
    preference: torch.Tensor | float = 1,
) -> torch.Tensor:
    """Each band's amplitude in each cell, with a mean total power of one.

    `side` is the picture's shorter side in pixels, which limits the frequencies it can hold.
    `preference` is a further factor on the power, by band and cell.
    """
    cost = band_sensitivity(profile, sensitivity)
    smoothed = grid.smooth(cost, SOFTNESS)
    smoothed[0] += MOTTLE * smoothed[1]
    fits = grid.cycles(grid.GRID, cost.device) < 0.4 * side
    held = (profile.band_spectra * fits).sum((1, 2)) / profile.band_spectra.sum((1, 2))
    shares = cost.new_tensor(BLIND_BAND_SHARES if blind else BAND_SHARES) * held.square()

    # The highest knee that LPIPS can afford gives the most even mask.
    knees = cost.new_tensor(np.geomspace(*KNEE_RANGE, 24))
    powers = preference * shares[:, None, None] / (1 + smoothed / knees[:, None, None, None])
    powers /= powers.sum(1).mean((1, 2))[:, None, None, None]
    affordable = (powers * cost).sum(1).mean((1, 2)) <= LPIPS_PER_POWER
    return powers[max(int(affordable.sum()) - 1, 0)].sqrt()
