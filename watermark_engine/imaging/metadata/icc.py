"""The tags of an ICC profile that may be delivered."""

import re
import struct

from watermark_engine.imaging.metadata import allowed, dropped

_HEADER = 128
_PROFILE_ID = slice(84, 100)
# A tag's name, offset and size.
_ENTRY = struct.Struct(">4sII")
# Real profiles have a few stray bytes between their tags.
_MOST_STRAY_BYTES = 64
# Tables of these types have parts at offsets of their own, so their whole length is kept.
_FREE_TABLES = (b"mAB ", b"mBA ", b"mpet")
# The most that any type takes which is not a curve, a table or a list of inks.
_LONGEST_NUMBERS = 48
# A table of measurements is text made of short numbers and names: no binary, and no long runs.
_NOT_MEASUREMENTS = re.compile(rb"[\0-\x08]|[A-Za-z0-9+/]{48}")
# A description this short may have anything in its unused fields, as many do.
_SHORT_TEXT = 256


def cleaned(profile: bytes, lost: set[str]) -> bytes:
    """The profile with only its allowed tags. One that has no others is returned byte for byte."""
    count = int.from_bytes(profile[_HEADER : _HEADER + 4])
    table_end = _HEADER + 4 + count * _ENTRY.size
    is_profile = profile[36:40] == b"acsp" and table_end <= len(profile)
    entries = list(_ENTRY.iter_unpack(profile[_HEADER + 4 : table_end])) if is_profile else []
    # Tags may share their data, so a small profile could otherwise ask for a great deal of memory.
    if not entries or sum(size for _, size in {e[1:] for e in entries}) > 2 * len(profile):
        lost.update([dropped.UNREADABLE] if profile else [])
        return b""
    kept: dict[bytes, bytes] = {}
    stray = bytearray(profile)
    for name, (start, size) in {name: span for name, *span in entries}.items():
        kind = allowed.ICC.get(name.decode("latin-1"))
        if kind and (data := _fitting(profile[start : start + size], kind)):
            kept[name] = data
            stray[start : start + len(data)] = bytes(len(data))
    rest = bytes(stray[table_end:])
    if len(kept) == count and len(rest) - rest.count(0) <= _MOST_STRAY_BYTES:
        return profile
    lost.add(dropped.THUMBNAIL if allowed.holds_picture(rest) else dropped.OTHER_ICC)
    return _assembled(profile[:_HEADER], kept)


def _fitting(data: bytes, kind: str) -> bytes:
    """As much of a tag as its type has a use for; or nothing if it is not of its kind."""
    if kind == "colour":
        data = data[: _length(data)]
        fits = True
    elif kind == "measurements":
        fits = b"BEGIN_DATA" in data and not _NOT_MEASUREMENTS.search(data[8:].rstrip(b"\0"))
    elif data.startswith(b"mluc"):
        # Translations in UTF-16 follow a table with 12 bytes for each.
        text_at = 16 + 12 * int.from_bytes(data[8:12])
        fits = text_at < min(len(data), 1024) and allowed.is_text(data[text_at:], "utf-16-be")
    else:
        fits = len(data) <= _SHORT_TEXT or allowed.is_text(data)
    return data if fits and not allowed.holds_picture(data) else b""


def _length(data: bytes) -> int:
    """How long a tag of numbers should be, by its type and the counts at its start."""
    kind, count = data[:4], int.from_bytes(data[8:12])
    if kind in (b"mft1", b"mft2") and len(data) > 52:
        inputs, outputs, grid = data[8:11]
        cells = outputs * int(grid**inputs)
        if kind == b"mft1":
            return 48 + 256 * (inputs + outputs) + cells
        input_levels, output_levels = struct.unpack_from(">HH", data, 48)
        return 52 + 2 * (inputs * input_levels + cells + outputs * output_levels)
    if kind in _FREE_TABLES:
        return len(data)
    return {b"curv": 12 + 2 * count, b"clrt": 12 + 38 * min(count, 15)}.get(kind, _LONGEST_NUMBERS)


def _assembled(header: bytes, tags: dict[bytes, bytes]) -> bytes:
    body_at = _HEADER + 4 + len(tags) * _ENTRY.size
    body, offsets = bytearray(), {}
    for data in dict.fromkeys(tags.values()):
        offsets[data] = body_at + len(body)
        body += data + bytes(-len(data) % 4)
    table = b"".join(_ENTRY.pack(name, offsets[data], len(data)) for name, data in tags.items())
    head = bytearray((body_at + len(body)).to_bytes(4) + header[4:])
    # The id is a checksum of the old bytes. Zeros mean that there is none.
    head[_PROFILE_ID] = bytes(16)
    return bytes(head + len(tags).to_bytes(4) + table + body)
