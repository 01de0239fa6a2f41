"""Marking a picture as the paper does."""

import numpy as np
import torch

from watermark_engine.diffusion.networks import Lpips
from watermark_engine.errors import Refusal
from watermark_engine.published import bump
from watermark_engine.published.pipeline import STRIDE, Pipeline, as_batch, as_pixels

# One denoising step, at the schedule's least noisy timestep, with no noise added.
LOCK_IN = (0,)


def template_and_mask(
    direction: torch.Tensor, shape: torch.Size
) -> tuple[torch.Tensor, torch.Tensor]:
    three_bands = bump.bands(direction, shape)
    template = bump.blend(three_bands)
    # The initial difference is the template times a scalar, which cancels in the ratio.
    mask = bump.segment(template, noise=bump.BAND_WEIGHTS[0] * float(three_bands[0].std()))
    if not mask.any():
        raise Refusal("empty_mask", "The likelihood-ratio mask selects no cell of this picture.")
    return template, mask


def embed(
    pipeline: Pipeline, lpips: Lpips, pixels: np.ndarray, direction: torch.Tensor
) -> np.ndarray:
    """The picture, marked along a key's direction."""
    original, clean = as_batch(pixels, pipeline.device, STRIDE), pipeline.encode(pixels)
    # The paper's `keep_pixels`: what the autoencoder loses of the picture is put back.
    lost = original - pipeline.decode(clean)
    template, mask = template_and_mask(direction, clean.shape[1:])
    features = lpips.features(original)

    def lpips_at(alpha: float) -> float:
        changed = pipeline.decode(clean + bump.bump(alpha, template, mask)) + lost
        return lpips.distance(features, changed)

    alpha = bump.pivot(bump.largest_alpha(lpips_at), template, mask, direction)
    locked = pipeline.denoiser.denoise(clean + bump.bump(alpha, template, mask), LOCK_IN)
    return as_pixels(pipeline.decode(locked) + lost, pixels)
