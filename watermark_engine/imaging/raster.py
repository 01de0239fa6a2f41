"""Decoded pixels, and how they look."""

import logging
import math
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
import pyvips
import torch
from torch.nn import functional

from watermark_engine.imaging.stamp import stamp

# The cache would keep unmarked pictures in memory after their job.
pyvips.cache_set_max(0)
logging.getLogger("pyvips").setLevel(logging.ERROR)

GREY, RGB, CMYK = 1, 3, 4
# For each EXIF orientation, what makes stored pixels upright: transpose, then reverse the rows,
# then reverse the columns.
_TURNS = {
    1: (False, 1, 1),
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def to_upright(stored: np.ndarray, orientation: int) -> np.ndarray:
    transposes, rows, columns = _TURNS[orientation]
    turned = stored.swapaxes(0, 1) if transposes else stored
    return np.ascontiguousarray(turned[::rows, ::columns])


def to_stored(upright: np.ndarray, orientation: int) -> np.ndarray:
    return to_upright(upright, {6: 8, 8: 6}.get(orientation, orientation))


def fit(width: int, height: int, max_pixels: int) -> tuple[int, int]:
    """The largest size of the same shape within `max_pixels`; never larger than the picture."""
    scale = min(1, math.sqrt(max_pixels / (width * height)))
    return max(1, int(width * scale)), max(1, int(height * scale))


def shrink(
    pixels: np.ndarray, size: tuple[int, int], extent: tuple[float, float] | None = None
) -> np.ndarray:
    """The one resampling behind every view, from grey or RGB to RGB.

    `extent` is the picture's exact width and height, if its last pixels are partly padding.
    """
    width, height = extent or pixels.shape[1::-1]
    if (width, height) != size:
        # The 1e-6 keeps torch from rounding the size down. It also needs a writable array.
        scales = (size[1] + 1e-6) / height, (size[0] + 1e-6) / width
        writable = np.require(pixels, requirements=["C", "W"])
        planes = torch.from_numpy(writable)[None].permute(0, 3, 1, 2)
        small = functional.interpolate(planes, None, scales, "bicubic", antialias=True)
        pixels = small[0, :, : size[1], : size[0]].permute(1, 2, 0).numpy()
    return pixels.repeat(RGB, 2) if pixels.shape[2] == GREY else pixels.copy()


@dataclass(frozen=True)
class Raster:
    # (H, W, C), uint8 or uint16 over the type's whole range. Colour channels come first.
    samples: np.ndarray
    colours: int
    # Whether the channel after the colours is transparency. Any others pass through untouched.
    has_alpha: bool
    bits: int

    @classmethod
    def from_vips(cls, image: pyvips.Image) -> Self:
        samples = np.frombuffer(image.write_to_memory(), "u2" if image.format == "ushort" else "u1")
        colours = CMYK if image.interpretation == "cmyk" else GREY if image.bands < 3 else RGB
        shaped = samples.reshape(image.height, image.width, image.bands)
        return cls(shaped, colours, image.bands > colours, 8 * samples.itemsize)

    def to_vips(self) -> pyvips.Image:
        names = {GREY: ("b-w", "grey16"), RGB: ("srgb", "rgb16"), CMYK: ("cmyk", "cmyk")}
        height, width, bands = self.samples.shape
        memory = np.ascontiguousarray(self.samples).data.cast("B")
        kind = "ushort" if self.is_deep else "uchar"
        image = pyvips.Image.new_from_memory(memory, width, height, bands, kind)
        return image.copy(interpretation=names[self.colours][self.is_deep])

    @property
    def size(self) -> tuple[int, int]:
        return self.samples.shape[1], self.samples.shape[0]

    @property
    def is_deep(self) -> bool:
        return self.samples.dtype == np.uint16

    @property
    def peak(self) -> int:
        return 65535 if self.is_deep else 255

    @property
    def extra_channels(self) -> int:
        return int(self.samples.shape[2]) - self.colours

    def with_8_bits(self) -> Self:
        if not self.is_deep:
            return self
        flat = cv2.convertScaleAbs(self.samples.reshape(len(self.samples), -1), alpha=1 / 257)
        return replace(self, samples=flat.reshape(self.samples.shape), bits=8)

    def without_alpha(self) -> "Raster":
        """The colour channels, laid on white."""
        if not self.extra_channels:
            return self
        image = self.to_vips()[: self.colours + self.has_alpha]
        if self.has_alpha:
            white = 0 if self.colours == CMYK else self.peak
            image = image.flatten(background=white, max_alpha=self.peak)
        return replace(Raster.from_vips(image), bits=self.bits)

    def shown(self) -> "Raster":
        """Grey or RGB on white, with no colour management."""
        opaque = self.without_alpha()
        if self.colours != CMYK:
            return opaque
        # Black ink darkens the light that the other inks leave, as transparency over black does.
        light = opaque.to_vips().invert().copy(interpretation="rgb16" if self.is_deep else "srgb")
        return Raster.from_vips(light.flatten(background=0, max_alpha=self.peak))

    def view(self, max_pixels: int) -> np.ndarray:
        return shrink(self.shown().with_8_bits().samples, fit(*self.size, max_pixels))

    def clearness(self, max_pixels: int) -> np.ndarray | None:
        """How much of the ground shows through each pixel of the view, to 255, if any does."""
        alpha = self.samples[..., self.colours : self.colours + self.has_alpha]
        if not self.has_alpha or alpha.min() == self.peak:
            return None
        return 255 - Raster(alpha.copy(), GREY, False, self.bits).view(max_pixels)[..., 0]

    def stamped(self, field: torch.Tensor) -> Self:
        """With the field added to every pixel that can be seen."""
        lit = self.samples[..., : min(self.colours, RGB)]
        # More ink is less light.
        return self.recoloured(stamp(lit, -field if self.colours == CMYK else field))

    def recoloured(self, colours: np.ndarray) -> Self:
        """With new values in the first channels, except where nothing can be seen."""
        if colours.shape == self.samples.shape:
            return replace(self, samples=colours)
        samples = self.samples.copy()
        seen = samples[..., self.colours, None] > 0 if self.has_alpha else True
        np.copyto(samples[..., : colours.shape[2]], colours, where=seen)
        return replace(self, samples=samples)


def psnr(before: Raster, after: Raster) -> float:
    """Between two shown rasters of one size."""
    if before.is_deep != after.is_deep:
        before, after = before.with_8_bits(), after.with_8_bits()
    first, second = np.broadcast_arrays(before.samples, after.samples)
    rows = len(first)
    return min(99.0, cv2.PSNR(first.reshape(rows, -1), second.reshape(rows, -1), before.peak))
