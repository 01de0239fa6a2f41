"""PNG's chunks."""

import struct
import zlib
from collections.abc import Iterator

from watermark_engine.imaging import formats
from watermark_engine.imaging.containers.contents import Contents
from watermark_engine.imaging.metadata import allowed, dropped, exif, photoshop
from watermark_engine.imaging.metadata.model import Metadata
from watermark_engine.imaging.metadata.texts import Text

_SIGNATURE_AND_HEADER = 33
# The allowed chunks of numbers, and the most bytes in each.
_KEPT = {
    b"gAMA": 4, b"cHRM": 32, b"sRGB": 1, b"cICP": 4, b"mDCV": 24, b"cLLI": 8,
    b"pHYs": 9, b"oFFs": 9, b"sCAL": 64, b"tIME": 7, b"sTER": 1,
}  # fmt: skip
_LONGEST_KEYWORD = 79
_PIXELS = b"IHDR PLTE IDAT IEND tRNS".split()
# These describe how the upload's pixels were coded. The last is a C2PA manifest store.
_CODING = _PIXELS + b"sBIT bKGD hIST sPLT iDOT acTL fcTL caBX".split()
_XMP = b"XML:com.adobe.xmp"
# ImageMagick and ExifTool store other kinds of metadata as hexadecimal text.
_RAW = b"Raw profile type "
# ExifTool 12 skips a directory at the usual offset of 8 in a PNG that also has a C2PA manifest.
_EXIF_AT = 10
_MOST_PADDING = 8
_INCHES_PER_METRE = 39.3701


def _chunks(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """Each chunk's type, and where its body starts and ends."""
    at, kind = 8, b""
    while kind != b"IEND" and at + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        if at + 12 + size > len(data) and kind != b"IEND":
            raise formats.cut_short("png")
        yield kind, at + 8, at + 8 + size
        at += 12 + size


def chunk(kind: bytes, body: bytes) -> bytes:
    return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)


def bare(data: bytes) -> bytes:
    """The file with only its pixels, since a decoder would inflate its metadata with no limit."""
    whole = memoryview(data)
    kept = (whole[start - 8 : end + 4] for kind, start, end in _chunks(data) if kind in _PIXELS)
    return b"".join((whole[:8], *kept))


class _Inflater:
    """Inflates a file's chunks, up to one allowance for them all."""

    def __init__(self) -> None:
        self.allowance = allowed.MOST_READ_BYTES

    def __call__(self, data: bytes) -> bytes:
        stream = zlib.decompressobj()
        inflated = stream.decompress(data, max(1, self.allowance))
        self.allowance -= len(inflated)
        if stream.unconsumed_tail:
            raise OverflowError("longer than any real metadata")
        if not stream.eof or len(stream.unused_data) > _MOST_PADDING:
            raise ValueError("cut short, or followed by more")
        return inflated


def read(data: bytes) -> Contents:
    found, inflate, end = Metadata(), _Inflater(), 0
    for kind, start, end in _chunks(data):
        if kind == b"acTL" and int.from_bytes(data[start : start + 4]) > 1:
            raise formats.animated("png")
        if kind not in _CODING:
            try:
                _read_chunk(kind, data[start:end], found, inflate)
            except (ValueError, zlib.error, struct.error):
                found.dropped.add(dropped.UNREADABLE)
            except OverflowError:
                found.dropped.add(dropped.OVERSIZED)
    found.dropped |= dropped.trailer(data[end + 4 :])
    return Contents(found, lossless=True)


def _read_chunk(kind: bytes, body: bytes, found: Metadata, inflate: _Inflater) -> None:
    keyword, _, rest = body.partition(b"\0")
    if kind == b"iCCP":
        found.icc = inflate(rest[1:])
    elif kind == b"eXIf":
        found.add_exif(body)
    elif kind in (b"tEXt", b"zTXt"):
        text = rest if kind == b"tEXt" else inflate(rest[1:])
        _read_text(keyword, text, chunk(kind, body), found)
    elif kind == b"iTXt":
        language, title, text = rest[2:].split(b"\0", 2)
        if len(language + title) > 4 * _LONGEST_KEYWORD:
            raise ValueError("longer than any translation of a keyword")
        _read_text(keyword, inflate(text) if rest[0] else text, chunk(kind, body), found)
    elif kind in _KEPT and len(body) <= _KEPT[kind]:
        if kind == b"cICP":
            found.cicp = struct.unpack_from("BB", body)
        found.native.setdefault(kind, chunk(kind, body))
        if kind == b"pHYs" and body[8:] == b"\1":
            across, down = struct.unpack_from(">II", body)
            found.dpi = (across / _INCHES_PER_METRE, down / _INCHES_PER_METRE)
    else:
        found.dropped.add(dropped.PRIVATE_DATA)


def _read_text(keyword: bytes, text: bytes, stored: bytes, found: Metadata) -> None:
    if keyword == _XMP:
        found.add_xmp(text)
    elif keyword.startswith(_RAW):
        _name, _length, digits = text.split(None, 2)
        _read_raw(keyword[len(_RAW) :].lower(), bytes.fromhex(digits.decode()), found)
    elif len(keyword) > _LONGEST_KEYWORD:
        raise ValueError("longer than a keyword may be")
    else:
        found.texts.append(Text(keyword.decode("latin-1"), text, stored))


def _read_raw(name: bytes, data: bytes, found: Metadata) -> None:
    if name == b"exif" or data.startswith(exif.PREFIX):
        found.add_exif(data)
    elif name in (b"xmp", b"app1"):
        found.add_xmp(data[data.index(b"<") :])
    elif name in (b"iptc", b"8bim") and b"8BIM" in data[:20]:
        found.add_photoshop(data[data.index(b"8BIM") :])
    elif name == b"iptc":
        found.photoshop |= photoshop.wrap_iptc(data)
    elif name in (b"icc", b"icm"):
        found.icc = found.icc or data
    else:
        found.dropped.add(dropped.PRIVATE_DATA)


def write(encoded: bytes, metadata: Metadata) -> bytes:
    added = metadata.stored_parts()
    if metadata.icc:
        added.append(chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc)))
    if metadata.cicp and b"cICP" not in metadata.native:
        added.append(chunk(b"cICP", bytes((*metadata.cicp, 0, 1))))
    if metadata.dpi and b"pHYs" not in metadata.native:
        per_metre = (round(dots * _INCHES_PER_METRE) for dots in metadata.dpi)
        added.append(chunk(b"pHYs", struct.pack(">IIB", *per_metre, 1)))
    if metadata.exif:
        added.append(chunk(b"eXIf", exif.serialise(metadata.exif, _EXIF_AT)))
    added += [chunk(b"iTXt", _XMP + bytes(5) + packet) for packet in metadata.xmp]
    if resources := photoshop.serialise(metadata.photoshop):
        text = f"\nIPTC profile\n{len(resources):8}\n{resources.hex(chr(10), -36)}\n"
        added.append(chunk(b"zTXt", _RAW + b"iptc\0\0" + zlib.compress(text.encode())))
    # The encoder adds a resolution of its own, which is passed over.
    pixels_at = next(start - 8 for kind, start, _ in _chunks(encoded) if kind == b"IDAT")
    return b"".join((encoded[:_SIGNATURE_AND_HEADER], *added, memoryview(encoded)[pixels_at:]))
