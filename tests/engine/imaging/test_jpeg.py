"""A JPEG is marked in its own coefficients."""

import tempfile

import jpeglib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.imaging.samples import FIELD, PHOTO, likeness, luma_change, marked, opened, saved
from tests.pictures import flat, photo
from watermark_engine.imaging import coefficients
from watermark_engine.imaging.containers import jpeg
from watermark_engine.imaging.jpeg_steps import whole_steps


def planes(data):
    return coefficients.read(jpeg.parse(data))


def test_chroma_and_tables_are_untouched():
    upload = saved(PHOTO, "JPEG", quality=75)
    (before, tables), (after, new_tables) = planes(upload), planes(marked(upload).data)
    assert np.array_equal(tables, new_tables)
    assert [np.array_equal(*pair) for pair in zip(before, after, strict=True)] == [
        False,
        True,
        True,
    ]


@pytest.mark.parametrize("quality", [20, 35, 50, 75, 95])
@pytest.mark.parametrize("pixels", [photo(3), flat(120)], ids=["photo", "flat"])
def test_the_mark_survives_a_resave_with_the_sources_tables(pixels, quality):
    upload = saved(pixels, "JPEG", quality=quality)
    rendition = marked(upload)
    resaved = saved(opened(rendition.data), "JPEG", qtables=opened(upload).quantization)
    assert likeness(upload, resaved) > 0.25
    assert rendition.psnr > 43


def test_coarse_steps_are_kept_out_of_a_clear_sky():
    pixels = photo(3)
    pixels[:256] = 180
    upload = saved(pixels, "JPEG", quality=15)
    change = luma_change(upload, marked(upload).data)
    assert 0 < np.abs(change[:240]).max() < 3.5 < np.abs(change[256:]).max()


def test_a_strong_field_in_a_coarse_file_stays_over_the_floor():
    assert marked(saved(PHOTO, "JPEG", quality=30), FIELD * 2.5).psnr >= 40


def test_a_large_flat_file_of_high_quality_stays_a_similar_size():
    upload = saved(flat(120, 2400, 1600), "JPEG", quality=98, optimize=True)
    delivered = marked(upload).data
    assert len(delivered) < 1.6 * len(upload) + 30_000
    assert likeness(upload, delivered) > 0.7


def test_ycck_is_lightened_where_the_field_is_positive():
    upload = bytearray(saved(PHOTO, "JPEG", "CMYK", quality=95))
    upload[upload.index(b"Adobe") + 11] = 2
    assert likeness(bytes(upload), marked(bytes(upload)).data) > 0.4


def test_arithmetic_coding_comes_back_as_huffman(tmp_path):
    path = tmp_path / "arithmetic.jpg"
    path.write_bytes(saved(PHOTO, "JPEG", quality=90))
    with jpeglib.version("turbo210"):
        jpeglib.read_dct(path).write_dct(str(path), flags=["+ARITH_CODE"])
    upload = path.read_bytes()
    delivered = marked(upload).data
    assert jpeg.parse(upload).bodies(0xC9)
    assert jpeg.parse(delivered).bodies(0xC0)
    assert likeness(upload, delivered) > 0.5


@pytest.mark.parametrize(
    "blemish",
    [
        lambda data: data[:-2],
        lambda data: data + bytes(100),
        lambda data: data.replace(b"\xff\xdb", b"\0\0\0\xff\xff\xdb", 1),
        lambda data: data[:-2] + bytes(40) + data[-2:],
    ],
    ids=["no end marker", "padded", "stray bytes in the header", "stray bytes after the scan"],
)
def test_a_harmless_blemish_gives_the_same_result_as_a_clean_file(blemish):
    upload = saved(PHOTO, "JPEG")
    assert marked(blemish(upload)) == marked(upload)


def test_the_unmarked_picture_is_not_put_in_the_temporary_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    untouched = tmp_path.stat().st_mtime_ns
    marked(saved(PHOTO, "JPEG"))
    assert tmp_path.stat().st_mtime_ns == untouched


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(1, 120), st.floats(0.5, 8))
def test_steps_follow_the_field_within_their_allowance(step, strength):
    wanted = np.random.default_rng(step).normal(0, strength, (60, 60, 2, 2)).astype(np.float32)
    change = step * whole_steps(wanted, np.full((2, 2), step, np.float32)).astype(float)
    assert (change * wanted >= 0).all()
    assert np.vdot(change, wanted) <= 1.001 * np.vdot(wanted, wanted)
    assert np.vdot(change, change) <= 4.001 * np.vdot(wanted, wanted)
    if step < 3 * strength:
        assert np.vdot(change, wanted) > 0.85 * np.vdot(wanted, wanted)
