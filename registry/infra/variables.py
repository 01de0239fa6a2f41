"""Reads the NULLGUARD_ variables. A value that the registry could not work with stops the start."""

import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from registry.errors import SetupError

T = TypeVar("T")
YES = ("true", "yes", "y", "on", "ok", "1")
NO = ("false", "no", "n", "off", "0")


def text(name: str, default: str = "") -> str:
    """An empty variable counts as an unset one."""
    return os.environ.get(f"NULLGUARD_{name}") or default


def whole(name: str, default: int, least: int = 1) -> int:
    """The default can be written out too, even where it is a 0 that stands for "choose"."""
    wanted = f"a whole number of at least {least}"
    return _read(name, default, wanted, int, lambda value: value >= least or value == default)


def number(name: str, default: float, least: float, most: int) -> float:
    wanted = f"a number from {least} to {most}"
    return _read(name, default, wanted, float, lambda value: least <= value <= most)


def flag(name: str, default: bool) -> bool:
    word = _read(name, str(default).lower(), "true or false", str.lower, (YES + NO).__contains__)
    return word in YES


def choice(name: str, default: str, choices: Collection[str]) -> str:
    return _read(name, default, f"one of {', '.join(choices)}", str.lower, choices.__contains__)


def device(name: str, default: str) -> str:
    """Only a worker can tell whether the device is there."""
    known = re.compile(r"auto|(cpu|cuda|mps|xpu)(:[0-9]+)?")
    return _read(name, default, "auto, or a device such as cpu or cuda:1", str, known.fullmatch)


def time_zone(name: str, default: str) -> str:
    return _read(name, default, "a time zone such as UTC or Europe/Paris", str, ZoneInfo)


def _read(
    name: str, default: T, wanted: str, parse: Callable[[str], T], usable: Callable[[T], object]
) -> T:
    if not (given := text(name).strip()):
        return default
    with suppress(OSError, ValueError, ZoneInfoNotFoundError):
        if usable(value := parse(given)):
            return value
    raise SetupError(
        f"NULLGUARD_{name} has a bad value, {given!r}. Set it to {wanted}, or unset it."
    )
