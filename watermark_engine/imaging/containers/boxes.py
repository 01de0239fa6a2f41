"""ISO boxes, which HEIC, AVIF and C2PA manifest stores are made of."""

import struct
from collections.abc import Iterator


def spans(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """Each box's type, and where its body starts and ends."""
    at = 0
    while at + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        start = at + 8
        if size == 1:
            size, start = int.from_bytes(data[start : start + 8]), start + 8
        end = max(start, at + size) if size else len(data)
        yield kind, start, end
        at = end


def bodies(data: bytes, kind: bytes) -> list[bytes]:
    return [data[start:end] for own, start, end in spans(data) if own == kind]


def box(kind: bytes, *parts: bytes) -> bytes:
    return (8 + sum(map(len, parts))).to_bytes(4) + kind + b"".join(parts)
