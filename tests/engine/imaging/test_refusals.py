"""What cannot be marked is refused with its cause, and nothing else is ever raised."""

import struct
import zlib
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.engine.imaging.laden import LADEN
from tests.engine.imaging.samples import PHOTO, marked, saved
from tests.pictures import photo
from watermark_engine.errors import Refusal
from watermark_engine.imaging import formats
from watermark_engine.imaging.decoding import decode, decode_suspect
from watermark_engine.imaging.formats import Delivery

WHOLE = {name: saved(PHOTO, name, speed=10) for name in ("JPEG", "PNG", "WEBP", "AVIF", "TIFF")}
FRAME = WHOLE["JPEG"].index(b"\xff\xc0")


def patched(data, at, new):
    return data[:at] + new + data[at + len(new) :]


def huge_png():
    header = b"IHDR" + struct.pack(">II", 30_000, 30_000) + WHOLE["PNG"][24:29]
    return patched(WHOLE["PNG"], 12, header + zlib.crc32(header).to_bytes(4))


def animation(name):
    return saved(PHOTO, name, save_all=True, append_images=[Image.fromarray(~PHOTO)], speed=10)


REFUSED = {
    "empty": (b"", "empty", "empty"),
    "text": (b"hello", "not_a_picture", "not a picture"),
    "page": (b"<!DOCTYPE html><p>404", "not_a_picture", "web page"),
    "svg": (b'<?xml version="1.0"?><svg/>', "not_a_picture", "SVG"),
    "pdf": (b"%PDF-1.7", "not_a_picture", "PDF"),
    "video": (b"\0\0\0\x10ftypmp42\0\0\0\0", "not_a_picture", "video"),
    "small": (saved(PHOTO[:63], "PNG"), "too_small", "400×63"),
    "huge png": (huge_png(), "too_large", "200 megapixels"),
    "huge jpeg": (patched(WHOLE["JPEG"], FRAME + 5, b"\xc0\0\xc0\0"), "too_large", "megapixels"),
    "12-bit": (patched(WHOLE["JPEG"], FRAME + 4, b"\x0c"), "unsupported_format", "12-bit"),
    "lossless": (patched(WHOLE["JPEG"], FRAME + 1, b"\xc3"), "unsupported_format", "lossless"),
    "float": (saved(PHOTO, "TIFF", "F"), "unsupported_format", "floating-point"),
    "lab": (saved(PHOTO, "TIFF", "LAB"), "unsupported_format", "Lab"),
    "ycbcr": (saved(PHOTO, "TIFF", "YCbCr"), "unsupported_format", "YCbCr"),
    "raw": (
        saved(PHOTO, "TIFF", tiffinfo={50706: b"\1\4\0\0"}),
        "unsupported_format",
        "camera raw",
    ),
    "gif": (saved(PHOTO, "GIF"), "unsupported_format", "GIF"),
    "closed early": (WHOLE["JPEG"][:9000] + b"\xff\xd9", "cut_short", "cut short"),
    "half progressive": (saved(PHOTO, "JPEG", progressive=True)[:9000], "cut_short", "cut short"),
    **{
        f"half {name}": (data[: len(data) // 2], "cut_short", "cut short")
        for name, data in WHOLE.items()
    },
    **{
        f"animated {name}": (animation(name), "animated", "animated")
        for name in ("PNG", "WEBP", "AVIF")
    },
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_the_cause(case):
    data, code, words = REFUSED[case]
    with pytest.raises(Refusal, match=words) as refusal:
        decode(data)
    assert refusal.value.code == code


@pytest.mark.parametrize("case", ["page", "huge png", "huge jpeg", "half JPEG", "half PNG"])
def test_a_bad_suspect_is_refused_too(case):
    data, _, words = REFUSED[case]
    with pytest.raises(Refusal, match=words):
        decode_suspect(data, 10**6)


def test_an_item_whose_type_is_not_text_is_left_out():
    garbled = LADEN["avif"].replace(b"Exif", b"E\xffif", 1)
    assert "application data" in marked(garbled).dropped


def test_a_suspect_may_be_smaller_than_an_upload():
    assert decode_suspect(saved(PHOTO[:16, :20], "PNG"), 10**6).shape == (16, 20, 3)


def test_a_file_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", len(WHOLE["PNG"]) - 1)
    with pytest.raises(Refusal, match="larger than the limit"):
        decode(WHOLE["PNG"])


def test_an_output_format_that_cannot_be_had_is_refused():
    with pytest.raises(Refusal, match="one of jpeg"):
        Delivery("heic")
    with pytest.raises(Refusal, match="as WebP a side is 16383 at most"):
        marked(saved(photo(1, 16_400, 64), "JPEG"), format="webp")


@pytest.mark.parametrize("name", LADEN)
@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 255)), min_size=1, max_size=6))
def test_a_corrupted_file_is_marked_or_refused(name, changes):
    data = bytearray(LADEN[name])
    for place, value in changes:
        # Mostly near the start, where the structure is.
        data[int(place**4 * (len(data) - 1))] = value
    with suppress(Refusal):
        assert decode_suspect(bytes(data), 10_000).shape[2] == 3
        assert marked(bytes(data)).psnr >= formats.LOWEST_PSNR
