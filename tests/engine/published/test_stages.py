"""The stages that need no network, held to the paper's own statements."""

import hashlib

import numpy as np
import pytest
import torch

from watermark_engine.published import bump
from watermark_engine.published.embedding import template_and_mask
from watermark_engine.published.nullspace import keyed_direction, null_space, rotation

SHAPE = torch.Size((4, 64, 64))
KEYS = [np.random.default_rng(seed).bytes(32) for seed in range(400)]
BASIS = torch.linalg.qr(torch.randn(1024, 8, generator=torch.Generator().manual_seed(0))).Q
DIRECTION = keyed_direction(BASIS, KEYS[0])


@pytest.mark.parametrize("dimensions", [1, 2, 7, 8, 16])
def test_the_rotation_is_in_so_m_and_deterministic(dimensions):
    for key in (bytes(32), b"\xff" * 32, *KEYS[:50]):
        q = rotation(key, dimensions)
        np.testing.assert_allclose(q.T @ q, np.eye(dimensions), atol=1e-12)
        assert np.linalg.det(q) == pytest.approx(1)
        assert (q == rotation(key, dimensions)).all()


def test_the_rotation_is_the_qr_factor_of_the_keys_stream():
    stream = hashlib.shake_256(hashlib.shake_256(KEYS[0]).digest(32)).digest(512)
    draws = [int.from_bytes(stream[at : at + 8], "little") / 2**64 for at in range(0, 512, 8)]
    r = rotation(KEYS[0]).T @ (2 * np.reshape(draws, (8, 8)) - 1)
    assert np.tril(r, -1) == pytest.approx(0, abs=1e-12)
    assert (np.diag(r)[1:] > 0).all()


def test_keys_point_every_way():
    columns = np.array([rotation(key)[:, 0] for key in KEYS])
    assert np.abs(columns.mean(0)).max() < 0.06
    assert columns.T @ columns / len(KEYS) == pytest.approx(np.eye(8) / 8, abs=0.03)


def test_a_short_key_is_refused():
    with pytest.raises(ValueError, match="32 bytes"):
        rotation(b"short")


@pytest.mark.parametrize(("rows", "rank"), [(20, 20), (30, 5), (200, 56)])
def test_the_null_space_is_orthonormal_and_unseen_by_the_jacobians(rows, rank):
    torch.manual_seed(rows)
    jacobians = torch.randn(rows, rank) @ torch.randn(rank, 64)
    basis = null_space(jacobians)
    torch.testing.assert_close(basis.T @ basis, torch.eye(8))
    assert (jacobians @ basis).norm() < 1e-5 * jacobians.norm()
    assert torch.equal(basis, null_space(jacobians))


def test_jacobians_of_full_rank_give_their_least_sensitive_directions():
    basis = null_space(torch.diag(torch.linspace(5, 1, 20)))
    assert basis[12:].square().sum() == pytest.approx(8)


@pytest.mark.parametrize("shape", [SHAPE, torch.Size((4, 9, 23))])
def test_the_bands_are_those_of_equation_3(shape):
    three_bands = bump.bands(DIRECTION, shape)
    high, middle, low = three_bands
    assert three_bands.flatten(1).norm(dim=1).tolist() == pytest.approx([1, 1, 1], 1e-4)
    assert high.mean().abs() < 1e-6
    assert middle[:, 0].abs().max() < 1e-6 < middle[:, 1:-1, 1:-1].min()
    assert low.min() == low.max()
    torch.testing.assert_close(bump.blend(three_bands), 0.2 * high + 0.4 * middle + 0.4 * low)


def test_the_keyed_band_is_high_passed_and_tiled_twice_each_way():
    high = bump.bands(DIRECTION, SHAPE)[0]
    torch.testing.assert_close(high, high[:, :32, :32].repeat(1, 2, 2))
    assert torch.fft.fft2(high)[:, :6, :6].abs().max() < 1e-4


def test_unrelated_keys_give_nearly_the_same_template():
    first, second = (template_and_mask(BASIS[:, n], SHAPE)[0].flatten() for n in (0, 1))
    assert torch.cosine_similarity(first, second, 0) == pytest.approx(0.93, abs=0.01)


def test_the_bump_has_the_asked_norm_and_stays_inside_a_sparse_mask():
    template, mask = template_and_mask(DIRECTION, SHAPE)
    change = bump.bump(0.016, template, mask)
    assert 0.05 < mask.float().mean() < 0.12
    assert change.norm() == pytest.approx(0.016, 1e-4)
    assert not change[~mask].any()


@pytest.mark.parametrize(("reaches_budget_at", "alpha"), [(1, 0.016), (0.01, 0.01), (1e-4, 0.004)])
def test_bisection_finds_the_largest_alpha_in_the_papers_range(reaches_budget_at, alpha):
    found = bump.largest_alpha(lambda a: bump.LPIPS_BUDGET * (a / reaches_budget_at) ** 2)
    assert alpha - 2e-4 < found <= alpha


@pytest.mark.parametrize("key", KEYS[:5], ids=range(5))
def test_the_pivots_step_is_zero_as_theorem_0_1_says(key):
    direction = keyed_direction(BASIS, key)
    assert bump.pivot(0.016, *template_and_mask(direction, SHAPE), direction) == 0.016


def test_the_pivot_moves_once_the_mask_is_soft():
    template, mask = template_and_mask(DIRECTION, SHAPE)
    assert bump.pivot(0.016, template, 0.5 * mask, DIRECTION) != pytest.approx(0.016)
