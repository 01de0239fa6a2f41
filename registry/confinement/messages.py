"""What crosses between a child and its caller.

The caller's requests are pickles. A child's replies are MessagePack, read only as the type that
the caller expects.
"""

import select
import socket
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any

import msgspec
import numpy as np

_LENGTH_BYTES = 4
Code = Annotated[str, msgspec.Meta(pattern=r"\A[a-z_]{1,30}\Z")]
Text = Annotated[str, msgspec.Meta(max_length=4000)]


class Ready(msgspec.Struct):
    """A child's first message, which can be believed, since it has not yet been sent anything."""

    pid: int
    # What the kernel could not take away from it, in sentences.
    gaps: list[str]


class Returned(msgspec.Struct, tag=True):
    value: msgspec.Raw


class Asked(msgspec.Struct, tag=True):
    """In the middle of a call. The answer is plain bytes."""

    question: bytes


class Refused(msgspec.Struct, tag=True):
    code: Code
    detail: Text


class Misconfigured(msgspec.Struct, tag=True):
    detail: Text


class OutOfMemory(msgspec.Struct, tag=True):
    pass


class Broke(msgspec.Struct, tag=True):
    traceback: Text


Reply = Returned | Asked | Refused | Misconfigured | OutOfMemory | Broke


def encode(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_from_pixels)


@cache
def decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind, dec_hook=_to_pixels)


def _from_pixels(pixels: object) -> tuple[tuple[int, ...], memoryview]:
    if not isinstance(pixels, np.ndarray) or pixels.dtype != np.uint8:
        raise TypeError(f"A child cannot send this {type(pixels)}.")
    return pixels.shape, pixels.ravel().data


def _to_pixels(kind: type, sent: Any) -> np.ndarray:
    """The only arrays that cross are of 8-bit samples."""
    shape, samples = sent
    return np.frombuffer(samples, np.uint8).reshape(shape).copy()


def has_event(channel: socket.socket, event: int, patience_s: float = 0) -> bool:
    waiting = select.poll()
    waiting.register(channel, event)
    return bool(waiting.poll(1000 * patience_s))


def send(channel: socket.socket, data: bytes, watch: Callable[[], None] = lambda: None) -> None:
    _move(channel.send, memoryview(len(data).to_bytes(_LENGTH_BYTES)), watch)
    _move(channel.send, memoryview(data), watch)


def receive(channel: socket.socket, watch: Callable[[], None] = lambda: None) -> memoryview:
    length = memoryview(bytearray(_LENGTH_BYTES))
    _move(channel.recv_into, length, watch)
    # Left unfilled, so that a length that is only claimed takes no memory.
    data = np.empty(int.from_bytes(length), np.uint8).data
    _move(channel.recv_into, data, watch)
    return data


def _move(some: Callable[[memoryview], int], rest: memoryview, watch: Callable[[], None]) -> None:
    """Send or receive all of it. `watch` is called throughout, and may raise to give up."""
    while rest:
        watch()
        try:
            count = some(rest)
        except TimeoutError:
            continue
        if not count:
            raise ConnectionResetError
        rest = rest[count:]
