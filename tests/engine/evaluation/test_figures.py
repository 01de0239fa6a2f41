import os

import numpy as np
import pytest
from PIL import Image

from tests.pictures import flat, photo
from watermark_engine.evaluation.bench import ssim
from watermark_engine.evaluation.folder import RESULTS_FILE, read_picture, readable_pictures
from watermark_engine.evaluation.results import mean, rate


def test_a_rates_interval_is_clopper_pearsons():
    assert rate([True] * 10) == pytest.approx({"count": 10, "of": 10, "low": 0.025**0.1, "high": 1})
    assert rate([]) == {"count": 0, "of": 0, "low": 0, "high": 1}


def test_a_means_interval_is_students():
    assert mean([1, 2, 3]) == pytest.approx({"mean": 2, "margin": 4.303 / 3**0.5}, 1e-3)
    assert mean([5]) == {"mean": 5, "margin": None}
    assert mean([]) == {"mean": None, "margin": None}


def test_ssim_of_two_flat_pictures_is_its_luminance_term():
    expected = (2 * 100 * 120 + 2.55**2) / (100**2 + 120**2 + 2.55**2)
    assert ssim(flat(100, 32, 32), flat(120, 32, 32)) == pytest.approx(expected)


def test_a_large_picture_is_shrunk_upright_and_in_shape(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(photo(0, 800, 200)).save(tmp_path / "a.jpg", exif=exif)
    assert read_picture(tmp_path / "a.jpg", 200).shape == (400, 100, 3)


def test_each_file_is_either_taken_or_named_with_its_reason(tmp_path):
    for number, name in enumerate(["a.png", "sub/b.jpg", ".hidden/c.png", "earlier/plot.png"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(photo(number, 64, 64)).save(tmp_path / name)
    (tmp_path / "earlier" / RESULTS_FILE).write_text("{}")
    Image.open(tmp_path / "a.png").save(tmp_path / "again.tif")
    Image.fromarray(np.zeros((40, 90), np.uint8)).save(tmp_path / "tiny.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "a.png").read_bytes()[:3000])
    (tmp_path / "link.png").symlink_to("absent.png")
    os.mkfifo(tmp_path / "pipe")

    skipped = {}
    taken = readable_pictures(tmp_path, 512, lambda path, why: skipped.update({path.name: why}))
    assert list(taken) == [tmp_path / "a.png", tmp_path / "sub/b.jpg"]
    reasons = {
        "again.tif": "same picture",
        "cut.png": "cut short",
        "link.png": "broken link",
        "pipe": "not an ordinary file",
        "tiny.png": "too small",
    }
    assert skipped.keys() == reasons.keys()
    assert all(reasons[name] in why for name, why in skipped.items())
