"""The edits that redraw a picture, each of which needs a package or weights of its own."""

import pickle
import warnings

import numpy as np
import torch

from watermark_engine.errors import Refusal
from watermark_engine.evaluation.method import Edit
from watermark_engine.evaluation.settings import NotRun, Settings
from watermark_engine.published.pipeline import Pipeline, as_batch, as_pixels

BM3D_SIGMA = 0.1
# CompressAI's names for the paper's two codecs.
CODECS = {"bmshj18": "bmshj2018-hyperprior", "cheng20": "cheng2020-anchor"}
CODEC_STRIDE = 64
# Noise is added up to the first, then removed in the strides of a 50-step sampler.
REGENERATION_TIMESTEPS = (60, 40, 20, 0)


def load_bm3d(settings: Settings) -> Edit:
    try:
        from bm3d import bm3d_rgb
    except ImportError as error:
        raise NotRun("needs the package `bm3d`") from error

    def denoised(pixels: np.ndarray, seed: int) -> np.ndarray:
        # BM3D divides each opponent colour by its range, which is zero in a grey picture.
        dither = np.random.default_rng(seed).uniform(-1e-3, 1e-3, pixels.shape)
        levels = 255 * bm3d_rgb((pixels + dither) / 255, BM3D_SIGMA)
        return levels.round().clip(0, 255).astype(np.uint8)

    return denoised


def load_codec(name: str, settings: Settings) -> Edit:
    weights, device = getattr(settings, name), settings.device
    if weights is None:
        raise NotRun(f"needs its weights, given with `--{name}`")
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            from compressai.zoo import load_state_dict
            from compressai.zoo.image import model_architectures
    except ImportError as error:
        raise NotRun(f"needs the package `compressai` ({error})") from error
    try:
        state = load_state_dict(torch.load(weights, map_location="cpu", weights_only=True))
        codec = model_architectures[CODECS[name]].from_state_dict(state)
    except (pickle.UnpicklingError, EOFError, KeyError, RuntimeError, AttributeError) as error:
        detail = f"{weights} does not hold CompressAI's weights for {CODECS[name]}."
        raise Refusal("bad_weights", detail) from error
    codec.eval().requires_grad_(False).to(device)

    def compressed(pixels: np.ndarray, seed: int) -> np.ndarray:
        return as_pixels(255 * codec(as_batch(pixels, device, CODEC_STRIDE) / 255)["x_hat"], pixels)

    return compressed


def load_regeneration(settings: Settings) -> Edit:
    if settings.regeneration is None:
        raise NotRun("needs a diffusion checkpoint, given with `--regeneration`")
    pipeline = Pipeline(settings.regeneration, settings.device)

    def regenerated(pixels: np.ndarray, seed: int) -> np.ndarray:
        clean = pipeline.encode(pixels)
        noise = clean.new_tensor(np.random.default_rng(seed).standard_normal(clean.shape))
        noisy = pipeline.denoiser.noised(clean, noise, REGENERATION_TIMESTEPS[0])
        redrawn = pipeline.denoiser.denoise(noisy, REGENERATION_TIMESTEPS)
        return as_pixels(pipeline.decode(redrawn), pixels)

    return regenerated
