"""JPEG's segments."""

import re
import struct
from collections import defaultdict
from dataclasses import dataclass

from watermark_engine.imaging import formats
from watermark_engine.imaging.containers.contents import Contents
from watermark_engine.imaging.metadata import allowed, dropped, exif, photoshop, xmp
from watermark_engine.imaging.metadata.model import Metadata
from watermark_engine.imaging.metadata.texts import Text

START, END = b"\xff\xd8", b"\xff\xd9"
HUFFMAN_TABLES, SCAN, QUANTISATION_TABLES = 0xC4, 0xDA, 0xDB
_APP0, _APP1, _APP2, _APP11, _APP12, _APP13, _APP14, _COMMENT = b"\xe0\xe1\xe2\xeb\xec\xed\xee\xfe"
_FRAMES = set(range(0xC0, 0xD0)) - {HUFFMAN_TABLES, 0xC8, 0xCC}
_DCT_FRAMES = (0xC0, 0xC1, 0xC2, 0xC9, 0xCA)
_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_XMP_EXTENSION = b"http://ns.adobe.com/xmp/extension/\0"
_ICC = b"ICC_PROFILE\0"
_PHOTOSHOP = b"Photoshop 3.0\0"
# Photoshop's Save for Web keeps its quality, a comment and a copyright notice here, in UTF-16.
_DUCKY = b"Ducky"
# Segments that are read whole rather than one by one, by how they start. The last is a manifest
# store, which the next manifest takes in.
_READ_ELSEWHERE = {_APP2: _ICC, _APP13: _PHOTOSHOP, _APP14: b"Adobe", _APP11: b"JP"}
_LONGEST_DUCKY, _LONGEST_ADOBE = 2048, 16
_ROOM = 65533
EXIF_ROOM = _ROOM - len(exif.PREFIX)
# Finds the next marker, passing over stuffed bytes, restart markers and fill.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
# Each scan is another pass over the whole picture; real files have about ten.
_MAX_SCANS = 100
_MAX_SEGMENTS = 20_000


@dataclass(frozen=True)
class Component:
    identifier: int
    across: int
    down: int
    table: int


@dataclass(frozen=True)
class Jpeg:
    """A JPEG taken apart. `coded` holds its tables, frame and scans, and nothing else."""

    width: int
    height: int
    components: tuple[Component, ...]
    coded: bytes
    # Every segment's marker and body, without the scans' data.
    segments: tuple[tuple[int, bytes], ...]
    # None where the end marker is missing.
    trailer: bytes | None

    def bodies(self, marker: int, prefix: bytes = b"") -> list[bytes]:
        found = (body for own, body in self.segments if own == marker)
        return [body[len(prefix) :] for body in found if body.startswith(prefix)]

    @property
    def is_one_huffman_scan(self) -> bool:
        return bool(self.bodies(0xC0) or self.bodies(0xC1)) and len(self.bodies(SCAN)) == 1

    @property
    def has_luma(self) -> bool:
        """Whether the first component is luma, by libjpeg's rules."""
        transforms = [body[6:7] for body in self.bodies(_APP14, b"Adobe")]
        if len(self.components) == 4:
            return bool(transforms) and transforms[-1] != b"\0"
        if len(self.components) == 1 or self.bodies(_APP0, b"JFIF\0"):
            return True
        if transforms:
            return transforms[-1] != b"\0"
        return bytes(part.identifier for part in self.components) != b"RGB"

    def colour_segments(self) -> bytes:
        """The JFIF and Adobe segments, which tell a decoder what the components mean."""
        jfif = [b"JFIF\0" + body[:7] + bytes(2) for body in self.bodies(_APP0, b"JFIF\0")[:1]]
        adobe = [b"Adobe" + body[:7] for body in self.bodies(_APP14, b"Adobe")[-1:]]
        return b"".join([*(segment(_APP0, b) for b in jfif), *(segment(_APP14, b) for b in adobe)])

    def bare(self) -> bytes:
        """A whole file with no metadata."""
        return b"".join((START, self.colour_segments(), self.coded, END))


def segment(marker: int, body: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def parse(data: bytes) -> Jpeg:
    segments: list[tuple[int, bytes]] = []
    coded: list[memoryview] = []
    trailer, found = None, _MARKER.search(data, 2)
    while found and len(segments) < _MAX_SEGMENTS:
        at, marker = found.start(), data[found.start() + 1]
        if marker == END[1]:
            trailer = data[at + 2 :]
            break
        end = at + 2 + max(2, int.from_bytes(data[at + 2 : at + 4]))
        if end > len(data):
            raise formats.cut_short("jpeg")
        segments.append((marker, data[at + 4 : end]))
        found = _MARKER.search(data, end)
        if marker == SCAN:
            end = found.start() if found else len(data)
        if marker < _APP0:
            coded.append(memoryview(data)[at:end])
    frames = [(marker, body) for marker, body in segments if marker in _FRAMES]
    scans = sum(marker == SCAN for marker, _ in segments)
    if not frames or not 0 < scans <= _MAX_SCANS or len(segments) == _MAX_SEGMENTS:
        raise formats.damaged("jpeg")
    return Jpeg(*_frame(*frames[0]), b"".join(coded), tuple(segments), trailer)


def _frame(marker: int, body: bytes) -> tuple[int, int, tuple[Component, ...]]:
    if len(body) not in (9, 15, 18):
        raise formats.damaged("jpeg")
    bits, height, width = struct.unpack_from(">BHH", body)
    if marker not in _DCT_FRAMES or bits != 8:
        kind = f"a {bits}-bit JPEG" if marker in _DCT_FRAMES else "a lossless or hierarchical JPEG"
        raise formats.unsupported(kind, "Save it as PNG or TIFF.")
    parts = struct.iter_unpack("BBB", body[6:])
    return width, height, tuple(Component(n, s >> 4, s & 15, table) for n, s, table in parts)


def read(jpeg: Jpeg) -> Contents:
    found = Metadata(dropped=dropped.trailer(jpeg.trailer or b""))
    extensions: defaultdict[bytes, list[bytes]] = defaultdict(list)
    for marker, body in jpeg.segments:
        if marker == _APP0 and body.startswith((b"JFIF\0", b"JFXX\0")):
            _read_jfif(body, found)
        elif marker == _APP1 and body.startswith(b"Exif\0"):
            found.add_exif(body[6:])
        elif marker == _APP1 and body.startswith(_XMP):
            found.add_xmp(body[len(_XMP) :])
        elif marker == _APP1 and body.startswith(_XMP_EXTENSION):
            part = body[len(_XMP_EXTENSION) :]
            extensions[part[:32]].append(part[36:])
        elif marker == _APP2 and body.startswith(b"MPF\0"):
            found.dropped.add(dropped.EXTRA_IMAGES)
        elif marker == _APP2 and body.startswith(b"urn:iso:std:iso:ts:21496"):
            found.dropped.add(dropped.GAIN_MAP)
        elif marker == _COMMENT:
            found.texts.append(Text("Comment", body, segment(marker, body)))
        elif marker == _APP12 and _is_ducky(body):
            found.native[_DUCKY] = segment(marker, body)
        elif marker >= _APP0 and not _is_read_elsewhere(marker, body):
            found.dropped.add(dropped.PRIVATE_DATA)
    for parts in extensions.values():
        found.add_xmp(b"".join(part[4:] for part in sorted(parts)))
    found.icc = b"".join(part[2:] for part in sorted(jpeg.bodies(_APP2, _ICC))) or found.icc
    found.add_photoshop(b"".join(jpeg.bodies(_APP13, _PHOTOSHOP)))
    return Contents(found, lossless=False)


def _is_ducky(body: bytes) -> bool:
    fits = body.startswith(_DUCKY) and len(body) <= _LONGEST_DUCKY
    return fits and allowed.is_text(body[len(_DUCKY) :], "utf-16-be")


def _is_read_elsewhere(marker: int, body: bytes) -> bool:
    is_overlong = marker == _APP14 and len(body) > _LONGEST_ADOBE
    return body.startswith(_READ_ELSEWHERE.get(marker, ())) and not is_overlong


def _read_jfif(body: bytes, found: Metadata) -> None:
    if body.startswith(b"JFXX") or len(body) > 16:
        found.dropped.add(dropped.THUMBNAIL)
    if body.startswith(b"JFIF") and len(body) >= 12:
        unit, across, down = struct.unpack_from(">BHH", body, 7)
        if per_inch := {1: 1, 2: 2.54}.get(unit):
            found.dpi = (across * per_inch, down * per_inch)


def write(encoded: bytes, metadata: Metadata) -> bytes:
    """`encoded` has no metadata; its JFIF segment, if any, stays first."""
    at = 4 + int.from_bytes(encoded[4:6]) if encoded[3] == _APP0 else 2
    added = []
    if metadata.exif:
        added.append(segment(_APP1, exif.PREFIX + exif.serialise(metadata.exif)))
    for packet in metadata.xmp:
        main, rest = xmp.split(packet, _ROOM - len(_XMP))
        added.append(segment(_APP1, _XMP + main))
        head = _XMP_EXTENSION + xmp.digest(rest) + len(rest).to_bytes(4)
        added += [segment(_APP1, head + start.to_bytes(4) + part) for start, part in _parts(rest)]
    profile = [part for _, part in _parts(metadata.icc)]
    if len(profile) > 255:
        raise formats.unsupported(
            "a picture with a colour profile too long for JPEG", "Choose TIFF."
        )
    added += [segment(_APP2, _ICC + bytes((n, len(profile))) + p) for n, p in enumerate(profile, 1)]
    resources = photoshop.serialise(metadata.photoshop)
    added += [segment(_APP13, _PHOTOSHOP + part) for _, part in _parts(resources)]
    return b"".join((encoded[:at], *added, *metadata.stored_parts(), memoryview(encoded)[at:]))


def _parts(data: bytes) -> list[tuple[int, bytes]]:
    size = 65400
    return [(start, data[start : start + size]) for start in range(0, len(data), size)]
