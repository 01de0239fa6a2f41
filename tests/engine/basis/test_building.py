"""The basis command and the estimate, against real networks."""

import json

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from registry.cli.basis import basis
from tests.engine.desk import png
from tests.pictures import chart, photo
from tests.tiny_pipeline import save_tiny_pipeline
from watermark_engine import api
from watermark_engine.basis import building, probes
from watermark_engine.basis.kernels import band_kernels
from watermark_engine.diffusion.networks import Lpips
from watermark_engine.diffusion.survey import Backbone
from watermark_engine.diffusion.survival import keeping
from watermark_engine.evaluation.calibration import calibrate
from watermark_engine.imaging.stamp import as_colour
from watermark_engine.presets import PROFILE
from watermark_engine.profiles import Profile, install_profile, load_profile
from watermark_engine.signal import grid
from watermark_engine.signal.chips import CHIP_SHAPE


@pytest.mark.parametrize("picture", [photo(21), chart(22)], ids=["photo", "chart"])
def test_real_lpips_is_within_the_standard_limit(picture):
    marked, lpips = api.mark(picture, api.new_key()), Lpips()
    before, after = (grid.canvas_of(pixels, "cpu")[None] for pixels in (picture, marked.pixels))
    real = lpips.distance(lpips.features(before), after)
    assert real <= 0.015
    assert 0.3 < real / marked.lpips < 1.9


def test_the_lift_of_a_linear_decoder_is_its_kernel():
    torch.manual_seed(0)
    kernel = torch.randn(4, 1, 24, 24)

    class Linear:
        def encode(self, pictures):
            return torch.nn.functional.conv2d(pictures[:, :1], kernel, stride=8, padding=8) / 1e3

        def decode(self, latents):
            decoded = torch.nn.functional.conv_transpose2d(latents, kernel, stride=8, padding=8)
            return decoded.expand(-1, 3, -1, -1)

    lift, _ = probes.probe_autoencoder(Linear(), [torch.zeros(3, 512, 512)])
    assert torch.allclose(lift, torch.nn.functional.pad(kernel[:, 0], (8,) * 4), atol=1e-2)


def test_the_null_space_leans_to_frequencies_of_merit():
    lift = load_profile(PROFILE).decoder_lift
    across = torch.fft.fftfreq(grid.GRID).abs()
    merit = torch.where(across > across[:, None], 9.0, 1.0)

    def favoured_share(power):
        spectra = torch.fft.fft2(band_kernels(lift, merit, power)[0], (grid.GRID, grid.GRID))
        energy = spectra.abs().square().sum(0)
        return (energy[merit > 1].sum() / energy.sum()).item()

    assert favoured_share(0) == pytest.approx(0.5, abs=0.05)
    assert favoured_share(1) > 0.8


def test_power_goes_where_the_probe_survives():
    torch.manual_seed(0)
    profile, canvas = load_profile(PROFILE), grid.canvas_of(photo(1), "cpu")
    probe = profile.lift(torch.randn(CHIP_SHAPE).sign())
    bump = as_colour(grid.planes_of(grid.regrid(grid.spectrum_of(probe.sum(0)), grid.CANVAS)))
    bump[..., 256:] = 0
    factor = keeping(profile, probe, canvas, canvas, canvas + bump + torch.randn_like(bump))
    assert factor[..., :24].min() > 20 * factor[..., 40:].max()


def test_a_batch_is_halved_until_it_fits_in_memory():
    class Cramped:
        def encode(self, pictures):
            if len(pictures) > 2:
                raise torch.OutOfMemoryError
            return pictures

        def decode(self, latents):
            return latents + 1

    backbone = Backbone.__new__(Backbone)
    backbone._autoencoder = Cramped()
    canvases = torch.arange(5.0).reshape(5, 1, 1, 1)
    assert backbone.redraw(canvases).flatten().tolist() == [1, 2, 3, 4, 5]


def test_a_basis_is_built_from_a_checkpoint_with_a_unet(tmp_path, monkeypatch):
    monkeypatch.setattr(building, "FITTING_STEPS", 40)
    checkpoint = save_tiny_pipeline(tmp_path / "checkpoint")
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "photo.png").write_bytes(png(photo(1)))
    (tmp_path / "in" / "notes.txt").write_text("not a picture")
    arguments = [str(tmp_path / "in"), str(tmp_path), "--number=4000", f"--checkpoint={checkpoint}"]

    result = CliRunner().invoke(basis, arguments, catch_exceptions=False)
    assert "Skipped notes.txt" in result.output
    assert json.loads((tmp_path / "4000.json").read_text())["checkpoints"][0]["unet"]
    built = Profile.unpack(4000, (tmp_path / "4000.safetensors").read_bytes(), "cpu")
    powers = built.lift(torch.randn(CHIP_SHAPE).sign()).square().mean((1, 2))
    assert powers.tolist() == pytest.approx([1, 1, 1], abs=0.3)
    assert "exists" in CliRunner().invoke(basis, arguments).output


def test_calibration_passes_a_sound_profile_and_fails_a_fragile_one():
    views = [photo(seed, 256, 256) for seed in range(10)]
    assert calibrate(PROFILE, views).passed
    assert "at least 10" in calibrate(PROFILE, views[:3]).failures[0]

    sound = load_profile(PROFILE)
    # A checkerboard at the grid's finest pitch, which no JPEG keeps.
    ripple = torch.tensor(np.indices((96, 96)).sum(0) % 2 * 2 - 1) * sound.kernels.abs().mean(
        (0, 1)
    )
    narrow = (ripple * 4 / ripple.norm() / 2).expand_as(sound.kernels)
    install_profile(
        4001, Profile(4001, narrow, sound.visibility, sound.decoder_lift, sound.merit).pack()
    )
    assert "was found in" in calibrate(4001, views).failures[0]


def test_a_profile_number_cannot_change_its_meaning():
    with pytest.raises(ValueError, match="already"):
        install_profile(PROFILE, b"another")
