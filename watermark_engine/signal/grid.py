"""The square grids that every picture is stretched over, and filters on them.

Frequencies are in cycles per picture, so they mean the same on each grid and at any picture size.
"""

import math
from functools import cache, lru_cache

import cv2
import numpy as np
import torch
from scipy.fft import dct
from torch.nn import functional

from watermark_engine.imaging.stamp import LUMA

# Visibility is judged, and a suspect is compared with its reference, at this size.
CANVAS = 512
# The mark is made and read at this size, which holds up to 128 cycles.
GRID = 256
# Chips, masks and local statistics: the autoencoder's latent grid for a canvas.
CELLS = 64
# Shrinking by more than this with no filter folds fine detail into the mark's bands.
ALIASING = 1.25
# OpenCV samples no picture with a side over 32,767.
LONGEST_SIDE = 32_000


def resize(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    if pixels.shape[:2] == (height, width):
        return pixels
    old_height, old_width = pixels.shape[:2]
    least = min(width, old_width), min(height, old_height)
    mixed = least not in ((width, height), (old_width, old_height))
    if mixed and max(old_width / width, old_height / height) > ALIASING:
        # OpenCV filters only when neither side grows.
        pixels = resize(pixels, *least)
    shrinks = width * height < pixels.shape[0] * pixels.shape[1]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    return cv2.resize(pixels, (width, height), interpolation=method)


def shrink(pixels: np.ndarray, max_pixels: int) -> np.ndarray:
    """`pixels` in the same shape, with no more than about `max_pixels`."""
    height, width = pixels.shape[:2]
    scale = min(1, math.sqrt(max_pixels / (height * width)))
    return resize(pixels, max(1, round(width * scale)), max(1, round(height * scale)))


def canvas_of(view: np.ndarray, device: str | torch.device) -> torch.Tensor:
    """An RGB view stretched over the canvas: float (3, CANVAS, CANVAS) in 8-bit levels."""
    return channels_of(resize(view, CANVAS, CANVAS), device)


def channels_of(view: np.ndarray, device: str | torch.device) -> torch.Tensor:
    return torch.from_numpy(view.transpose(2, 0, 1).astype(np.float32, order="C")).to(device)


def luma(rgb: torch.Tensor) -> torch.Tensor:
    return torch.tensordot(rgb.new_tensor(LUMA), rgb, 1)


@cache
def frequencies(size: int, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """Vertical and horizontal cycles at each entry of an `rfft2` of this size."""
    vertical = torch.fft.fftfreq(size, 1 / size, device=device)
    horizontal = torch.fft.rfftfreq(size, 1 / size, device=device)
    return vertical[:, None], horizontal[None]


def cycles(size: int, device: torch.device) -> torch.Tensor:
    return torch.hypot(*frequencies(size, device))


def ring(size: int, centre: float, octaves: float, device: torch.device) -> torch.Tensor:
    """A band-pass filter. The squares of rings that stand `octaves` apart add up to one."""
    distance = torch.log2(cycles(size, device).clamp(min=1e-3) / centre) / octaves
    return torch.cos(distance.clamp(-1, 1) * math.pi / 2).clamp(min=0)


def spectrum_of(planes: torch.Tensor) -> torch.Tensor:
    return torch.fft.rfft2(planes, norm="forward")


def planes_of(spectrum: torch.Tensor) -> torch.Tensor:
    return torch.fft.irfft2(spectrum, norm="forward")


@cache
def cosines(device: torch.device) -> torch.Tensor:
    """The orthonormal DCT of the grid's size, as a matrix."""
    return torch.tensor(dct(np.eye(GRID), norm="ortho", axis=0)).float().to(device)


def cosine_spectrum(planes: torch.Tensor) -> torch.Tensor:
    return cosines(planes.device) @ planes @ cosines(planes.device).T


@cache
def _recentre(old: int, new: int, device: torch.device) -> torch.Tensor:
    """The phase that keeps pixel centres in place when a grid changes size."""
    vertical, horizontal = frequencies(min(old, new), device)
    return torch.exp(1j * math.pi * (1 / new - 1 / old) * (vertical + horizontal))


def regrid(spectrum: torch.Tensor, size: int) -> torch.Tensor:
    """A spectrum cut or padded to another grid: resampling with no blur and no aliasing."""
    old = spectrum.shape[-2]
    if old == size:
        return spectrum
    half = min(old, size) // 2
    phase = _recentre(old, size, spectrum.device)
    result = spectrum.new_zeros((*spectrum.shape[:-2], size, size // 2 + 1))
    for rows in (slice(half), slice(1 - half, None)):
        result[..., rows, :half] = spectrum[..., rows, :half] * phase[rows, :half]
    return result


def pool(planes: torch.Tensor, size: int = CELLS) -> torch.Tensor:
    """The mean of each cell."""
    factor = planes.shape[-1] // size
    if factor == 1:
        return planes
    rows = planes.unflatten(-2, (size, factor)).mean(-2)
    return rows @ _averager(planes.shape[-1], size, planes.device)


@cache
def _averager(old: int, new: int, device: torch.device) -> torch.Tensor:
    return torch.eye(new, device=device).repeat_interleave(old // new, 0) * (new / old)


def spread(cells: torch.Tensor, height: int, width: int | None = None) -> torch.Tensor:
    """Cell values interpolated onto a finer grid, which is square unless a width is given."""
    down, across = (
        _interpolator(cells.shape[-1], n, cells.device) for n in (height, width or height)
    )
    return down.T @ (cells @ across)


@lru_cache(maxsize=32)
def _interpolator(old: int, new: int, device: torch.device) -> torch.Tensor:
    return functional.interpolate(torch.eye(old, device=device)[None], new, mode="linear")[0]


def smooth(cells: torch.Tensor, sigma: float | tuple[float, ...]) -> torch.Tensor:
    """A Gaussian local mean, with one width for all planes or one for each."""
    weights = _gaussian(cells.shape[-1], sigma, cells.device)
    return weights @ cells @ weights.mT


@cache
def _gaussian(size: int, sigma: float | tuple[float, ...], device: torch.device) -> torch.Tensor:
    places = torch.arange(size, device=device)
    distance = (places[:, None] - places) / torch.tensor(sigma, device=device)[..., None, None]
    # The tails are cut because subnormal floats are slow.
    weights = torch.exp(-(distance**2) / 2) * (distance.abs() < 4)
    return weights / weights.sum(-1, keepdim=True)


def edge_free_spectrum(plane: torch.Tensor) -> torch.Tensor:
    """The spectrum of a plane without the jumps that the FFT sees where its edges meet.

    This is the periodic part of Moisan's periodic-plus-smooth decomposition.
    """
    size = plane.shape[-1]
    down = torch.fft.rfft(plane[-1] - plane[0])[None]
    across = torch.fft.fft(plane[:, -1] - plane[:, 0])[:, None]
    per_down, per_across = _edge_responses(size, plane.device)
    return spectrum_of(plane) - down * per_down - across * per_across


def on_grid(plane: torch.Tensor) -> torch.Tensor:
    """A canvas plane's edge-free spectrum, cut to the frequencies that the grid holds."""
    return regrid(edge_free_spectrum(plane), GRID)


@cache
def _edge_responses(size: int, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    vertical, horizontal = (torch.exp(2j * math.pi * f / size) for f in frequencies(size, device))
    laplacian = (2 * (vertical.real + horizontal.real - 2)).clamp(max=-1e-9) * size**2
    return (1 - vertical) / laplacian, (1 - horizontal) / laplacian
