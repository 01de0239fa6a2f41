"""Users' text as ReportLab markup, in fonts that need no file from the system."""

import unicodedata
from functools import cache
from importlib.resources import files
from itertools import groupby
from xml.sax.saxutils import escape

from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFont

FONT = "DejaVuSans"
# PDF readers supply these. Each covers the characters of its encoding.
ASIAN_FONTS = {"shift_jis": "HeiseiKakuGo-W5", "gbk": "STSong-Light", "euc_kr": "HYGothic-Medium"}
RIGHT_TO_LEFT = ("R", "AL")


def markup(text: str) -> str:
    """A character that cannot be set is spelt as its code, so that no two names look the same."""
    runs = []
    for font, run in groupby(text, _font_for):
        if font is None:
            runs += [f"[U+{ord(character):04X}]" for character in run]
        else:
            runs.append(f'<font name="{font}">{escape("".join(run))}</font>')
    return "".join(runs)


def _font_for(character: str) -> str | None:
    # ReportLab would set these in reverse order.
    if unicodedata.bidirectional(character) in RIGHT_TO_LEFT:
        return None
    if ord(character) in _registered(FONT).face.charToGlyph:
        return FONT
    for encoding, font in ASIAN_FONTS.items():
        if character.encode(encoding, "ignore"):
            return _registered(font).fontName
    return None


@cache
def _registered(name: str) -> TTFont:
    path = files("registry") / "fonts" / f"{FONT}.ttf"
    font = TTFont(name, str(path)) if name == FONT else UnicodeCIDFont(name)
    pdfmetrics.registerFont(font)
    return font
