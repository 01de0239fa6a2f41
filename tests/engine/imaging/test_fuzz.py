"""Our own container and metadata parsers, on mutated files: they refuse, or write a readable one.

The cases are seeded. For a longer search, give a range of them: FUZZ_CASES=1000:50000
"""

import os
import random
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest

from tests.engine.imaging import laden
from tests.engine.imaging.samples import PHOTO, saved
from watermark_engine.errors import Refusal
from watermark_engine.imaging.containers import heif, jpeg, png, tiff, webp
from watermark_engine.imaging.loaders import refusing_damage
from watermark_engine.imaging.metadata import exif
from watermark_engine.imaging.metadata.model import Metadata

CASES = range(*map(int, os.environ.get("FUZZ_CASES", "150").split(":")))
EDGES = (0, 1, 2, 7, 8, 0x7F, 0x80, 0xFF, 0x7FFF, 0xFFFF, 2**31 - 1, 2**31, 2**32 - 1, 2**64 - 1)
# Structure lies at a file's two ends, and beside its markers, names and small numbers.
LANDMARK = re.compile(rb"\A|\Z|[A-Za-z]{4,}|\xff[\xc0-\xfe]|\0\0+[\1-\x20]")
BLANK = {name: saved(PHOTO[:8, :8], name) for name in ("JPEG", "PNG", "WEBP", "TIFF")}


def read_heif(data):
    with refusing_damage("avif"):
        return heif.read(data, "avif").metadata


def taken_in(add):
    def read(data):
        add(metadata := Metadata(), data)
        return metadata

    return read


TARGETS = {
    "jpeg": (laden.LADEN["jpeg"], lambda data: jpeg.read(jpeg.parse(data)).metadata),
    "png": (laden.LADEN["png"], lambda data: png.read(data).metadata),
    "webp": (laden.LADEN["webp"], lambda data: webp.read(data).metadata),
    "tiff": (laden.LADEN["tiff"], lambda data: tiff.read(data).metadata),
    "avif": (laden.LADEN["avif"], read_heif),
    "heic": (Path(__file__).with_name("heic").joinpath("turned.heic").read_bytes(), read_heif),
    "exif": (laden.exif_tags().tobytes(), taken_in(Metadata.add_exif)),
    "xmp": (laden.XMP.replace(laden.ENCODED, laden.ENCODED[:40]), taken_in(Metadata.add_xmp)),
    "photoshop": (laden.PHOTOSHOP, taken_in(Metadata.add_photoshop)),
    "icc": (laden.PROFILE, lambda data: Metadata(icc=data)),
}


@cache
def landmarks(data):
    return [found.start() for found in LANDMARK.finditer(data)]


def mutated(seed, chance):
    data = bytearray(seed)
    for _ in range(chance.choice((1, 1, 2, 4, 12))):
        at, other = (max(0, chance.choice(landmarks(seed)) + chance.randint(-8, 24)) for _ in "ab")
        width, length = chance.choice((1, 2, 4, 8)), chance.choice((1, 4, 12, 60, 400))
        edge = (chance.choice(EDGES) % 256**width).to_bytes(width, chance.choice(("big", "little")))
        end, new = chance.choice(
            [
                *[(at + width, edge)] * 3,
                (at + 1, chance.randbytes(1)),
                (at + length, seed[other : other + length]),
                (at, seed[other : other + length]),
                (at + length, b""),
                (len(data), b""),
            ]
        )
        data[at:end] = new
    return bytes(data)


def deliver(found, chance):
    """The metadata, cleaned, written into each format, and read from there again."""
    kept = found.cleaned(keep_gps=chance.random() < 0.5, upright=chance.random() < 0.5)
    kept.leave_own_format(keeps_iptc=chance.random() < 0.5)
    png.read(png.write(BLANK["PNG"], kept))
    webp.read(webp.write(BLANK["WEBP"], kept, 8, 8, False))
    tiff.read(tiff.write(BLANK["TIFF"], kept, 0, False))
    heif.write_avif(heif.Coded(b"", bytes(4)), None, (8, 8), False, kept)
    kept.exif = exif.fitted(kept.exif, jpeg.EXIF_ROOM)
    jpeg.read(jpeg.parse(jpeg.write(BLANK["JPEG"], kept)))


def test_xmp_with_a_name_that_cannot_be_taken_out_is_left_out_whole():
    packet = laden.XMP.replace(b"//ns.adobe.com/exif", b"}ns.adobe.com/exif")
    kept = Metadata(xmp=[packet]).cleaned(keep_gps=False, upright=False)
    assert (kept.xmp, "unreadable metadata" in kept.dropped) == ([], True)


@pytest.mark.parametrize("target", TARGETS)
def test_a_mutated_file_is_refused_or_its_metadata_delivered(target):
    (seed, read), delivered = TARGETS[target], 0
    for case in CASES:
        chance, found = random.Random(case), None
        try:
            with suppress(Refusal):
                found = read(mutated(seed, chance))
            if found:
                deliver(found, chance)
                delivered += 1
        except Exception as error:
            error.add_note(f"FUZZ_CASES={case}:{case + 1}")
            raise
    assert delivered >= len(CASES) // 20
