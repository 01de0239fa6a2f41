"""Users' text as ReportLab markup, in fonts that need no file from the system."""

from functools import cache
from itertools import groupby
from xml.sax.saxutils import escape

from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont

# PDF readers supply these. Each covers the characters of its encoding, Greek and Cyrillic too.
ASIAN_FONTS = {"shift_jis": "HeiseiKakuGo-W5", "gbk": "STSong-Light", "euc_kr": "HYGothic-Medium"}


def markup(text: str) -> str:
    """A character that no font has is spelt as its code, so that two names never look the same."""
    runs = []
    for font, run in groupby(text, _font_for):
        if font is None:
            runs += [f"[U+{ord(character):04X}]" for character in run]
        elif font:
            runs.append(f'<font name="{font}">{escape("".join(run))}</font>')
        else:
            runs.append(escape("".join(run)))
    return "".join(runs)


def _font_for(character: str) -> str | None:
    if character.encode("cp1252", "ignore"):
        return ""
    for encoding, font in ASIAN_FONTS.items():
        if character.encode(encoding, "ignore"):
            return _registered(font)
    return None


@cache
def _registered(font: str) -> str:
    pdfmetrics.registerFont(UnicodeCIDFont(font))
    return font
