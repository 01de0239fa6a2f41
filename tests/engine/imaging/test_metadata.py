"""Credits and colour are kept; second pictures and positions are not."""

import numpy as np
import pytest
import pyvips
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from PIL import Image, IptcImagePlugin

from tests.engine.imaging import laden
from tests.engine.imaging.laden import LADEN, holds_thumbnail, inflated
from tests.engine.imaging.samples import PHOTO, marked, opened, saved
from watermark_engine.imaging.containers import jpeg
from watermark_engine.imaging.formats import OUTPUT_FORMATS
from watermark_engine.imaging.metadata import exif, tags

PLAIN = saved(PHOTO, "JPEG")


@pytest.mark.parametrize("target", OUTPUT_FORMATS)
@pytest.mark.parametrize("source", LADEN)
def test_credits_and_colour_are_kept_and_pictures_and_places_are_not(source, target):
    assert holds_thumbnail(LADEN[source])
    rendition = marked(LADEN[source], format=target)
    assert not holds_thumbnail(rendition.data)
    assert laden.PLACE not in inflated(rendition.data)
    assert laden.DATUM.encode() not in inflated(rendition.data)
    assert {"GPS position", "XMP thumbnail", "maker notes"} <= set(rendition.dropped)
    image = opened(rendition.data)
    assert image.info["icc_profile"] == laden.PROFILE
    assert image.getexif()[33432] == laden.COPYRIGHT
    assert image.getexif().get_ifd(34665)[36867] == "2020:01:02 03:04:05"
    assert etree.fromstring(image.info["xmp"]).findtext(".//{*}title") == "Café 写真"
    if source in ("jpeg", "png", "tiff"):
        assert b"Example By-line" in inflated(rendition.data).replace(
            b"Example By-line".hex().encode(), b"Example By-line"
        )
        assert round(image.info.get("dpi", [image.getexif().get(282)])[0]) == 300


def test_the_result_lists_all_that_was_dropped():
    assert set(marked(LADEN["jpeg"]).dropped) == {
        "EXIF thumbnail",
        "XMP thumbnail",
        "Photoshop thumbnail",
        "embedded thumbnail",
        "extra images",
        "application data",
        "maker notes",
        "GPS position",
    }
    assert "layers" in marked(LADEN["tiff"]).dropped
    assert {"IPTC", "comments"} <= set(marked(LADEN["jpeg"], format="webp").dropped)


@pytest.mark.parametrize("source", LADEN)
def test_gps_is_kept_when_asked_for(source):
    rendition = marked(LADEN[source], keep_gps=True)
    image = opened(rendition.data)
    assert image.getexif().get_ifd(34853)[18] == laden.DATUM
    assert laden.PLACE in image.info["xmp"]
    assert "GPS position" not in rendition.dropped
    assert not holds_thumbnail(rendition.data)


def test_each_formats_own_fields_are_kept():
    as_jpeg, as_png, as_tiff = (
        opened(marked(LADEN[name]).data) for name in ("jpeg", "png", "tiff")
    )
    assert as_jpeg.info["comment"] == b"A comment"
    assert as_jpeg.info["photoshop"][2000] == b"path"
    assert (as_png.info["Comment"], as_png.info["gamma"]) == ("A comment", 0.45455)
    assert IptcImagePlugin.getiptcinfo(as_jpeg) == {(2, 80): b"Example By-line"}
    assert as_tiff.tag_v2[33723] == laden.dataset(80, b"Example By-line")


def test_clean_xmp_is_kept_byte_for_byte():
    packet = laden.xmp(b"  <dc:title>Title</dc:title>\n")
    assert opened(marked(saved(PHOTO, "JPEG", xmp=packet)).data).info["xmp"] == packet


def test_xmp_too_long_for_one_segment_is_kept():
    long = laden.extended(laden.xmp(b"<dc:rights>%b</dc:rights>" % (b"term " * 18_000)))
    upload = saved(PHOTO, "JPEG", xmp=laden.xmp(b"", b'dc:source="Source"'))
    delivered = marked(laden.with_segments(upload, long)).data
    assert b"Source" in opened(delivered).info["xmp"]
    assert b"HasExtendedXMP" in opened(delivered).info["xmp"]
    as_png = opened(marked(delivered, format="png").data)
    assert etree.fromstring(as_png.info["xmp"]).findtext(".//{*}rights") == "term " * 18_000


def test_exif_too_long_for_jpeg_loses_only_its_longest_fields():
    fields = Image.Exif()
    fields.update({270: "long " * 20_000, 33432: laden.COPYRIGHT})
    rendition = marked(saved(PHOTO, "PNG", exif=fields), format="jpeg")
    assert dict(opened(rendition.data).getexif()) == {33432: laden.COPYRIGHT}
    assert rendition.dropped == ("oversized EXIF fields",)


def test_xmp_cannot_read_a_file_through_an_entity(tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("the secret's text")
    packet = b'<!DOCTYPE x [<!ENTITY s SYSTEM "%b">]>' % secret.as_uri().encode()
    upload = saved(PHOTO, "JPEG", xmp=packet + laden.xmp(b"<dc:title>Title&s;</dc:title>"))
    kept = opened(marked(upload).data).info["xmp"]
    assert b"Title" in kept
    assert b"secret" not in kept


def test_unreadable_metadata_costs_only_itself():
    junk = laden.segment(0xE1, b"Exif\0\0junk") + laden.segment(
        0xE1, b"http://ns.adobe.com/xap/1.0/\0<"
    )
    rendition = marked(laden.with_segments(PLAIN, junk))
    assert (rendition.data, rendition.dropped) == (marked(PLAIN).data, ("unreadable metadata",))


def test_a_motion_photo_loses_its_video_and_an_hdr_photo_its_gain_map():
    gain = laden.xmp(b"", b'xmlns:g="http://ns.adobe.com/hdr-gain-map/1.0/" g:Version="1.0"')
    rendition = marked(saved(PHOTO, "JPEG", xmp=gain) + b"\0\0\0\x18ftypmp42")
    assert rendition.dropped == ("HDR gain map", "motion photo video")
    assert rendition.data.endswith(jpeg.END)
    assert b"gain-map" not in rendition.data


@pytest.mark.parametrize(
    "upload",
    [
        saved(PHOTO, "TIFF", save_all=True, append_images=[Image.fromarray(PHOTO)]),
        saved(PHOTO, "MPO", save_all=True, append_images=[Image.fromarray(PHOTO)]),
        *(
            pyvips.Image.new_from_array(PHOTO).tiffsave_buffer(
                tile=True, pyramid=True, subifd=nested
            )
            for nested in (False, True)
        ),
    ],
    ids=["pages", "stereo pair", "pyramid", "nested pyramid"],
)
def test_only_the_first_picture_is_delivered(upload):
    rendition = marked(upload)
    image = opened(rendition.data)
    assert rendition.dropped == ("extra images",)
    assert getattr(image, "n_frames", 1) == 1
    assert 330 not in image.getexif()
    assert len(rendition.data) < np.prod(PHOTO.shape) + 1000


values = st.one_of(
    st.builds(tags.Value, st.just(tags.UNDEFINED), st.binary(min_size=1, max_size=20)),
    st.builds(tags.Value, st.just(tags.RATIONAL), st.binary(min_size=16, max_size=16)),
    st.builds(tags.Value.short, st.integers(0, 65535)),
)
directories = st.dictionaries(st.integers(0, 30_000), values, max_size=6)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(directories, directories)
def test_tags_are_read_as_they_were_written(main, child):
    written = main | {tags.EXIF: child}
    assert tags.parse(exif.serialise(written)) == (written, False)
