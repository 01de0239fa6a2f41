"""Photoshop's image resources, and the IPTC record that they wrap."""

import struct
from collections.abc import Iterator

from watermark_engine.imaging.metadata import dropped, exif

# Each resource's name (in its stored form) and data, by id.
Resources = dict[int, tuple[bytes, bytes]]
IPTC, EXIF, XMP = 1028, 1058, 1060
_THUMBNAILS = (1033, 1036)
_SECOND_EXIF = 1059
_NO_NAME = b"\0\0"
_IPTC_PREVIEW = ((2, 200), (2, 201), (2, 202), (8, 10))
_IPTC_CREDITS = {(2, 80): exif.ARTIST, (2, 116): exif.COPYRIGHT, (2, 120): exif.DESCRIPTION}


def parse(data: bytes) -> Resources:
    found: Resources = {}
    at = 0
    while data.startswith(b"8BIM", at) and at + 12 <= len(data):
        name_end = at + 6 + (data[at + 6] + 2) // 2 * 2
        size = int.from_bytes(data[name_end : name_end + 4])
        identifier, start = int.from_bytes(data[at + 4 : at + 6]), name_end + 4
        if start + size <= len(data):
            found[identifier] = (data[at + 6 : name_end], data[start : start + size])
        at = start + size + size % 2
    return found


def wrap_iptc(record: bytes) -> Resources:
    return {IPTC: (_NO_NAME, record)}


def serialise(resources: Resources) -> bytes:
    return b"".join(
        b"8BIM"
        + identifier.to_bytes(2)
        + name
        + len(data).to_bytes(4)
        + data
        + bytes(len(data) % 2)
        for identifier, (name, data) in resources.items()
    )


def cleaned(resources: Resources, lost: set[str]) -> Resources:
    kept: Resources = {}
    for identifier, (name, data) in resources.items():
        if identifier == IPTC and any(key in _IPTC_PREVIEW for key, _, _ in _datasets(data)):
            data = b"".join(
                head + body for key, head, body in _datasets(data) if key not in _IPTC_PREVIEW
            )
            lost.add(dropped.THUMBNAIL)
        if identifier in _THUMBNAILS or dropped.holds_picture(data):
            lost.add(dropped.PHOTOSHOP_THUMBNAIL)
        elif identifier != _SECOND_EXIF:
            kept[identifier] = (name, data)
    return kept


def credits(resources: Resources) -> dict[int, bytes]:
    """IPTC's by-line, copyright and caption, under the EXIF tags that mean the same."""
    _, record = resources.get(IPTC, (_NO_NAME, b""))
    return {_IPTC_CREDITS[key]: body for key, _, body in _datasets(record) if key in _IPTC_CREDITS}


def _datasets(record: bytes) -> Iterator[tuple[tuple[int, int], bytes, bytes]]:
    at = 0
    while record.startswith(b"\x1c", at) and at + 5 <= len(record):
        group, dataset, size = struct.unpack_from(">BBH", record, at + 1)
        start = at + 5
        if size & 0x8000:
            start += size & 0x7FFF
            size = int.from_bytes(record[at + 5 : start])
        yield (group, dataset), record[at:start], record[start : start + size]
        at = start + size
