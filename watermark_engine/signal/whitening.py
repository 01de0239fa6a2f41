"""Whitening: dividing each band and place by its own noise, as a matched filter needs."""

import math
from functools import cache

import torch

from watermark_engine.signal import grid

# Half-octave bands, each weighted by its own local noise. Those under 8 cycles hold some of the
# mark only where a window of the picture is read.
CENTRES = tuple(8 * 2 ** (step / 2) for step in range(-5, 9))
# From this frequency up, a band is split by orientation, so that an edge spoils only one part.
ORIENTED_FROM, ORIENTATIONS = 30, 4
# How many independent values a local noise estimate rests on: fewer follow edges more closely.
# With no reference the noise is the picture itself, which changes far more abruptly.
NOISE_SAMPLES, BLIND_NOISE_SAMPLES, GAIN_SAMPLES = 30, 4, 30
# How far the detail kept in one place is expected to stray from the picture's mean, as a variance.
GAIN_SPREAD = 0.1
# The least noise density, in levels squared per canvas pixel, so that no dead area dominates.
NOISE_FLOOR = 12.0


class Bands:
    """A group of band-pass filters, on the smallest grid that holds them all."""

    def __init__(self, centres: list[float], count: int, device: torch.device) -> None:
        self.size = min(grid.GRID, max(grid.CELLS, 2 ** math.ceil(math.log2(2.8 * centres[-1]))))
        angle = torch.atan2(*grid.frequencies(self.size, device))
        wedges = [torch.ones_like(angle)] if count == 1 else _wedges(angle, count)
        rings = [grid.ring(self.size, centre, 0.5, device) for centre in centres]
        self.filters = torch.stack([ring * wedge for ring in rings for wedge in wedges])
        counts = 2 * self.filters.square().sum((1, 2))
        self.density_per_power = (grid.CANVAS**2 / counts)[:, None, None]
        self._cells_per_sample = (grid.CELLS**2 / counts).tolist()

    def split(self, spectrum: torch.Tensor) -> torch.Tensor:
        return grid.planes_of(grid.regrid(spectrum, self.size) * self.filters)

    def join(self, bands: torch.Tensor) -> torch.Tensor:
        return grid.regrid((grid.spectrum_of(bands) * self.filters).sum(0), grid.GRID)

    def local_mean(self, planes: torch.Tensor, samples: float) -> torch.Tensor:
        widths = (math.sqrt(samples * cells / (4 * math.pi)) for cells in self._cells_per_sample)
        return grid.smooth(grid.pool(planes), tuple(widths))


def _wedges(angle: torch.Tensor, count: int) -> list[torch.Tensor]:
    turns = angle * count / math.pi
    away = [(turns - d + count / 2) % count - count / 2 for d in range(count)]
    return [torch.cos(distance.clamp(-1, 1) * math.pi / 2) for distance in away]


@cache
def _band_groups(device: torch.device) -> tuple[Bands, ...]:
    return (
        Bands([c for c in CENTRES if c < ORIENTED_FROM], 1, device),
        Bands([c for c in CENTRES if ORIENTED_FROM <= c < 60], ORIENTATIONS, device),
        Bands([c for c in CENTRES if 60 <= c < 100], ORIENTATIONS, device),
    )


def whiten(
    difference: torch.Tensor, seen: torch.Tensor, predicted: torch.Tensor | None = None
) -> torch.Tensor:
    """The spectrum of `difference` with each band and place divided by its noise density.

    `difference` and `predicted` are spectra on the grid, and `seen` is each cell's share that
    counts. Where the suspect kept more or less of the predicted detail than elsewhere, that is
    taken out of the difference, and the mark is expected to have fared likewise.
    """
    samples = BLIND_NOISE_SAMPLES if predicted is None else NOISE_SAMPLES
    total = torch.zeros_like(difference)
    for bands in _band_groups(difference.device):
        left = bands.split(difference)
        kept = torch.ones_like(seen)
        if predicted is not None:
            detail = bands.split(predicted)
            shared, power, noise = (
                bands.local_mean(product, GAIN_SAMPLES)
                for product in (left * detail, detail.square(), left.square())
            )
            gain = shared / (power + noise / (GAIN_SAMPLES * GAIN_SPREAD) + 1e-6)
            left -= grid.spread(gain, bands.size) * detail
            kept = (1 + gain).clamp(0, 1.5)
        present = bands.local_mean(seen.expand(len(left), -1, -1), samples) + 1e-3
        density = bands.local_mean(left.square(), samples) / present * bands.density_per_power
        weight = seen * kept / (density + NOISE_FLOOR)
        total += bands.join(left * grid.spread(weight, bands.size))
    return total


def whitened(canvas: torch.Tensor, seen: torch.Tensor | None = None) -> torch.Tensor:
    """A picture's own detail, which stands in for the residual where there is no reference."""
    seen = canvas.new_ones(grid.CELLS, grid.CELLS) if seen is None else seen
    return grid.planes_of(whiten(grid.on_grid(grid.luma(canvas)), seen))
