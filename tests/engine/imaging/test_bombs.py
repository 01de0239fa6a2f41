"""A small file cannot ask for a great deal of memory, nor give a large copy."""

import zlib

import pytest
import pyvips

from tests.engine.imaging.laden import xmp
from tests.engine.imaging.samples import PHOTO, marked, saved
from watermark_engine.errors import Refusal
from watermark_engine.imaging import formats, loaders
from watermark_engine.imaging.containers import png
from watermark_engine.imaging.decoding import decode, decode_suspect

PNG = saved(PHOTO, "PNG")
CREDIT = b"<dc:rights>Example Press</dc:rights>"


def with_xmp(*packets):
    chunks = (
        png.chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(packet))
        for packet in packets
    )
    return PNG[:33] + b"".join(chunks) + PNG[33:]


def with_channels(count):
    return pyvips.Image.black(64, 64, bands=count).tiffsave_buffer(compression="deflate")


@pytest.mark.parametrize("read", [decode, lambda data: decode_suspect(data, 10**6)])
def test_channels_are_limited_in_number_and_by_the_pictures_size(read, monkeypatch):
    read(with_channels(56))
    with pytest.raises(Refusal, match="700 channels, over the limit of 56") as refusal:
        read(with_channels(700))
    assert refusal.value.code == "too_large"

    monkeypatch.setattr(formats, "MAX_SAMPLES", 64 * 64 * 5)
    with pytest.raises(Refusal, match="6 channels, over the limit of 5"):
        read(with_channels(6))


OVERSIZED = {
    "long": lambda: [xmp(CREDIT), xmp(b" " * 60_000_000)],
    "many tags": lambda: [xmp(CREDIT), xmp(b"<dc:title/>" * 300_000)],
    "many packets": lambda: [xmp(CREDIT), *(xmp(b" " * n) for n in range(1000))],
    "many fields": lambda: [xmp(CREDIT + b"<dc:title>%b</dc:title>" % (b"word " * 19_000) * 14)],
}


@pytest.mark.parametrize("case", OVERSIZED)
def test_oversized_xmp_is_left_out_and_the_credit_stays(case):
    copy = marked(with_xmp(*OVERSIZED[case]()))
    assert copy.dropped == ("oversized metadata",)
    assert b"Example Press" in copy.data
    assert len(copy.data) < 2 * len(PNG) + 1_000_000


@pytest.mark.parametrize("is_inside", [True, False])
def test_padding_is_not_delivered(is_inside):
    padding = b" " * 5_000_000
    packet = xmp(CREDIT + padding) if is_inside else xmp(CREDIT) + padding
    copy = marked(with_xmp(packet))
    assert (b"Example Press" in copy.data, copy.dropped) == (True, ())
    assert len(copy.data) < 2 * len(PNG)


def test_the_decoder_is_given_no_metadata_to_inflate(monkeypatch):
    given, open_file = [], loaders._open
    monkeypatch.setattr(loaders, "_open", lambda *a, **k: given.append(a[0]) or open_file(*a, **k))
    decode(with_xmp(xmp(CREDIT)))
    assert given == [PNG]
