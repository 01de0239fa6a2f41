"""TIFF's tag directories (IFDs), which EXIF uses too. Values are held as little-endian bytes."""

import struct
from dataclasses import dataclass
from typing import Self

import numpy as np

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, UTF8 = 1, 2, 3, 4, 5, 7, 129
# For each type: the bytes in a number, and the numbers in a value.
_LAYOUTS = {
    **dict.fromkeys((1, 2, 6, 7, 129), (1, 1)),
    **dict.fromkeys((3, 8), (2, 1)),
    **dict.fromkeys((4, 9, 11, 13), (4, 1)),
    **dict.fromkeys((5, 10), (4, 2)),
    **dict.fromkeys((12, 16, 17, 18), (8, 1)),
}
EXIF, GPS, INTEROPERABILITY = 34665, 34853, 40965
_CHILDREN = {None: (EXIF, GPS), EXIF: (INTEROPERABILITY,)}
_USER_COMMENT = 37510
# Writers declare these as longs or shorts, but fill them with bytes.
_BYTE_STRINGS = (700, 33723, 34377)


@dataclass(frozen=True)
class Value:
    type: int
    data: bytes

    @classmethod
    def short(cls, number: int) -> Self:
        return cls(SHORT, struct.pack("<H", number))

    def numbers(self) -> list[int]:
        return list(np.frombuffer(self.data, f"<u{_LAYOUTS[self.type][0]}").tolist())


Tags = dict[int, "Value | Tags"]


def numbers(tags: Tags, tag: int) -> list[int]:
    value = tags.get(tag)
    return value.numbers() if isinstance(value, Value) else []


def number(tags: Tags, tag: int, default: int = 0) -> int:
    return next(iter(numbers(tags, tag)), default)


class _Reader:
    def __init__(self, data: bytes) -> None:
        if data[:2] not in (b"II", b"MM"):
            raise ValueError("no TIFF header")
        self.data = data
        self.order = "<" if data[:2] == b"II" else ">"
        self.big = b"+" in data[2:4]
        self.pointer = struct.Struct(self.order + ("Q" if self.big else "I"))
        # Values may overlap, so a small file could otherwise ask for a great deal of memory.
        self.allowance = 2 * len(data)

    def directory(self, at: int, parent: int | None = None) -> tuple[Tags, int]:
        counter = struct.Struct(self.order + ("Q" if self.big else "H"))
        entry = struct.Struct(self.order + ("HHQ8s" if self.big else "HHI4s"))
        start = at + counter.size
        end = start + entry.size * min(counter.unpack_from(self.data, at)[0], 4096)
        found: Tags = {}
        for place in range(start, min(end, len(self.data) - entry.size + 1), entry.size):
            tag, kind, count, inline = entry.unpack_from(self.data, place)
            if value := self._value(tag, kind, count, inline):
                found[tag] = value
        for tag in (EXIF, GPS, INTEROPERABILITY):
            offset = number(found, tag)
            found.pop(tag, None)
            if tag in _CHILDREN.get(parent, ()) and 0 < offset <= len(self.data) - counter.size:
                found[tag] = self.directory(offset, tag)[0]
        following = self.data[end : end + self.pointer.size].ljust(self.pointer.size, b"\0")
        return found, self.pointer.unpack(following)[0]

    def _value(self, tag: int, kind: int, count: int, inline: bytes) -> Value | None:
        width, parts = _LAYOUTS.get(kind, (0, 0))
        size = width * parts * count
        if not 0 < size <= self.allowance:
            return None
        (offset,) = self.pointer.unpack(inline)
        data = inline[:size] if size <= len(inline) else self.data[offset : offset + size]
        self.allowance -= len(data)
        if len(data) < size:
            return None
        if self.order == ">" and tag == _USER_COMMENT and data.startswith(b"UNICODE\0"):
            data = data[:8] + _swapped(data[8:], 2)
        elif self.order == ">" and tag not in _BYTE_STRINGS:
            data = _swapped(data, width)
        return Value(kind, data)


def _swapped(data: bytes, width: int) -> bytes:
    return np.frombuffer(data, f"u{width}", len(data) // width).byteswap().tobytes()


def parse(data: bytes) -> tuple[Tags, bool]:
    """The first directory with its children, and whether another follows. Broken entries are
    skipped; a broken header raises ValueError."""
    reader = _Reader(data)
    try:
        (first,) = reader.pointer.unpack_from(data, reader.pointer.size)
        found, following = reader.directory(first)
    except (struct.error, OverflowError) as error:
        raise ValueError("the first directory lies outside the data") from error
    return found, following != 0


def serialise(tags: Tags, at: int) -> bytes:
    """The directory, to be placed at the even offset `at` of a little-endian file."""
    entries, heap = bytearray(), bytearray()
    heap_at = at + 2 + 12 * len(tags) + 4
    for tag, value in sorted(tags.items()):
        place = heap_at + len(heap)
        if isinstance(value, dict):
            entries += struct.pack("<HHII", tag, LONG, 1, place)
            heap += serialise(value, place)
            continue
        width, parts = _LAYOUTS[value.type]
        entries += struct.pack("<HHI", tag, value.type, len(value.data) // (width * parts))
        if len(value.data) <= 4:
            entries += value.data.ljust(4, b"\0")
        else:
            entries += struct.pack("<I", place)
            heap += value.data + bytes(len(value.data) % 2)
    return struct.pack("<H", len(tags)) + entries + bytes(4) + heap
