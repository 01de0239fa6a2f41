"""The stages that run the networks. The weights are random, so nothing here measures robustness."""

import numpy as np
import pytest
import torch

from tests.engine.evaluation.support import real_lpips
from tests.pictures import photo
from tests.tiny_pipeline import TEXT_WIDTH
from watermark_engine.diffusion.denoiser import END_TOKEN
from watermark_engine.published import verification
from watermark_engine.published.method import PublishedMethod
from watermark_engine.published.nullspace import text_jacobians
from watermark_engine.published.pipeline import as_pixels

PIXELS = photo(1, 75, 68)


@pytest.fixture(scope="module")
def method(pipeline):
    return PublishedMethod(pipeline, real_lpips(), [PIXELS])


def test_a_jacobian_is_the_mean_noises_slope_along_the_end_token(pipeline):
    denoiser, text = pipeline.denoiser, pipeline.denoiser.null_text
    jacobian = next(text_jacobians(denoiser, text))
    latents = torch.randn(1, 4, 8, 8, generator=torch.Generator().manual_seed(0))
    step = torch.zeros_like(text)
    step[0, END_TOKEN] = 0.1 * jacobian / jacobian.norm()
    above, below = (denoiser.predict_noise(latents, 980, text + s).mean() for s in (step, -step))
    assert float(above - below) / 0.2 == pytest.approx(float(jacobian.norm()), rel=0.05)


def test_the_basis_lies_in_the_null_space_of_the_denoiser(pipeline, method):
    jacobians = torch.stack(list(text_jacobians(pipeline.denoiser, pipeline.denoiser.null_text)))
    assert method.basis.shape == (TEXT_WIDTH, 8)
    assert (jacobians @ method.basis).norm() < 1e-4 * jacobians.norm()


def test_marking_keeps_the_pictures_own_pixels_but_for_the_lock_in(pipeline, method, monkeypatch):
    locked = method.mark(PIXELS, bytes(32))
    assert (locked.shape, locked.dtype) == (PIXELS.shape, np.uint8)
    monkeypatch.setattr("watermark_engine.diffusion.denoiser.Denoiser.denoise", lambda _, z, t: z)
    unlocked = method.mark(PIXELS, bytes(32))
    redrawn = as_pixels(pipeline.decode(pipeline.encode(PIXELS)), PIXELS)
    errors = [np.abs(p.astype(int) - PIXELS).mean() for p in (unlocked, locked, redrawn)]
    assert 0 < errors[0] < min(errors[1], errors[2] / 10)


def test_the_gap_is_zero_for_no_offset_and_odd_in_a_small_one(pipeline):
    direction = torch.ones(TEXT_WIDTH) / TEXT_WIDTH**0.5
    none, forward, back = verification.score_gaps(
        pipeline, pipeline.denoiser.null_text, PIXELS, torch.tensor([[0], [1], [-1]]) * direction
    )
    assert none == 0 != forward
    assert back == pytest.approx(-forward, rel=0.1)


def test_calibration_gives_fresh_random_keys_a_deviation_near_one(method):
    rng = np.random.default_rng(1)
    scores = method.scores(PIXELS, [rng.bytes(32) for _ in range(12)])
    assert 0.5 < scores.std(ddof=1) < 1.6
