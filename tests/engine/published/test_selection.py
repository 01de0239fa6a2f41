import numpy as np
import pytest
import torch
from scipy import stats

from watermark_engine.diffusion.selection import (
    benjamini_hochberg,
    exact_p_values,
    log_likelihood_ratios,
    two_sided_p_values,
)
from watermark_engine.published import bump


def normal(seed, *shape):
    return torch.from_numpy(np.random.default_rng(seed).standard_normal(shape))


def test_the_ratio_is_the_difference_of_two_normal_log_densities():
    observed, expected = normal(0, 50), normal(1, 50)
    truth = stats.norm.logpdf(observed, expected, 0.7) - stats.norm.logpdf(observed, 0, 0.7)
    assert log_likelihood_ratios(observed, expected, 0.7).numpy() == pytest.approx(truth)


def test_p_values_keep_their_precision_far_into_the_tail():
    z = torch.tensor([0.0, -1.96, 8.0])
    assert two_sided_p_values(z).numpy() == pytest.approx(2 * stats.norm.sf(z.abs()), 1e-4, 0)


def test_exact_p_values_are_uniform_under_the_null_whatever_is_expected():
    p_values = exact_p_values(2 * normal(0, 5000), 10 * normal(1, 5000), 2.0)
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_exact_p_values_are_small_only_on_the_expected_side():
    p_values = exact_p_values(torch.tensor(-5.0), torch.tensor([-1.0, 1.0, 0.0]), 1.0)
    assert p_values.tolist() == pytest.approx([0, 1, 1], abs=1e-6)


@pytest.mark.parametrize("power", [0.2, 1, 3, 8])
def test_selection_agrees_with_scipy(power):
    p_values = np.random.default_rng(1).uniform(size=(4, 9, 7)) ** power
    expected = stats.false_discovery_control(p_values.ravel()).reshape(p_values.shape) <= 0.1
    assert (benjamini_hochberg(torch.from_numpy(p_values), 0.1).numpy() == expected).all()


@pytest.mark.parametrize(("share", "shift"), [(0, 0), (0.05, 7), (0.5, 6)])
def test_the_mask_controls_the_false_discovery_rate(share, shift):
    real = torch.arange(2000) < 2000 * share
    masks = torch.stack([bump.segment(0.3 * (d + shift * real), 0.3) for d in normal(2, 200, 2000)])
    false_shares = (masks & ~real).sum(1) / masks.sum(1).clamp(min=1)
    assert false_shares.mean() <= bump.FALSE_DISCOVERY_RATE
    # An empty mask would control the rate too.
    assert masks[:, real].sum() >= 0.3 * 200 * real.sum()
