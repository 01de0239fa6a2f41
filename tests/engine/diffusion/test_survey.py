"""The estimate against real LPIPS, and the diffusion mode's survey."""

import pytest
import torch

from tests.pictures import chart, photo
from watermark_engine import api
from watermark_engine.diffusion.networks import Lpips
from watermark_engine.diffusion.survey import Backbone
from watermark_engine.diffusion.survival import keeping
from watermark_engine.imaging.stamp import as_colour
from watermark_engine.presets import PROFILE
from watermark_engine.profiles import load_profile
from watermark_engine.signal import grid
from watermark_engine.signal.chips import CHIP_SHAPE


@pytest.mark.parametrize("picture", [photo(21), chart(22)], ids=["photo", "chart"])
def test_real_lpips_is_within_the_standard_limit(picture):
    marked, lpips = api.mark(picture, api.new_key()), Lpips()
    before, after = (grid.canvas_of(pixels, "cpu")[None] for pixels in (picture, marked.pixels))
    real = lpips.distance(lpips.features(before), after)
    assert real <= 0.015
    assert 0.3 < real / marked.lpips < 1.9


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
