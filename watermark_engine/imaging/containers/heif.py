"""The boxes of HEIC and AVIF. libheif reads them. AVIF's are written here, since no encoder at
hand keeps 10 bits, exact transparency, HDR colour and untouched EXIF all at once."""

import struct
from dataclasses import dataclass

import pillow_heif

from watermark_engine.imaging import formats
from watermark_engine.imaging.containers.boxes import bodies, box, spans
from watermark_engine.imaging.containers.contents import Contents
from watermark_engine.imaging.metadata import dropped, exif
from watermark_engine.imaging.metadata.model import Metadata

_SRGB = (1, 13)
_UNSPECIFIED = 2
# How RGB becomes the coded planes: not at all (for lossless coding), or as in JPEG.
_IDENTITY, _BT601 = 0, 6
_ALPHA_URN = b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha\0"
_VERSION_0 = bytes(4)
# Flags in the third byte of an AV1 decoder configuration.
_HIGH_DEPTH, _TWELVE_BITS, _MONOCHROME = 0x40, 0x20, 0x10
_KNOWN_BOXES = (b"ftyp", b"meta", b"mdat", b"moov", b"mpvd")
# A manifest store is left out, but not lost: the next manifest takes it in.
_C2PA_UUID = bytes.fromhex("d8fec3d61b0e483c92975828877ec481")
# The properties of an item that are free text, or are a maker's own.
_PRIVATE_PROPERTIES = (b"udes", b"altt", b"uuid")


@dataclass(frozen=True)
class Coded:
    """One AV1 picture and its decoder configuration."""

    data: bytes
    configuration: bytes

    @property
    def channels(self) -> int:
        return 1 if self.configuration[2] & _MONOCHROME else 3

    @property
    def bits(self) -> int:
        flags = self.configuration[2]
        return 12 if flags & _TWELVE_BITS else 10 if flags & _HIGH_DEPTH else 8


def open_file(data: bytes, name: str) -> pillow_heif.HeifFile:
    """The header alone: pixels are decoded when they are asked for."""
    if any(kind in (b"meta", b"mdat") and end > len(data) for kind, _, end in spans(data)):
        raise formats.cut_short(name)
    return pillow_heif.open_heif(data, convert_hdr_to_8bit=False)


def read(data: bytes, name: str) -> Contents:
    if data[8:12] in (b"avis", b"msf1", b"hevc"):
        raise formats.animated(name)
    file = open_file(data, name)
    info, found = file.info, Metadata(icc=file.info.get("icc_profile") or b"")
    if info.get("exif"):
        found.add_exif(info["exif"])
    found.add_xmp(info.get("xmp") or b"")
    colour = info.get("nclx_profile") or {}
    stated = (colour.get("color_primaries", 1), colour.get("transfer_characteristics", 13))
    if _UNSPECIFIED not in stated and stated != _SRGB:
        found.cicp = stated
    auxiliaries = " ".join(info.get("aux", ())).lower()
    extras = {
        dropped.EXTRA_IMAGES: len(file) > 1 or (auxiliaries and "gainmap" not in auxiliaries),
        dropped.THUMBNAIL: info.get("thumbnails"),
        dropped.DEPTH_MAP: info.get("depth_images"),
        dropped.GAIN_MAP: "gainmap" in auxiliaries or b"tmap" in formats.brands(data),
        dropped.VIDEO: any(kind in (b"moov", b"mpvd") for kind, _, _ in spans(data)),
        dropped.PRIVATE_DATA: info.get("metadata") or _has_private_boxes(data),
    }
    found.dropped |= {label for label, is_there in extras.items() if is_there}
    lossless = colour.get("matrix_coefficients") == _IDENTITY
    halves_chroma = info.get("chroma") == 420 if name == "avif" else None
    return Contents(found, lossless, halves_chroma=halves_chroma)


def _has_private_boxes(data: bytes) -> bool:
    others = (data[start:end] for kind, start, end in spans(data) if kind not in _KNOWN_BOXES)
    if any(body.strip(b"\0") and not body.startswith(_C2PA_UUID) for body in others):
        return True
    return any(
        kind in _PRIVATE_PROPERTIES
        for meta in bodies(data, b"meta")
        for group in bodies(meta[len(_VERSION_0) :], b"iprp")
        for properties in bodies(group, b"ipco")
        for kind, _, _ in spans(properties)
    )


def last_picture(encoded: bytes) -> Coded:
    """The last picture in an AVIF that libvips wrote without metadata: its alpha, if it has one."""
    meta = bodies(encoded, b"meta")[0][len(_VERSION_0) :]
    length = int.from_bytes(bodies(meta, b"iloc")[0][-4:])
    properties = bodies(bodies(meta, b"iprp")[0], b"ipco")[0]
    return Coded(encoded[-length:], bodies(properties, b"av1C")[-1])


def write_avif(
    colour: Coded, alpha: Coded | None, size: tuple[int, int], lossless: bool, metadata: Metadata
) -> bytes:
    matrix = _IDENTITY if lossless and colour.channels == 3 else _BT601
    stated = metadata.cicp or ((_UNSPECIFIED,) * 2 if metadata.icc else _SRGB)
    colours = [box(b"colr", b"nclx", struct.pack(">HHHB", *stated, matrix, 0x80))]
    if metadata.icc:
        colours.append(box(b"colr", b"prof", metadata.icc))
    # Each item's type and name, its data, and how it refers to the first.
    items = [(b"av01\0", colour.data, b"")]
    properties = [_describe(colour, size) + colours]
    if alpha:
        items.append((b"av01\0", alpha.data, b"auxl"))
        properties.append([*_describe(alpha, size), box(b"auxC", _VERSION_0, _ALPHA_URN)])
    if metadata.exif:
        items.append((b"Exif\0", bytes(4) + exif.serialise(metadata.exif), b"cdsc"))
    items += [(b"mime\0application/rdf+xml\0", packet, b"cdsc") for packet in metadata.xmp]

    file_type = box(b"ftyp", b"avif", bytes(4), b"avifmif1miaf")
    data_at = len(file_type) + len(_meta(items, properties, 0)) + 8
    payload = box(b"mdat", *(data for _, data, _ in items))
    return file_type + _meta(items, properties, data_at) + payload


def _describe(picture: Coded, size: tuple[int, int]) -> list[bytes]:
    return [
        box(b"av1C", picture.configuration),
        box(b"ispe", _VERSION_0, struct.pack(">II", *size)),
        box(b"pixi", _VERSION_0, bytes([picture.channels] + [picture.bits] * picture.channels)),
    ]


def _meta(items: list[tuple[bytes, bytes, bytes]], properties: list[list[bytes]], at: int) -> bytes:
    places, entries, references, associations = [], [], [], []
    for number, (kind, data, reference) in enumerate(items, 1):
        places.append(struct.pack(">HHHII", number, 0, 1, at, len(data)))
        entries.append(box(b"infe", b"\2\0\0\0", struct.pack(">HH", number, 0), kind))
        if reference:
            references.append(box(reference, struct.pack(">HHH", number, 1, 1)))
        at += len(data)
    first = 1
    for number, own in enumerate(properties, 1):
        # The top bit marks the decoder configuration as essential.
        indices = (first | 0x80, *range(first + 1, first + len(own)))
        associations.append(struct.pack(">HB", number, len(own)) + bytes(indices))
        first += len(own)
    return box(
        b"meta",
        _VERSION_0,
        box(b"hdlr", _VERSION_0, bytes(4), b"pict", bytes(13)),
        box(b"pitm", _VERSION_0, b"\0\1"),
        box(b"iloc", _VERSION_0, b"\x44\0", len(items).to_bytes(2), *places),
        box(b"iinf", _VERSION_0, len(items).to_bytes(2), *entries),
        box(b"iref", _VERSION_0, *references) if references else b"",
        box(
            b"iprp",
            box(b"ipco", *(box for own in properties for box in own)),
            box(b"ipma", _VERSION_0, len(properties).to_bytes(4), *associations),
        ),
    )
