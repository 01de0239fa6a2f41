"""Which system calls a process may make, held by a seccomp filter.

The filter is a classic BPF program. It is written here, as libseccomp may not be installed.
"""

import ctypes
import errno
import os
import platform
import socket
import struct
import tomllib
from collections.abc import Collection, Iterator, Sequence
from fcntl import F_DUPFD_CLOEXEC, F_GETFD, F_GETFL, F_SETFD, F_SETFL
from importlib.resources import files
from termios import FIONBIO
from typing import NamedTuple

from registry.confinement.libc import prctl

_CALLS = tomllib.loads(files(__package__).joinpath("calls.toml").read_text())
# Each processor's column in calls.toml, and the kernel's number for its way of making calls.
_PROCESSORS = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
_SET_SECCOMP, _FILTER_MODE = 22, 2
_LOAD, _AND, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
# Where the filter finds a call's number, its processor, and the low half of its first argument.
_NUMBER_AT, _PROCESSOR_AT, _ARGUMENTS_AT = 0, 4, 16
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000
_CLONE_THREAD, _MSG_FASTOPEN, _SOCKET_KIND = 0x10000, 0x20000000, 0xF


class _Argument(NamedTuple):
    """A condition: the argument in this place has one of these values, in the bits of the mask."""

    place: int
    values: Collection[int]
    mask: int = 0xFFFFFFFF


def restrict(with_tcp: bool) -> None:
    """From now on, any call that is not listed fails."""
    if platform.machine() not in _PROCESSORS or struct.calcsize("P") != 8:
        raise OSError(f"there is no list of calls for {platform.machine()}")
    program = b"".join(_program(*_PROCESSORS[platform.machine()], with_tcp))
    held = ctypes.create_string_buffer(program)
    prctl(_SET_SECCOMP, _FILTER_MODE, struct.pack("HP", len(program) // 8, ctypes.addressof(held)))


def _conditions() -> dict[str, Sequence[_Argument]]:
    writes = (os.O_WRONLY, os.O_RDWR)
    openings = (os.O_RDONLY, *writes, *(mode | os.O_TRUNC for mode in writes))
    return {
        "clone": [_Argument(0, [_CLONE_THREAD], _CLONE_THREAD)],
        # Other commands could have the kernel send a signal to another process.
        "fcntl": [_Argument(1, [F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_DUPFD_CLOEXEC])],
        "ioctl": [_Argument(1, [FIONBIO])],
        # Early versions of Landlock let a file be emptied by opening it to read.
        "openat": [_Argument(2, openings, os.O_ACCMODE | os.O_TRUNC)],
        # Fast Open would connect without Landlock being asked.
        "sendto": [_Argument(3, [0], _MSG_FASTOPEN)],
        "socket": [
            _Argument(0, [socket.AF_INET]),
            _Argument(1, [socket.SOCK_STREAM], _SOCKET_KIND),
            _Argument(2, [0, socket.IPPROTO_TCP]),
        ],
        "tgkill": [_Argument(0, [os.getpid()])],
    }


def _program(column: int, processor: int, with_tcp: bool) -> Iterator[bytes]:
    deny, conditions = _step(_RETURN, _FAIL | errno.EACCES), _conditions()
    yield from (_step(_LOAD, _PROCESSOR_AT), _step(_JUMP_IF_EQUAL, processor, 1), deny)
    yield _step(_LOAD, _NUMBER_AT)
    allowed = _CALLS["any"] | _CALLS["checked"] | (_CALLS["tcp"] if with_tcp else {})
    for name, numbers in allowed.items():
        if column >= len(numbers):
            continue
        body = []
        for place, values, mask in conditions.get(name, ()):
            body += [_step(_LOAD, _ARGUMENTS_AT + 8 * place), _step(_AND, mask)]
            # A match jumps over the other values and the denial.
            body += [_step(_JUMP_IF_EQUAL, v, len(values) - n) for n, v in enumerate(values)]
            body.append(deny)
        # A filter cannot see clone3's flags. Told that there is no such call, libc uses clone.
        body.append(_step(_RETURN, _FAIL | errno.ENOSYS if name == "clone3" else _ALLOW))
        yield from (_step(_JUMP_IF_EQUAL, numbers[column], 0, len(body)), *body)
    yield deny


def _step(operation: int, value: int, skip_if_so: int = 0, skip_if_not: int = 0) -> bytes:
    return struct.pack("=HBBI", operation, skip_if_so, skip_if_not, value)
