"""Setting a document as a PDF with Typst, in embedded fonts that cover users' scripts."""

import json
import unicodedata
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import typst
from fontTools.ttLib import TTFont

from registry.services.text import one_line

FONT_FOLDERS = (files("registry") / "fonts", files("noto_cjk_sans_jp_regular"))
LAYOUT = Path(__file__).with_name("report_pdf.typ")


def typeset(document: dict[str, Any]) -> bytes:
    """The layout reads the document as data, so no text in it is ever taken for markup."""
    inputs = {"document": json.dumps(document), "families": json.dumps(_families())}
    return typst.compile(LAYOUT.read_bytes(), font_paths=_fonts(), sys_inputs=inputs)


def printable(value: object) -> str:
    """A character that no font has is spelt as its code, so that no two names look the same."""
    printed = []
    fonts: Sequence[frozenset[int]] = ()
    for character in one_line(str(value)):
        # An accent must come from the same font as the letter that it is on.
        is_accent = unicodedata.category(character).startswith("M")
        fonts = [
            codes for codes in (fonts if is_accent else _coverage()) if ord(character) in codes
        ]
        printed.append(character if fonts else f"[U+{ord(character):04X}]")
    return "".join(printed)


def isolated(name: str) -> str:
    """Printable text that keeps its own direction, whatever is around it."""
    if any(unicodedata.bidirectional(character) in ("R", "AL") for character in name):
        return f"\N{FIRST STRONG ISOLATE}{name}\N{POP DIRECTIONAL ISOLATE}"
    return name


@cache
def _fonts() -> typst.Fonts:
    folders = [str(folder) for folder in FONT_FOLDERS]
    return typst.Fonts(include_system_fonts=False, include_embedded_fonts=False, font_paths=folders)


def _families() -> list[str]:
    """In the order in which they are tried. DejaVu has a little of many scripts, so it is last."""
    return sorted(_fonts().families(), key=lambda family: ("DejaVu" in family, family))


@cache
def _coverage() -> list[frozenset[int]]:
    """The characters that each font has."""
    coverage = []
    for face in _fonts().fonts():
        with TTFont(face.path, lazy=True) as font:
            coverage.append(frozenset(font.getBestCmap()))
    return coverage
