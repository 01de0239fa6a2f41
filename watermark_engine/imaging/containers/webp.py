"""WebP's chunks."""

import struct
from collections.abc import Iterator

from watermark_engine.imaging import formats
from watermark_engine.imaging.containers.contents import Contents
from watermark_engine.imaging.metadata import dropped, exif
from watermark_engine.imaging.metadata.model import Metadata

_PIXELS = (b"ALPH", b"VP8 ", b"VP8L")
_HAS_ICC, _HAS_ALPHA, _HAS_EXIF, _HAS_XMP = 0x20, 0x10, 0x08, 0x04


def _end(data: bytes) -> int:
    return 8 + int.from_bytes(data[4:8], "little")


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    at, end = 12, _end(data)
    if end > len(data) + 1:
        raise formats.cut_short("webp")
    while at + 8 <= min(end, len(data)):
        kind, size = struct.unpack_from("<4sI", data, at)
        yield kind, data[at + 8 : at + 8 + size]
        at += 8 + size + size % 2


def _chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack("<4sI", kind, len(body)) + body + bytes(len(body) % 2)


def read(data: bytes) -> Contents:
    found = Metadata(dropped=dropped.trailer(data[_end(data) :]))
    lossless, frames = False, 0
    for kind, body in _chunks(data):
        if kind == b"ICCP":
            found.icc = body
        elif kind == b"EXIF":
            found.add_exif(body)
        elif kind == b"XMP ":
            found.add_xmp(body)
        elif kind not in (*_PIXELS, b"VP8X", b"ANIM", b"ANMF", b"C2PA"):
            found.dropped.add(dropped.PRIVATE_DATA)
        frames += kind == b"ANMF"
        lossless |= kind == b"VP8L" or (kind == b"ANMF" and body[16:20] == b"VP8L")
    if frames > 1:
        raise formats.animated("webp")
    return Contents(found, lossless)


def write(encoded: bytes, metadata: Metadata, width: int, height: int, has_alpha: bool) -> bytes:
    flags = _HAS_ALPHA * has_alpha
    chunks = [_chunk(kind, body) for kind, body in _chunks(encoded) if kind in _PIXELS]
    if metadata.icc:
        flags |= _HAS_ICC
        chunks.insert(0, _chunk(b"ICCP", metadata.icc))
    if metadata.exif:
        flags |= _HAS_EXIF
        chunks.append(_chunk(b"EXIF", exif.serialise(metadata.exif)))
    for packet in metadata.xmp:
        flags |= _HAS_XMP
        chunks.append(_chunk(b"XMP ", packet))
    canvas = (width - 1).to_bytes(3, "little") + (height - 1).to_bytes(3, "little")
    body = b"".join((b"WEBP", _chunk(b"VP8X", flags.to_bytes(4, "little") + canvas), *chunks))
    return _chunk(b"RIFF", body)
