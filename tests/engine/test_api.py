import io

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image

from benchmarks.disguises import levels
from tests.engine.desk import jpeg
from tests.pictures import flat, photo
from watermark_engine import api
from watermark_engine.errors import Refusal

KEY = bytes(range(32))


def test_the_api_finds_a_mark_with_the_original():
    original = photo(1, 700, 500)
    marked = api.mark(original, KEY)
    suspect = jpeg(marked.pixels[50:350, 100:500])
    assert api.detect(suspect, KEY, marked.copy_id, original=original).found
    assert not api.detect(suspect, api.new_key(), marked.copy_id, original=original).found
    assert not api.detect(original, KEY, marked.copy_id, original=original).found
    assert not api.detect(photo(2), KEY, marked.copy_id, original=original).found


def test_the_api_finds_a_mark_without_the_original():
    marked = api.mark(photo(1), KEY, keep_reference=False)
    assert api.detect(np.rot90(jpeg(marked.pixels)), KEY, marked.copy_id).found
    assert not api.detect(photo(1), KEY, marked.copy_id).found


@pytest.mark.parametrize("pixels", [flat().astype(float), flat()[..., 0], flat(128, 500, 20)])
def test_the_api_names_what_is_wrong_with_an_array(pixels):
    with pytest.raises(Refusal, match=r"uint8|too small"):
        api.mark(pixels, KEY)


def test_a_key_of_the_wrong_length_is_an_error():
    with pytest.raises(ValueError, match="32 bytes"):
        api.mark(photo(1), b"password")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize(("maker", "reader"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_mark_is_read_on_another_device(maker, reader):
    marked = api.mark(photo(1), KEY, device=maker)
    here, there = (
        api.detect(jpeg(marked.pixels), KEY, marked.copy_id, original=photo(1), device=device)
        for device in (maker, reader)
    )
    assert there.found
    assert there.z == pytest.approx(here.z, rel=0.02)


def test_a_mark_moved_to_another_picture_is_not_vouched_for():
    marked = api.mark(photo(1), KEY, keep_reference=False)
    forged = levels(photo(60) + 3.0 * (marked.pixels.astype(int) - photo(1)))

    assert api.detect(forged, KEY, marked.copy_id).relation == "unchecked"
    assert not api.detect(forged, KEY, marked.copy_id, original=photo(1)).found


def test_the_relation_says_what_the_mark_lies_on(monkeypatch):
    marked = api.mark(photo(1), KEY)
    patched = marked.pixels.copy()
    patched[150:350, 150:350] = photo(60)[150:350, 150:350]

    def answer(suspect):
        detection = api.detect(suspect, KEY, marked.copy_id, original=photo(1))
        return detection.found, detection.relation

    assert answer(marked.pixels) == (True, "whole")
    assert answer(marked.pixels[:300]) == (True, "part")
    assert answer(patched) == (True, "altered")
    assert answer(photo(1)) == (False, None)
    monkeypatch.setattr("watermark_engine.reading.tracing.MOST_REPLACED", 0.01)
    assert answer(patched) == (False, "moved")


def test_testing_for_many_copies_raises_the_threshold():
    marked = api.mark(photo(1), KEY, keep_reference=False)
    alone, among = (api.detect(marked.pixels, KEY, marked.copy_id, copies=n) for n in (1, 1000))
    assert among.log10_false_match == pytest.approx(alone.log10_false_match + 3)
    too_many = 10 ** round(-5 - alone.log10_false_match)
    assert not api.detect(marked.pixels, KEY, marked.copy_id, copies=too_many).found
    with pytest.raises(ValueError, match="at least 1"):
        api.detect(marked.pixels, KEY, marked.copy_id, copies=0)


def in_mode(mode):
    image = Image.fromarray(photo(1, 192, 160))
    if mode.startswith("I;16"):
        deep = np.array(image.convert("L")).astype(np.uint16) * 257
        return Image.frombytes(mode, image.size, deep.tobytes())
    return image.convert({"La": "LA", "RGBa": "RGBA"}.get(mode, "RGB")).convert(mode)


@pytest.mark.parametrize("mode", Image.MODES)
def test_a_pil_image_of_any_mode_is_marked_and_found(mode):
    image = in_mode(mode)
    marked = api.mark(image, KEY, preset="robust")

    assert (marked.image.size, marked.pixels.shape) == (image.size, (160, 192, 3))
    grey = np.array(Image.fromarray(photo(1, 192, 160)).convert("L"))
    assert marked.pixels.mean() == pytest.approx(grey.mean(), abs=8)
    assert api.detect(marked.image, KEY, marked.copy_id, original=image).relation == "whole"


def test_transparency_and_depth_are_kept():
    image = in_mode("RGBA")
    image.putalpha(Image.linear_gradient("L").resize(image.size))
    marked = api.mark(image, KEY)
    assert marked.image.getchannel("A").tobytes() == image.getchannel("A").tobytes()
    assert marked.pixels[0].min() > 250

    deep = in_mode("I;16").convert("I")
    assert abs(np.array(api.mark(deep, KEY).image, int) - deep).mean() < 2 * 257


def test_a_photograph_is_marked_upright():
    upright, exif, file = photo(1, 320, 240), Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(upright)).save(file, "PNG", exif=exif)

    marked = api.mark(Image.open(file), KEY)

    assert abs(marked.pixels.astype(int) - upright).mean() < 2
    assert marked.image.getexif().get(ExifTags.Base.Orientation, 1) == 1


def test_a_picture_that_cannot_hold_a_mark_is_refused_as_in_a_registry():
    static = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    with pytest.raises(Refusal, match="cannot hide"):
        api.mark(static, KEY, keep_reference=False)


def test_a_file_name_or_an_unknown_preset_is_explained():
    with pytest.raises(Refusal, match="PIL image"):
        api.mark("harbour.jpg", KEY)
    with pytest.raises(ValueError, match="subtle, standard, robust"):
        api.mark(photo(1), KEY, preset="strong")
