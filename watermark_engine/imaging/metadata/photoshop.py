"""Photoshop's image resources, and the IPTC record that they wrap."""

import struct
from collections import defaultdict
from collections.abc import Iterator

from watermark_engine.imaging.metadata import allowed, dropped, exif

# Each resource's name (in its stored form) and data, by id.
Resources = dict[int, tuple[bytes, bytes]]
IPTC, XMP, _IPTC_DIGEST = 1028, 1060, 1061
_NO_NAME = b"\0\0"
# The allowed resources that are a few numbers: the resolution, the copyright flag, the pixels'
# shape, the IPTC record's digest, and the ids and colours of extra channels.
_NUMBERS, _LONGEST_NUMBERS = (1005, 1034, 1064, _IPTC_DIGEST, 1007, 1053, 1067, 1077), 256
# Those that are text, with their encodings: the caption, the rights address, the clipping path's
# name, and the names of extra channels.
_TEXTS = {1008: "utf-8", 1035: "utf-8", 2999: "utf-8", 1006: "utf-8", 1045: "utf-16-be"}
# A path is a run of records, each of which starts with one of nine selectors.
_PATHS, _PATH_RECORD, _PATH_SELECTORS = (1025, *range(2000, 2998)), struct.Struct(">H24x"), range(9)
_THUMBNAILS = (1033, 1036)
_IPTC_LABELS = {
    **dict.fromkeys([(2, 200), (2, 201), (2, 202), (8, 10)], dropped.THUMBNAIL),
    **dict.fromkeys([(1, 100), (2, 185), (2, 186), (2, 187)], dropped.IDS),
    (2, 231): dropped.HISTORY,
}
# These values of a dataset's size say that the real size follows, in up to 8 bytes.
_LONG_SIZES = range(0x8000, 0x8009)
_IPTC_CREDITS = {(2, 80): exif.ARTIST, (2, 116): exif.COPYRIGHT, (2, 120): exif.DESCRIPTION}


def parse(data: bytes, lost: set[str]) -> Resources:
    found: Resources = {}
    at = 0
    while data.startswith(b"8BIM", at) and at + 12 <= len(data):
        name_end = at + 6 + (data[at + 6] + 2) // 2 * 2
        size = int.from_bytes(data[name_end : name_end + 4])
        identifier, start = int.from_bytes(data[at + 4 : at + 6]), name_end + 4
        if start + size <= len(data):
            found[identifier] = (data[at + 6 : name_end], data[start : start + size])
        at = start + size + size % 2
    if at > len(data) + 1 or data[at:].strip(b"\0"):
        lost.add(dropped.UNREADABLE)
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
    """The allowed resources. The rest are named in `lost`."""
    kept: Resources = {}
    for identifier, (name, data) in resources.items():
        is_picture = identifier in _THUMBNAILS or allowed.holds_picture(data)
        if identifier == IPTC:
            if record := _cleaned_iptc(data, lost):
                kept |= wrap_iptc(record)
        elif _is_allowed(identifier, data) and not is_picture:
            kept[identifier] = (name if identifier in _PATHS else _NO_NAME, data)
        else:
            lost.add(dropped.PHOTOSHOP_THUMBNAIL if is_picture else dropped.OTHER_PHOTOSHOP)
    if _record(kept) != _record(resources):
        # A stale digest would tell readers to prefer the IPTC record to the fuller XMP.
        kept.pop(_IPTC_DIGEST, None)
    return kept


def _is_allowed(identifier: int, data: bytes) -> bool:
    if identifier in _PATHS:
        records = _PATH_RECORD.iter_unpack(data[: len(data) - len(data) % _PATH_RECORD.size])
        return all(selector in _PATH_SELECTORS for (selector,) in records)
    if identifier in _TEXTS:
        return allowed.is_text(data, _TEXTS[identifier])
    return identifier in _NUMBERS and len(data) <= _LONGEST_NUMBERS


def _cleaned_iptc(record: bytes, lost: set[str]) -> bytes:
    datasets = list(_datasets(record))
    # The repeats of a dataset are judged together, or data could be spread over them.
    repeats = defaultdict(list)
    for key, _, body in datasets:
        repeats[key].append(body)
    kept = set()
    for key, bodies in repeats.items():
        if key in allowed.IPTC and allowed.is_text(b" ".join(bodies)):
            kept.add(key)
        elif allowed.holds_picture(b"".join(bodies)):
            lost.add(dropped.THUMBNAIL)
        else:
            lost.add(_IPTC_LABELS.get(key, dropped.OTHER_IPTC))
    if record[sum(len(head + body) for _, head, body in datasets) :].strip(b"\0"):
        lost.add(dropped.UNREADABLE)
    return b"".join(head + body for key, head, body in datasets if key in kept)


def _record(resources: Resources) -> bytes:
    return resources.get(IPTC, (_NO_NAME, b""))[1]


def credits(resources: Resources) -> dict[int, bytes]:
    """IPTC's by-line, copyright and caption, under the EXIF tags that mean the same."""
    datasets = _datasets(_record(resources))
    return {_IPTC_CREDITS[key]: body for key, _, body in datasets if key in _IPTC_CREDITS}


def _datasets(record: bytes) -> Iterator[tuple[tuple[int, int], bytes, bytes]]:
    """Each dataset's record and number, its header as stored, and its value."""
    at = 0
    while record.startswith(b"\x1c", at) and at + 5 <= len(record):
        group, dataset, size = struct.unpack_from(">BBH", record, at + 1)
        start = at + 5
        if size in _LONG_SIZES:
            start += size - _LONG_SIZES.start
            size = int.from_bytes(record[at + 5 : start])
        yield (group, dataset), record[at:start], record[start : start + size]
        at = start + size
