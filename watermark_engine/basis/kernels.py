"""Shaping the decoder's lift into the three keyed bands."""

import math

import torch
from torch.nn import functional

from watermark_engine.profiles import STRIDE
from watermark_engine.signal import grid

# In cycles per picture. Lower would mottle skies; higher dies in recompression and resizing.
BAND_EDGES = (9, 20, 46, 108)
# How many octaves a band takes to fade out. A sharper edge needs a wider kernel.
EDGE_OCTAVES = 0.5
KERNEL_SIZE = 96
# How hard the basis leans to the null space. More costs dimensions, which cap z in a small crop.
NULL_SPACE_POWER = 0.5


def _full_cycles() -> torch.Tensor:
    axis = torch.fft.fftfreq(grid.GRID, 1 / grid.GRID)
    return torch.hypot(axis[:, None], axis).clamp(min=1)


def band_shapes() -> torch.Tensor:
    """Each band's amplitude by frequency, with equal power in each octave."""
    cycles = _full_cycles()
    above = torch.log2(cycles / torch.tensor(BAND_EDGES)[:, None, None]) / EDGE_OCTAVES
    rise = (above.clamp(-0.5, 0.5) + 0.5) * math.pi / 2
    return rise[:-1].sin() * rise[1:].cos() / cycles


def equalised_lift(lift: torch.Tensor) -> torch.Tensor:
    """The lift's spectra on the grid, (4, GRID, GRID), scaled to unit power at each frequency."""
    size = lift.shape[-1]
    placed = functional.pad(lift, (0, grid.CANVAS - size) * 2).roll((-size // 2,) * 2, (-2, -1))
    spectra = torch.fft.fft2(grid.planes_of(grid.regrid(grid.spectrum_of(placed), grid.GRID)))
    power = spectra.abs().square().sum(0)
    return spectra / (power + 1e-7 * power.max()).sqrt()


def smooth_spectrum(half_plane: torch.Tensor) -> torch.Tensor:
    """A noisy measurement over the `rfft2` of a canvas or part of one, smoothed, on the grid.

    Its logarithm is fitted by a few terms in radius and angle, the same in every quadrant.
    """

    def terms(vertical: torch.Tensor, horizontal: torch.Tensor) -> torch.Tensor:
        radius = torch.hypot(vertical, horizontal).clamp(BAND_EDGES[0] / 1.5, grid.GRID / 2)
        octave, angle = torch.log2(radius / 32), torch.atan2(vertical, horizontal)
        waves = [torch.cos(turns * angle) for turns in (0, 2, 4)]
        return torch.stack([octave**power * wave for power in range(4) for wave in waves], -1)

    size = len(half_plane)
    vertical, horizontal = (
        f * grid.CANVAS / size for f in grid.frequencies(size, half_plane.device)
    )
    radius = torch.hypot(vertical, horizontal)
    used = (radius > BAND_EDGES[0] / 1.5) & (radius < grid.GRID / 2)
    # Each octave counts alike, though the higher ones hold far more frequencies.
    weight = 1 / radius[used, None]
    fit = torch.linalg.lstsq(
        terms(vertical, horizontal)[used] * weight,
        half_plane[used, None].clamp(min=1e-3 * half_plane[used].max()).log() * weight,
    ).solution
    axis = torch.fft.fftfreq(grid.GRID, 1 / grid.GRID)
    return (terms(axis[:, None], axis) @ fit)[..., 0].exp()


def lean_to_null_space(spectra: torch.Tensor, merit: torch.Tensor, power: float) -> torch.Tensor:
    """Remix the latent channels, at each latent frequency, towards the directions of most merit.

    `merit` is survival per unit of LPIPS at each pixel frequency. One latent frequency feeds
    several of those, its aliases, in a mix that depends on the direction among the channels.
    """

    def by_latent_frequency(planes: torch.Tensor) -> torch.Tensor:
        split = planes.reshape(-1, STRIDE, grid.CELLS, STRIDE, grid.CELLS)
        return split.permute(2, 4, 1, 3, 0).flatten(2, 3)

    aliases = by_latent_frequency(spectra).to(torch.complex128)
    pixel_directions, sizes, latent_directions = torch.linalg.svd(aliases, full_matrices=False)
    merits = pixel_directions.mH @ (by_latent_frequency(merit).double() * pixel_directions)
    values, vectors = torch.linalg.eigh(merits)
    leaning = vectors * values[..., None, :] ** (power / 2) @ vectors.mH
    leant = pixel_directions @ leaning * sizes[..., None, :] @ latent_directions
    split = leant.unflatten(2, (STRIDE, STRIDE)).permute(4, 2, 0, 3, 1)
    return split.reshape(spectra.shape).to(spectra.dtype)


def band_kernels(
    lift: torch.Tensor, merit: torch.Tensor, power: float = NULL_SPACE_POWER
) -> torch.Tensor:
    """The kernels of a profile: random chips give each band a power of one."""
    equalised = equalised_lift(lift)
    spectra = torch.stack([lean_to_null_space(equalised * s, merit, power) for s in band_shapes()])
    centred = torch.fft.ifft2(spectra).real.roll((KERNEL_SIZE // 2,) * 2, (-2, -1))
    taper = torch.hann_window(KERNEL_SIZE).sqrt()
    kernels = centred[..., :KERNEL_SIZE, :KERNEL_SIZE] * taper * taper[:, None]
    return kernels * STRIDE / kernels.square().sum((1, 2, 3), keepdim=True).sqrt()
