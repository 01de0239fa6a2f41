"""Which files and ports a process may open, held by Linux's Landlock."""

import os
import struct
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from registry.confinement.libc import checked, libc

# These calls have the same numbers on every processor.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = 1
_PATH_RULE, _PORT_RULE = 1, 2
_READ_FILE, _READ_FOLDER = 1 << 2, 1 << 3
_BIND, _CONNECT = 1, 2
_FIRST_WITH_PORTS = 4
# How many rights over files each early version knows. A right that is not named stays allowed.
_FILE_RIGHTS, _LATER_FILE_RIGHTS = {1: 13, 2: 14, 3: 15, 4: 15}, 16


def restrict(readable: Iterable[Path], port: int) -> None:
    """From now on, read only these files and folders, write none, and connect only to `port`."""
    version = _call(_CREATE_RULESET, None, 0, _ASK_VERSION)
    file_rights = (1 << _FILE_RIGHTS.get(version, _LATER_FILE_RIGHTS)) - 1
    has_ports = version >= _FIRST_WITH_PORTS
    denied = struct.pack("=QQ", file_rights, (_BIND | _CONNECT) * has_ports)
    rules = _call(_CREATE_RULESET, denied, len(denied), 0)
    for path in readable:
        with suppress(FileNotFoundError, PermissionError):
            place = os.open(path, os.O_PATH)
            rights = _READ_FILE | _READ_FOLDER * path.is_dir()
            _call(_ADD_RULE, rules, _PATH_RULE, struct.pack("=Qi", rights, place), 0)
            os.close(place)
    if port and has_ports:
        _call(_ADD_RULE, rules, _PORT_RULE, struct.pack("=QQ", _CONNECT, port), 0)
    _call(_RESTRICT_SELF, rules, 0)
    os.close(rules)


def _call(*arguments: int | bytes | None) -> int:
    return checked(libc.syscall, *arguments)
