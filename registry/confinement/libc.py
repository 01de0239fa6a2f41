"""The system calls that Python has no function for."""

import ctypes
import os
from collections.abc import Callable

libc = ctypes.CDLL(None, use_errno=True)


def checked(function: Callable[..., int], *arguments: int | bytes | None) -> int:
    result = function(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def prctl(option: int, first: int, second: int | bytes = 0) -> None:
    checked(libc.prctl, option, first, second, 0, 0)
