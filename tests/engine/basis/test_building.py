"""Building a profile."""

import json

import pytest
import torch
from click.testing import CliRunner

from registry.cli.basis import basis
from tests.engine.desk import png
from tests.pictures import photo
from tests.tiny_pipeline import save_tiny_pipeline
from watermark_engine.basis import building, probes
from watermark_engine.basis.kernels import band_kernels
from watermark_engine.presets import PROFILE
from watermark_engine.profiles import Profile, install_profile, load_profile
from watermark_engine.signal import grid
from watermark_engine.signal.chips import CHIP_SHAPE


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


def test_a_profile_number_cannot_change_its_meaning():
    with pytest.raises(ValueError, match="already"):
        install_profile(PROFILE, b"another")
