import numpy as np
import torch

from tests.pictures import photo
from watermark_engine.evaluation.calibration import calibrate
from watermark_engine.presets import PROFILE
from watermark_engine.profiles import Profile, install_profile, load_profile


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
