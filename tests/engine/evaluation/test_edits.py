import cv2
import numpy as np
import pytest
import torch

from tests.pictures import flat, photo
from tests.tiny_pipeline import save_tiny_pipeline
from watermark_engine.errors import Refusal
from watermark_engine.evaluation.denoisers import CODECS
from watermark_engine.evaluation.edits import PLAIN, load_edits
from watermark_engine.evaluation.settings import BLUR_CURVE, JPEG_CURVE, Settings

PIXELS = photo(2, 90, 70)


def loaded(name, **options):
    return load_edits(Settings(edits=(name,), **options)).ready[name]


def test_brightness_and_contrast_are_halved():
    assert PLAIN["brightness"](PIXELS, 0) == pytest.approx(PIXELS / 2, abs=1)
    lowered = PLAIN["contrast"](PIXELS, 0)
    assert lowered.std() == pytest.approx(PIXELS.std() / 2, rel=0.02)
    assert lowered.mean() == pytest.approx(PIXELS.mean(), abs=5)


def test_noise_has_the_papers_deviation_and_follows_the_seed():
    first, again, other = (PLAIN["noise"](flat(128, 99, 99), seed) for seed in (1, 1, 2))
    assert first.std() == pytest.approx(0.05 * 255, rel=0.02)
    assert (first == again).all() and (first != other).any()


def test_the_tables_blur_reaches_two_pixels():
    line = flat(0, 21, 21)
    line[:, 10] = 255
    assert np.flatnonzero(PLAIN["blur"](line, 0)[0, :, 0]).tolist() == [8, 9, 10, 11, 12]


def test_a_quarter_turn_loses_nothing():
    assert (np.rot90(PLAIN["rotation"](PIXELS, 0), -1) == PIXELS).all()


@pytest.mark.parametrize("curve", [JPEG_CURVE, BLUR_CURVE])
def test_each_point_of_a_curve_is_harsher_than_the_last(curve):
    psnrs = [cv2.PSNR(PIXELS, PLAIN[edit](PIXELS, 0)) for edit in curve]
    assert (np.diff(psnrs) < 0).all()


def test_combined_chains_the_edits_that_can_run_and_are_not_skipped():
    edits = load_edits(Settings(edits=("combined",), skip=("bm3d", "contrast", "blur")))
    assert edits.combined == ["brightness", "jpeg", "noise"]
    assert list(edits.not_run) == ["bmshj18", "cheng20", "regeneration"]
    expected = PLAIN["noise"](PLAIN["jpeg"](PLAIN["brightness"](PIXELS, 3), 3), 3)
    assert (edits.ready["combined"](PIXELS, 3) == expected).all()


def test_bm3d_removes_noise_even_from_a_grey_picture():
    pytest.importorskip("bm3d")
    noisy = PLAIN["noise"](flat(128, 32, 32), 0)[..., [0, 0, 0]]
    assert np.abs(loaded("bm3d")(noisy, 0) - 128.0).mean() < 4


def test_regeneration_redraws_the_picture_with_seeded_noise(tmp_path):
    edit = loaded("regeneration", regeneration=str(save_tiny_pipeline(tmp_path)))
    first, again, other = (edit(PIXELS, seed) for seed in (1, 1, 2))
    assert (first.shape, first.dtype) == (PIXELS.shape, np.uint8)
    assert (first == again).all() and (first != other).any()


@pytest.mark.parametrize("name", CODECS)
def test_a_codec_runs_on_the_weights_given_and_refuses_others(tmp_path, name):
    zoo = pytest.importorskip("compressai.zoo")
    codec, weights = zoo.image_models[CODECS[name]](1).eval(), tmp_path / "weights"
    torch.save(codec.state_dict(), weights)
    edit = loaded(name, **{name: str(weights)})
    square = PIXELS[:64, :64]
    theirs = codec(torch.tensor(square).permute(2, 0, 1)[None] / 255)["x_hat"][0].detach()
    assert edit(square, 0) == pytest.approx(
        255 * theirs.clamp(0, 1).permute(1, 2, 0).numpy(), abs=1
    )
    assert edit(PIXELS, 0).shape == PIXELS.shape

    weights.write_text("<html>Not found</html>")
    with pytest.raises(Refusal, match="does not hold"):
        loaded(name, **{name: str(weights)})
