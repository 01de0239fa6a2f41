"""The null space of the text-embedding Jacobians, and its rotation by a key."""

import hashlib
from collections.abc import Iterator

import numpy as np
import torch

from watermark_engine.diffusion.denoiser import CLEAN, END_TOKEN, Denoiser
from watermark_engine.presets import KEY_BYTES

DIMENSIONS = 8
SAMPLING_STEPS = 50
# A singular value under this share of the largest is rounding error.
NEAR_ZERO = 1e-6


def text_jacobians(
    denoiser: Denoiser, null_text: torch.Tensor, steps: int = SAMPLING_STEPS
) -> Iterator[torch.Tensor]:
    """Equation 1 at each step of drawing one picture from the empty prompt."""
    config = denoiser.network.config
    shape = (1, config.in_channels, config.sample_size, config.sample_size)
    latents = torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(null_text)
    text = null_text.clone().requires_grad_()
    falling = denoiser.timesteps(steps)[::-1]
    for timestep, target in zip(falling, [*falling[1:], CLEAN], strict=True):
        noise = denoiser.predict_noise(latents, timestep, text)
        yield torch.autograd.grad(noise.mean(), text)[0][0, END_TOKEN]
        latents = denoiser.step(latents, noise.detach(), timestep, target)


def null_space(jacobians: torch.Tensor, dimensions: int = DIMENSIONS) -> torch.Tensor:
    """W: the right-singular vectors that follow the rank, as columns. Each Jacobian is a row."""
    # Rows of zeros change no singular vector, and let the sketch reach past the rank.
    padded = torch.nn.functional.pad(jacobians.cpu().double(), (0, 0, 0, dimensions))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        _, values, vectors = torch.svd_lowrank(padded, q=min(padded.shape))
    rank = min(int((values > NEAR_ZERO * values[0]).sum()), len(values) - dimensions)
    return vectors[:, rank : rank + dimensions].to(jacobians)


def rotation(key: bytes, dimensions: int = DIMENSIONS) -> np.ndarray:
    """Algorithm 1: the key's matrix in SO(m)."""
    if len(key) != KEY_BYTES:
        raise ValueError(f"A key has {KEY_BYTES} bytes.")
    seed = hashlib.shake_256(key).digest(32)
    # The seed's own SHAKE stream is the generator, so no library's release can change a matrix.
    draws = np.frombuffer(hashlib.shake_256(seed).digest(8 * dimensions**2), "<u8")
    q, r = np.linalg.qr(draws.reshape(dimensions, dimensions) / 2.0**63 - 1)
    # LAPACK's own signs would put every key's first column in the same half of the sphere.
    q *= np.sign(np.diag(r))
    if np.linalg.det(q) < 0:
        q[:, 0] *= -1
    return q


def keyed_direction(basis: torch.Tensor, key: bytes) -> torch.Tensor:
    """Equation 2: the first column of the rotated basis."""
    return basis @ basis.new_tensor(rotation(key, basis.shape[1])[:, 0])
