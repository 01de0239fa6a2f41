"""Adding a luma field to whole-number pixels."""

import numpy as np
import torch
from torch.nn import functional

LUMA = (0.299, 0.587, 0.114)
# How far each channel moves per level of luma. Unequal gains make the channels round at staggered
# thresholds, and leaning to green buys more luma for the same squared error; more would tint.
CHANNEL_GAINS = (0.85, 1.17, 0.52)
# Pixels worked on at once: small enough to stay in cache, large enough to hide torch's overhead.
STRIP_PIXELS = 1 << 18


def stretch(field: torch.Tensor, height: int, width: int) -> torch.Tensor:
    """The field resampled to cover a picture of this size."""
    if field.shape == (height, width):
        return field
    shrinks = height < field.shape[0] or width < field.shape[1]
    return functional.interpolate(
        field[None, None], (height, width), mode="bilinear", antialias=shrinks
    )[0, 0]


def as_colour(field: torch.Tensor) -> torch.Tensor:
    """The change to each channel, (3, H, W), that a luma field makes before rounding."""
    return field.new_tensor(CHANNEL_GAINS)[:, None, None] * field


def _is_neutral(pixels: np.ndarray) -> bool:
    """Whether a picture is black and white, which unequal gains would tint."""
    step = 1 + max(pixels.shape) // 256
    sample = pixels[::step, ::step]
    return bool((sample == sample[..., :1]).all())


def stamp(pixels: np.ndarray, field: torch.Tensor) -> np.ndarray:
    """Grey or RGB `pixels`, (H, W, 1 or 3), with the field (in 8-bit levels) added."""
    height, width = pixels.shape[:2]
    peak = np.iinfo(pixels.dtype).max
    gains = field.new_tensor((1,) if _is_neutral(pixels) else CHANNEL_GAINS) * (peak / 255)
    change = stretch(field, height, width)
    stamped = np.empty_like(pixels)
    rows = max(1, STRIP_PIXELS // width)
    for top in range(0, height, rows):
        strip = slice(top, top + rows)
        values = torch.from_numpy(pixels[strip].astype(np.float32)).to(field.device)
        values.addcmul_(change[strip, :, None], gains).round_().clamp_(0, peak)
        stamped[strip] = values.cpu().numpy()
    return stamped
