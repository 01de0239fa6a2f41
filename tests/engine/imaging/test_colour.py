"""Pictures for people have their true colours, and a difference shows the mark alone."""

import io

import numpy as np
import pytest
import pyvips
import torch
from PIL import Image, ImageCms, PngImagePlugin

from tests.engine.imaging.samples import ALPHA, FIELD, PHOTO, marked, opened, saved, saved_deep
from watermark_engine.imaging.colour import in_true_colours
from watermark_engine.imaging.decoding import decode, decode_suspect_for_page
from watermark_engine.imaging.difference import amplified_difference

WHOLE = 1 << 20
P3, PRESS, SRGB = (pyvips.Image.profile_load(name) for name in ("p3", "cmyk", "srgb"))
# A grey profile whose levels are linear light: the same profile with one curve of gamma 1.
LINEAR_GREY = (
    (160).to_bytes(4) + SRGB[4:16] + b"GRAY" + SRGB[20:128]
    + b"\0\0\0\1kTRC\0\0\0\x90\0\0\0\x0ecurv\0\0\0\0\0\0\0\1\1\0\0\0"
)  # fmt: skip
TURNED = Image.Exif()
TURNED[274] = 6
PROFILED = {
    "CMYK JPEG": saved(PHOTO, "JPEG", "CMYK", icc_profile=PRESS, quality=95),
    "turned CMYK TIFF": saved(PHOTO, "TIFF", "CMYK", icc_profile=PRESS, exif=TURNED),
    "wide-gamut PNG": saved(PHOTO, "PNG", icc_profile=P3),
    "wide-gamut AVIF": saved(PHOTO, "AVIF", icc_profile=P3, subsampling="4:4:4", speed=10),
    "grey JPEG": saved(PHOTO // 2 + 60, "JPEG", "L", icc_profile=LINEAR_GREY),
}


def managed(data):
    image = opened(data)
    source, srgb = io.BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
    flags = ImageCms.Flags.BLACKPOINTCOMPENSATION
    return np.asarray(ImageCms.profileToProfile(image, source, srgb, 1, "RGB", flags=flags), int)


def shown(data):
    picture = decode(data)
    return in_true_colours(picture.upright(), picture.contents.metadata)


@pytest.mark.parametrize("kind", PROFILED)
def test_a_profile_is_applied_for_people_and_not_for_marking(kind):
    data = PROFILED[kind]
    picture, expected = decode(data), managed(data)
    view, for_page = decode_suspect_for_page(data, WHOLE)
    for pixels in (shown(data), picture.true_view(WHOLE), for_page()):
        assert np.abs(pixels - expected).mean() < 0.5
    stored = np.asarray(opened(data).convert("RGB"), int)
    for pixels in (picture.view(WHOLE), view):
        assert np.abs(pixels - stored).mean() < 1 < np.abs(pixels - expected).mean()


@pytest.mark.parametrize("profile", [None, SRGB, b"no profile", PRESS, LINEAR_GREY], ids=range(5))
def test_without_a_profile_that_matters_the_view_is_the_preview(profile):
    data = saved(PHOTO, "PNG", icc_profile=profile)
    view, for_page = decode_suspect_for_page(data, WHOLE)
    assert for_page() is view
    assert np.array_equal(shown(data), PHOTO)


def test_transparency_stays_beside_the_true_colours():
    pixels = shown(saved(np.dstack([PHOTO, ALPHA]), "PNG", icc_profile=P3))
    assert np.array_equal(pixels[..., 3], ALPHA)
    assert np.abs(pixels[..., :3] - managed(PROFILED["wide-gamut PNG"])).max() <= 1


def stated(pixels, primaries, curve):
    info = PngImagePlugin.PngInfo()
    info.add(b"cICP", bytes((primaries, curve, 0, 1)))
    return saved(pixels, "PNG", pnginfo=info)


def test_colour_that_is_stated_without_a_profile_is_applied():
    assert np.abs(shown(stated(PHOTO, 12, 13)) - managed(PROFILED["wide-gamut PNG"])).max() <= 2
    # ITU-R BT.2408 shows a grey card, 38% of either HDR signal, at 26 of 203 nits: 100 in sRGB.
    for curve in (16, 18):
        for shape in ((64, 64), (64, 64, 3)):
            card = shown(stated(np.full(shape, 97, np.uint8), 9, curve))
            assert card.shape == (64, 64, 3) and np.abs(card.astype(int) - 100).max() <= 2


CONVERSIONS = [
    (PROFILED["CMYK JPEG"], None),
    (PROFILED["CMYK JPEG"], "png"),
    (PROFILED["turned CMYK TIFF"], None),
    (PROFILED["turned CMYK TIFF"], "jpeg"),
    (PROFILED["grey JPEG"], "tiff"),
    (saved(PHOTO, "AVIF", speed=10), "png"),
    (saved(np.dstack([PHOTO, ALPHA]), "PNG"), "jpeg"),
    (saved_deep(PHOTO, ".png"), None),
    (saved_deep(PHOTO, ".png"), "jpeg"),
]


@pytest.mark.parametrize(("upload", "target"), CONVERSIONS, ids=range(len(CONVERSIONS)))
def test_the_difference_is_blank_where_there_is_no_mark(upload, target):
    field = FIELD * 2 * (torch.arange(512) < 256)
    copy = decode(marked(upload, field, format=target).data)
    change = amplified_difference(decode(upload), copy, 20)
    assert change.shape == (copy.height, copy.width, 3)
    left, *_, right = np.array_split(change, 3, axis=1)
    assert left.std() > 5
    assert (right == 128).all()
