"""From a keyed direction to the change in the latents: bands, mask, strength and pivot."""

import math
from collections.abc import Callable

import torch

from watermark_engine.diffusion import selection

TILES = 2
# The high band's stop radius, in cycles per latent cell: a quarter of the highest frequency.
STOP_RADIUS = 0.125
# High, middle and low.
BAND_WEIGHTS = (0.2, 0.4, 0.4)
FALSE_DISCOVERY_RATE = 0.01
# The alternative's mean shift, in deviations. Much more voids the paper's p-values; less empties
# the mask.
SHIFT = 0.6
# The bump's norm is GAIN times the paper's scalar, which starts at the first of these values.
FIRST_SCALAR, LEAST_SCALAR = 3.2e-3, 8e-4
GAIN = 5
LPIPS_BUDGET = 0.008
BISECTIONS = 6
PIVOT_ITERATIONS = 20
DAMPING = 5e-4


def bands(direction: torch.Tensor, shape: torch.Size) -> torch.Tensor:
    """The high, middle and low bands, each of unit norm, for latents of shape (C, h, w)."""
    channels, height, width = shape
    tile = (channels, math.ceil(height / TILES), math.ceil(width / TILES))
    repeated = direction.repeat(math.ceil(math.prod(tile) / len(direction)))[: math.prod(tile)]
    keyed = repeated.reshape(tile).repeat(1, TILES, TILES)[:, :height, :width]
    radius = torch.hypot(torch.fft.fftfreq(height)[:, None], torch.fft.fftfreq(width))
    high = torch.fft.ifft2(torch.fft.fft2(keyed) * (radius > STOP_RADIUS).to(keyed)).real

    y, x = (torch.linspace(-1, 1, cells).to(keyed) * math.pi / 2 for cells in (height, width))
    middle = (y.cos()[:, None] * x.cos()).expand(shape)
    return torch.stack([band / band.norm() for band in (high, middle, torch.ones_like(keyed))])


def blend(three_bands: torch.Tensor) -> torch.Tensor:
    """Equation 3."""
    return torch.tensordot(three_bands.new_tensor(BAND_WEIGHTS), three_bands, 1)


def segment(difference: torch.Tensor, noise: float) -> torch.Tensor:
    """Equation 4's mask: the cells whose initial difference is more than noise."""
    ratios = selection.log_likelihood_ratios(
        difference, difference.new_tensor(SHIFT * noise), noise
    )
    return selection.benjamini_hochberg(selection.two_sided_p_values(ratios), FALSE_DISCOVERY_RATE)


def bump(alpha: float, template: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """The masked template, with a norm of `alpha`."""
    gated = mask * template
    return alpha * gated / gated.norm()


def largest_alpha(lpips_at: Callable[[float], float]) -> float:
    """The strongest bump within the LPIPS budget, or the weakest allowed if none is."""
    within, beyond = GAIN * LEAST_SCALAR, GAIN * FIRST_SCALAR
    if lpips_at(beyond) <= LPIPS_BUDGET:
        return beyond
    for _ in range(BISECTIONS):
        middle = (within + beyond) / 2
        within, beyond = (middle, beyond) if lpips_at(middle) <= LPIPS_BUDGET else (within, middle)
    return within


def pivot(
    alpha: float, template: torch.Tensor, mask: torch.Tensor, direction: torch.Tensor
) -> float:
    """Algorithm 2's Gauss-Newton loop. With a binary mask every step is zero (Theorem 0.1)."""
    weights = 1 - mask.to(template)
    jacobian = direction[: len(template), None, None].expand_as(template)
    for _ in range(PIVOT_ITERATIONS):
        residual = bump(alpha, template, mask)
        slope = (jacobian * weights * residual).sum()
        alpha -= float(slope / ((jacobian * weights * jacobian).sum() + DAMPING))
    return alpha
