"""TIFF's first directory."""

import operator

from watermark_engine.imaging import formats
from watermark_engine.imaging.containers.contents import Contents
from watermark_engine.imaging.metadata import dropped, exif, photoshop, tags
from watermark_engine.imaging.metadata.model import Metadata
from watermark_engine.imaging.metadata.tags import Tags, Value

_SUBFILE_TYPE, _BITS, _COMPRESSION, _PHOTOMETRIC, _SUB_DIRECTORIES = 254, 258, 259, 262, 330
_EXTRA_SAMPLES, _SAMPLE_FORMAT, _DNG_VERSION = 338, 339, 50706
_STRIPS, _TILES = (273, 279), (324, 325)
# Tags that say how the pixels are coded, which is for the encoder to say.
_CODING = {
    *range(254, 267), *_STRIPS, *range(277, 282), 284, *range(290, 294), 297, 317, *range(320, 326),
    332, 334, *range(338, 342), 347, *range(512, 522), *range(529, 533),
}  # fmt: skip
_RESOLUTION = (exif.X_RESOLUTION, exif.Y_RESOLUTION, exif.RESOLUTION_UNIT)
_COMPRESSIONS = {1: "none", 5: "lzw", 6: "jpeg", 7: "jpeg", 32773: "packbits"}
_UNSPECIFIED, _ALPHA = 0, 2
_PALETTE, _YCBCR = 3, 6


def _directory(data: bytes) -> tuple[Tags, bool]:
    try:
        return tags.parse(data)
    except ValueError as error:
        raise formats.cut_short("tiff") from error


def transparency(data: bytes) -> bool:
    """Whether the first extra channel, if any, is transparency and not a selection or an ink."""
    return tags.number(_directory(data)[0], _EXTRA_SAMPLES, _ALPHA) != _UNSPECIFIED


def read(data: bytes) -> Contents:
    found, has_more = _directory(data)
    for offsets, lengths in (_STRIPS, _TILES):
        ends = map(operator.add, tags.numbers(found, offsets), tags.numbers(found, lengths))
        if max(ends, default=0) > len(data):
            raise formats.cut_short("tiff")
    _check_kind(data, found)
    metadata = Metadata(dropped={dropped.EXTRA_IMAGES} if has_more else set())
    metadata.add_tags({tag: value for tag, value in found.items() if tag not in _CODING})
    across, down = (tags.numbers(found, tag) for tag in _RESOLUTION[:2])
    per_inch = {2: 1, 3: 2.54}.get(tags.number(found, exif.RESOLUTION_UNIT, 2))
    if per_inch and len(across) == len(down) == 2 and across[1] and down[1]:
        dpi = (per_inch * across[0] / across[1], per_inch * down[0] / down[1])
        metadata.dpi = dpi if max(dpi) < 2**16 else None
    compression = _COMPRESSIONS.get(tags.number(found, _COMPRESSION, 1), "deflate")
    # Packed and palette pixels come back several times as wide; transparency must come back exact.
    widens = tags.number(found, _BITS, 1) < 8 or tags.number(found, _PHOTOMETRIC) == _PALETTE
    if widens or (compression == "jpeg" and _EXTRA_SAMPLES in found):
        compression = "deflate"
    return Contents(metadata, lossless=compression != "jpeg", compression=compression)


def _check_kind(data: bytes, found: Tags) -> None:
    previews_another = tags.number(found, _SUBFILE_TYPE) & 1 and _SUB_DIRECTORIES in found
    if _DNG_VERSION in found or data[8:10] == b"CR" or previews_another:
        raise formats.unsupported("a camera raw file", "Export it as JPEG or TIFF.")
    if tags.number(found, _SAMPLE_FORMAT, 1) != 1 or tags.number(found, _BITS) > 16:
        raise formats.unsupported(
            "a TIFF with floating-point, signed or 32-bit samples", "Save it with 8 or 16 bits."
        )
    colour, is_jpeg = tags.number(found, _PHOTOMETRIC), tags.number(found, _COMPRESSION) in (6, 7)
    # libvips would take YCbCr that is not JPEG's for RGB.
    if colour > _YCBCR or (colour == _YCBCR and not is_jpeg):
        kind = "a TIFF in YCbCr colour" if colour == _YCBCR else "a TIFF in Lab or sensor colour"
        raise formats.unsupported(kind, "Save it as RGB, grey or CMYK.")


def write(encoded: bytes, metadata: Metadata, extra_channels: int, has_alpha: bool) -> bytes:
    """Give the encoder's file a new first directory, at its end."""
    own, _ = tags.parse(encoded)
    merged = {tag: value for tag, value in metadata.exif.items() if tag not in _CODING}
    merged |= {tag: value for tag, value in own.items() if tag in _CODING}
    if extra_channels:
        kinds = [_ALPHA * has_alpha] + [_UNSPECIFIED] * (extra_channels - 1)
        merged[_EXTRA_SAMPLES] = Value(tags.SHORT, b"".join(Value.short(k).data for k in kinds))
    resources = dict(metadata.photoshop)
    _, record = resources.pop(photoshop.IPTC, (b"", b""))
    wrapped = {
        exif.XMP: Value(tags.BYTE, b"".join(metadata.xmp)),
        exif.IPTC: Value(tags.UNDEFINED, record),
        exif.PHOTOSHOP: Value(tags.BYTE, photoshop.serialise(resources)),
        exif.ICC: Value(tags.UNDEFINED, metadata.icc),
    }
    merged |= {tag: value for tag, value in wrapped.items() if value.data}
    at = len(encoded) + len(encoded) % 2
    head = encoded[:4] + at.to_bytes(4, "little")
    padding = bytes(at - len(encoded))
    return b"".join((head, memoryview(encoded)[8:], padding, tags.serialise(merged, at)))
