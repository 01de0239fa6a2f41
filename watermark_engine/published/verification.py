"""The forward score gap of Equation 6."""

from collections.abc import Sequence

import numpy as np
import torch

from watermark_engine.diffusion.denoiser import END_TOKEN
from watermark_engine.published.pipeline import Pipeline

STEPS = 20
# How far the empty prompt is moved along a key's direction. The paper asks only that it be small.
GAMMA = 0.1


def score_gaps(
    pipeline: Pipeline,
    null_text: torch.Tensor,
    pixels: np.ndarray,
    directions: Sequence[torch.Tensor],
) -> np.ndarray:
    """G for each key's direction, along one DDIM inversion of the picture."""
    denoiser = pipeline.denoiser
    texts = null_text.repeat(len(directions), 1, 1)
    texts[:, END_TOKEN] += GAMMA * torch.stack(list(directions))
    latents, gaps = pipeline.encode(pixels), np.zeros(len(directions))
    rising = denoiser.timesteps(STEPS)
    for timestep, target in zip(rising, [*rising[1:], rising[-1]], strict=True):
        noise = denoiser.predict_noise(latents, timestep)
        # One key at a time: a batch would round differently, by as much as a gap.
        gaps += [
            float((denoiser.predict_noise(latents, timestep, text[None]) - noise).double().mean())
            for text in texts
        ]
        latents = denoiser.step(latents, noise, timestep, target)
    return gaps
