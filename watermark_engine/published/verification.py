"""The forward score gap of Equation 6."""

import numpy as np
import torch

from watermark_engine.diffusion.denoiser import END_TOKEN
from watermark_engine.published.pipeline import Pipeline

STEPS = 20
# How far the empty prompt is moved along a key's direction. The paper asks only that it be small.
GAMMA = 0.1


def score_gaps(
    pipeline: Pipeline, null_text: torch.Tensor, pixels: np.ndarray, directions: torch.Tensor
) -> np.ndarray:
    """G for each key's direction, a row each, along one DDIM inversion of the picture."""
    denoiser = pipeline.denoiser
    texts = null_text.repeat(len(directions), 1, 1)
    texts[:, END_TOKEN] += GAMMA * directions
    latents, gaps = pipeline.encode(pixels), np.zeros(len(directions))
    rising = denoiser.timesteps(STEPS)
    for timestep, target in zip(rising, [*rising[1:], rising[-1]], strict=True):
        noise = denoiser.predict_noise(latents, timestep)
        # One key at a time, so that both terms of a gap are rounded alike.
        gaps += [
            float((denoiser.predict_noise(latents, timestep, text[None]) - noise).double().mean())
            for text in texts
        ]
        latents = denoiser.step(latents, noise, timestep, target)
    return gaps
