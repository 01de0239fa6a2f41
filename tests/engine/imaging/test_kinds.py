"""Each kind of file comes back as the same kind, holding the mark."""

from pathlib import Path

import numpy as np
import pytest
import pyvips
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from tests.engine.imaging.samples import (
    ALPHA,
    FIELD,
    PHOTO,
    likeness,
    make_field,
    marked,
    opened,
    saved,
    saved_deep,
    stored,
)
from tests.pictures import chart, photo
from watermark_engine.errors import Refusal
from watermark_engine.imaging.decoding import decode, decode_suspect
from watermark_engine.imaging.formats import OUTPUT_FORMATS, Delivery

HEIC = Path(__file__).parent / "heic"
CLEAR = np.dstack([PHOTO, ALPHA])
KINDS = {
    "jpeg": saved(PHOTO, "JPEG", quality=90),
    "progressive jpeg": saved(PHOTO, "JPEG", quality=90, progressive=True),
    "grey jpeg": saved(PHOTO, "JPEG", "L", quality=90),
    "rgb jpeg": saved(PHOTO, "JPEG", quality=90, keep_rgb=True),
    "cmyk jpeg": saved(PHOTO, "JPEG", "CMYK", quality=90),
    "odd 4:2:2 jpeg": saved(PHOTO[:-1, :-3], "JPEG", subsampling=1, restart_marker_rows=1),
    "png": saved(PHOTO, "PNG"),
    "clear png": saved(CLEAR, "PNG"),
    "clear grey png": saved(CLEAR, "PNG", "LA"),
    "webp": saved(PHOTO, "WEBP", quality=90),
    "clear webp": saved(CLEAR, "WEBP", quality=90),
    "lossless webp": saved(CLEAR, "WEBP", lossless=True, exact=True, method=0),
    "avif": saved(PHOTO, "AVIF", speed=10),
    "clear avif": saved(CLEAR, "AVIF", speed=10),
    "grey avif": saved(PHOTO, "AVIF", "L", speed=10),
    "tiff": saved(PHOTO, "TIFF"),
    "big tiff": saved(PHOTO, "TIFF", big_tiff=True),
    "clear lzw tiff": saved(CLEAR, "TIFF", compression="tiff_lzw"),
    "cmyk tiff": saved(PHOTO, "TIFF", "CMYK"),
    "jpeg tiff": saved(PHOTO, "TIFF", compression="jpeg", quality=90),
}
DEEP = {
    "png": saved_deep(CLEAR, ".png"),
    "grey png": saved_deep(PHOTO[..., 0], ".png"),
    "tiff": saved_deep(PHOTO, ".tif", compression="deflate"),
    "10-bit avif": saved_deep(CLEAR, ".avif", bitdepth=10, Q=80, effort=0),
}


def on_white(data):
    image = ImageOps.exif_transpose(opened(data)).convert("RGBA")
    page = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return np.asarray(page.convert("RGB"), float)


def psnr(before, after):
    return 10 * np.log10(255**2 / np.mean((on_white(before) - on_white(after)) ** 2))


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_comes_back_as_its_own_kind_with_the_mark(kind):
    upload = KINDS[kind]
    rendition = marked(upload)
    before, after = opened(upload), opened(rendition.data)
    assert (after.format, after.mode, after.size) == (before.format, before.mode, before.size)
    assert rendition.media_type == Image.MIME[before.format]
    assert rendition.dropped == ()
    assert len(rendition.data) < 1.7 * len(upload)
    assert likeness(upload, rendition.data) > 0.35
    assert rendition.psnr >= 40
    assert rendition.psnr == pytest.approx(psnr(upload, rendition.data), abs=1)
    if "A" in before.mode:
        assert before.getchannel("A").tobytes() == after.getchannel("A").tobytes()


@pytest.mark.parametrize("kind", DEEP)
def test_bit_depth_is_kept(kind):
    upload = DEEP[kind]
    delivered = marked(upload).data
    before, after = (pyvips.Image.new_from_buffer(data, "") for data in (upload, delivered))
    assert after.get("bits-per-sample") == before.get("bits-per-sample") > 8
    assert after.bands == before.bands
    assert len(np.unique(after.numpy())) > 512
    assert likeness(upload, delivered) > 0.35
    if before.hasalpha():
        assert np.array_equal(before.numpy()[..., -1], after.numpy()[..., -1])


@pytest.mark.parametrize("kind", ["clear png", "lossless webp", "clear lzw tiff"])
def test_a_lossless_file_changes_only_by_the_mark_and_only_where_it_is_seen(kind):
    upload = KINDS[kind]
    assert np.array_equal(stored(marked(upload, FIELD * 0).data), stored(upload))
    assert np.array_equal(stored(marked(upload).data)[ALPHA == 0], stored(upload)[ALPHA == 0])


def test_a_lossless_avif_stays_lossless():
    upload = saved_deep(PHOTO, ".avif", bitdepth=8, lossless=True, effort=0)
    assert np.array_equal(stored(marked(upload, FIELD * 0).data), stored(upload))


@pytest.mark.parametrize(
    "upload",
    [
        saved(Image.fromarray(CLEAR).quantize(), "PNG"),
        saved(PHOTO, "PNG", "1"),
        saved(PHOTO, "TIFF", "P"),
        saved(PHOTO, "TIFF", "1", compression="group4"),
    ],
    ids=["clear palette png", "1-bit png", "palette tiff", "fax tiff"],
)
def test_a_palette_is_widened_and_looks_the_same(upload):
    delivered = marked(upload).data
    assert psnr(upload, delivered) > 47
    assert likeness(upload, delivered) > 0.35


def test_a_channel_that_is_not_transparency_hides_nothing_and_is_kept():
    upload = saved(Image.frombytes("RGBX", (400, 300), CLEAR.tobytes()), "TIFF")
    delivered = marked(upload).data
    assert np.array_equal(decode(upload).view(10**6), PHOTO)
    assert np.array_equal(stored(delivered)[..., 3], ALPHA)
    assert opened(delivered).tag_v2[338] == (0,)


def test_a_graphic_stays_a_similar_size():
    upload = saved(chart(1, 1600, 1200), "PNG")
    delivered = marked(upload).data
    assert len(delivered) < 2 * len(upload)
    assert likeness(upload, delivered) > 0.6


@pytest.mark.parametrize("size", [(4000, 64), (70, 3000)])
@pytest.mark.parametrize("name", ["JPEG", "PNG"])
def test_a_long_thin_picture_is_marked(name, size):
    upload = saved(photo(2, *size), name, quality=90)
    assert likeness(upload, marked(upload).data) > 0.35


@pytest.mark.parametrize("name", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_field_lies_upright_in_every_orientation(name, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    upload = saved(PHOTO[:128, :192], name, exif=exif.tobytes(), quality=97, speed=10)
    picture = decode(upload)
    assert np.abs(picture.view(10**6) - on_white(upload)).mean() < 1.5
    assert (picture.height, picture.width) == on_white(upload).shape[:2]
    delivered = picture.render(FIELD, Delivery()).data
    assert psnr(upload, delivered) > 40
    assert likeness(upload, delivered) > 0.25


@pytest.mark.parametrize("target", OUTPUT_FORMATS)
@pytest.mark.parametrize("kind", ["jpeg", "clear grey png", "cmyk tiff", "avif"])
def test_the_caller_chooses_the_format(kind, target):
    rendition = marked(KINDS[kind], format=target)
    assert opened(rendition.data).format == target.upper()
    assert psnr(KINDS[kind], rendition.data) > 40
    assert likeness(KINDS[kind], rendition.data) > 0.3


def test_what_the_chosen_format_cannot_hold_is_listed():
    assert marked(DEEP["png"], format="jpeg").dropped == ("bit depth above 8", "transparency")
    assert marked(KINDS["cmyk tiff"], format="png").dropped == ("CMYK colour",)


def test_cmyk_becomes_rgb_through_its_profile():
    profile = pyvips.Image.profile_load("cmyk")
    upload = saved(Image.new("CMYK", (64, 64), (255, 0, 0, 0)), "TIFF", icc_profile=profile)
    delivered = opened(marked(upload, format="png").data)
    assert "icc_profile" not in delivered.info
    # Cyan ink is far duller than a screen's (0, 255, 255).
    assert 140 < delivered.getpixel((32, 32))[1] < 200


def test_heic_becomes_an_upright_jpeg_in_its_own_colours():
    rendition = marked((HEIC / "turned.heic").read_bytes())
    delivered = opened(rendition.data)
    assert (delivered.format, delivered.size) == ("JPEG", (128, 192))
    assert np.abs(on_white(rendition.data) - np.rot90(photo(1, 192, 128), -1)).mean() < 6
    assert delivered.getexif()[33432] == "(c) Example"
    profile = ImageCms.core.profile_frombytes(delivered.info["icc_profile"])
    assert "P3" in profile.profile_description
    assert rendition.dropped == ("GPS position", "embedded thumbnail")


def test_hdr_goes_only_into_a_format_that_can_say_so():
    upload = (HEIC / "hdr.heic").read_bytes()
    with pytest.raises(Refusal, match=r"HDR.*Choose AVIF or PNG"):
        marked(upload)
    avif = marked(upload, format="avif").data
    assert b"nclx\0\x09\0\x10" in marked(avif).data
    assert b"cICP\x09\x10" in marked(upload, format="png").data


@pytest.mark.parametrize("kind", ["jpeg", "png", "webp"])
def test_one_copy_leaves_nothing_in_the_next(kind):
    picture, other = decode(KINDS[kind]), make_field(seed=1)
    first = picture.render(FIELD, Delivery()).data
    second = picture.render(other, Delivery()).data
    assert abs(likeness(KINDS[kind], second)) < 0.03 < likeness(KINDS[kind], second, other)
    assert picture.render(FIELD, Delivery()).data == first


@pytest.mark.parametrize("name", ["JPEG", "PNG"])
@pytest.mark.parametrize("view_of", [decode_suspect, lambda data, most: decode(data).view(most)])
def test_a_view_is_smaller_but_not_shifted(name, view_of):
    spot = np.zeros((1001, 1499, 3), np.uint8)
    spot[860:940, 1340:1420] = 255
    upload = saved(spot, name, quality=98)
    view = view_of(upload, 20_000)
    assert 19_000 < view.shape[0] * view.shape[1] <= 20_000
    weights = view[..., 1] / view[..., 1].sum()
    centre = [((index + 0.5) * weights).sum() for index in np.indices(weights.shape)]
    assert centre == pytest.approx(np.array([900 / 1001, 1380 / 1499]) * weights.shape, abs=0.05)


@pytest.mark.parametrize(
    "suspect",
    [
        saved(PHOTO, "GIF"),
        saved(PHOTO, "BMP"),
        *(
            saved(PHOTO, name, save_all=True, append_images=[Image.fromarray(~PHOTO)])
            for name in ("GIF", "PNG", "WEBP")
        ),
    ],
    ids=["gif", "bmp", "animated gif", "animated png", "animated webp"],
)
def test_more_kinds_can_be_looked_up_than_marked(suspect):
    assert np.abs(decode_suspect(suspect, 10**6) - PHOTO.astype(float)).mean() < 8


@pytest.mark.parametrize(
    "blemish",
    [lambda data: data[:-12], lambda data: data.replace(b"Title\0A", b"Title\0B")],
    ids=["no end chunk", "wrong checksum on a text chunk"],
)
def test_a_blemished_png_gives_the_same_pixels_as_a_clean_one(blemish):
    text = PngImagePlugin.PngInfo()
    text.add_text("Title", "A")
    upload = saved(PHOTO, "PNG", pnginfo=text)
    assert np.array_equal(stored(marked(blemish(upload)).data), stored(marked(upload).data))
