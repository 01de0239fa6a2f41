"""Properties of the transforms under the mark."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from tests.pictures import photo
from watermark_engine.imaging.stamp import LUMA, stamp
from watermark_engine.presets import PROFILE
from watermark_engine.profiles import STRIDE, load_profile
from watermark_engine.reading import align
from watermark_engine.retrieval.features import detect, extent, grey_of
from watermark_engine.signal import grid
from watermark_engine.signal.chips import CHIP_SHAPE
from watermark_engine.signal.geometry import TURNS, distance, turned, turned_cosines, warp
from watermark_engine.signal.grid import cosine_spectrum
from watermark_engine.signal.serial import (
    SYMBOLS,
    VALUES,
    spell,
    symbol_plane,
    symbol_scores,
)

quick = settings(max_examples=10, deadline=None, derandomize=True)
seeds = st.integers(0, 2**31)


def noise(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


@quick
@given(seeds)
def test_projecting_is_the_transpose_of_lifting(seed):
    profile = load_profile(PROFILE)
    chips, fields = noise(seed, *CHIP_SHAPE), noise(seed + 1, 3, grid.GRID, grid.GRID)
    lifted, projected = (
        (profile.lift(chips) * fields).sum(),
        (profile.project(fields) * chips).sum(),
    )
    assert lifted.item() == pytest.approx(projected.item(), abs=0.05)


def test_the_lift_is_a_transposed_convolution_of_unit_power():
    profile, chips = load_profile(PROFILE), noise(0, *CHIP_SHAPE).sign()
    half = profile.kernels.shape[-1] // 2
    direct = functional.conv_transpose2d(chips[2:], profile.kernels[2, :, None], stride=STRIDE)[
        0, 0
    ]
    lifted = profile.lift(chips)
    inner = slice(half, grid.GRID - half)
    assert torch.allclose(lifted[2, inner, inner], direct[half:, half:][inner, inner], atol=1e-3)
    assert lifted.square().mean((1, 2)).tolist() == pytest.approx([1, 1, 1], abs=0.15)


@quick
@given(st.integers(1, 100), st.integers(-100, 100))
def test_regridding_keeps_a_wave_in_place(across, down):
    def wave(size):
        centres = (torch.arange(size) + 0.5) / size
        return torch.cos(2 * torch.pi * (across * centres + down * centres[:, None]) + 1)

    for old, new in ((512, 256), (256, 512)):
        moved = grid.planes_of(grid.regrid(grid.spectrum_of(wave(old)), new))
        assert torch.allclose(moved, wave(new), atol=1e-3)


def test_a_slope_has_no_fine_detail_once_its_edges_are_freed():
    slope = torch.linspace(0, 255, 256) + torch.linspace(0, 99, 256)[:, None]
    assert grid.planes_of(grid.edge_free_spectrum(slope)).std() < 1


@quick
@given(seeds, st.binary(min_size=1, max_size=32))
def test_symbol_scores_undo_symbol_planes(seed, secret):
    amounts = noise(seed, SYMBOLS, VALUES)
    spectrum = cosine_spectrum(symbol_plane(amounts, secret))
    assert torch.allclose(symbol_scores(spectrum, secret), amounts, atol=1e-4)


@quick
@given(seeds, st.integers(0, 2**32 - 1))
def test_a_spelt_serial_leads_its_rivals(seed, serial):
    host = 0.12 * noise(seed, SYMBOLS, VALUES)
    amounts = spell(serial, host)
    assert amounts.norm().item() == pytest.approx(1, abs=1e-4)
    assert bytes((host + amounts).argmax(1).tolist()) == serial.to_bytes(SYMBOLS, "big")


@quick
@given(seeds, st.sampled_from([np.uint8, np.uint16]))
def test_stamping_adds_the_field_to_the_luma(seed, depth):
    level = np.iinfo(depth).max / 255
    pixels = (photo(1, 96, 64).clip(20, 235) * level).astype(depth)
    field = 2 * noise(seed, 64, 96)
    change = (stamp(pixels, field).astype(float) - pixels) / level
    assert np.abs(change @ LUMA - field.numpy()).max() <= 0.51 / level + 0.01


@pytest.mark.parametrize("turn", TURNS)
def test_turning_agrees_with_warping(turn):
    square = noise(0, 32, 32)
    assert turned(square, turn).numpy() == pytest.approx(warp(square.numpy(), turn, 32), abs=1e-3)


@pytest.mark.parametrize("turn", TURNS)
def test_turning_a_spectrum_agrees_with_turning_its_plane(turn):
    plane = noise(0, grid.GRID, grid.GRID)
    expected = cosine_spectrum(turned(plane, turn))
    assert torch.allclose(turned_cosines(cosine_spectrum(plane), turn), expected, atol=1e-3)


def test_mirrored_features_are_those_of_the_mirrored_picture():
    grey = grey_of(photo(1, 320, 320))
    derived = detect(grey, grey.size, 200).mirrored()
    real = detect(np.ascontiguousarray(grey[::-1]), grey.size, 400)
    places = derived.places + 1j * extent(grey.shape).imag
    apart = abs(places[:, None] - real.places) + abs(derived.frames[:, None] - real.frames)
    mine, theirs = np.nonzero(apart < 0.002)
    assert len(mine) > 50
    assert np.median(np.unpackbits(derived.codes[mine] ^ real.codes[theirs], axis=1).sum(1)) < 16


@quick
@given(seeds)
def test_refinement_finds_a_placement_to_a_fifth_of_a_pixel(seed):
    grey = grey_of(photo(2))
    truth = np.eye(3) + np.random.default_rng(seed).uniform(-0.006, 0.006, (3, 3))
    suspect = 0.7 * warp(grey, np.linalg.inv(truth), 512) + 20
    placement = np.eye(3)
    for size in (align.COARSE, align.MIDDLE, align.FINE):
        placement = align.refine(grey, suspect, placement, size)
    assert distance(truth, placement) * 512 < 0.2
