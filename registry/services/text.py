"""Users' text, made safe for the places that would otherwise read it as something else."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import PureWindowsPath
from uuid import UUID

from registry.errors import Declined

# Control characters, lone surrogates, and the overrides that make "gnp.exe" read as "exe.png".
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069\ufeff]")
NOT_IN_FILE_NAMES = re.compile(r'[<>:"/\\|?*]')
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
LONGEST_NAME = 255
# Two of these, a short id and an extension fit the 255 bytes that file systems allow.
NAME_PART_BYTES = 110


def one_line(text: str) -> str:
    return " ".join(UNPRINTABLE.sub(" ", unicodedata.normalize("NFC", text)).split())


def label(text: str, what: str, longest: int) -> str:
    line = one_line(text)
    if len(line) > longest:
        detail = f"The {what} “{line[:30]}…” is longer than {longest} characters."
        raise Declined("too_long", detail)
    return line


def upload_name(name: str) -> str:
    return one_line(name)[-LONGEST_NAME:]


def file_name(upload: str, suffix: str, extension: str) -> str:
    """A name that is safe on any system and in an archive, such as `harbour - Acme.jpg`."""
    name = " - ".join(filter(None, [stem(upload), _name_part(suffix)]))
    if PureWindowsPath(name).is_reserved():
        name = f"_{name}"
    return f"{name}.{extension.lstrip('.')}"


def stem(upload: str) -> str:
    return _name_part(PureWindowsPath(NOT_IN_FILE_NAMES.sub("_", upload)).stem) or "picture"


def _name_part(text: str) -> str:
    safe = NOT_IN_FILE_NAMES.sub("_", one_line(text))
    return safe.encode()[:NAME_PART_BYTES].decode(errors="ignore").strip(" .-")


def as_uuid(text: str) -> UUID | None:
    try:
        return UUID(text)
    except ValueError:
        return None


def csv_lines(header: Iterable[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """CSV in which a spreadsheet sees UTF-8, and no cell as a formula."""
    yield "\ufeff"
    for row in chain([header], rows):
        line = io.StringIO()
        csv.writer(line, quoting=csv.QUOTE_ALL).writerow(map(_inert, row))
        yield line.getvalue()


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
