"""The allow-list: which fields a delivered file may carry, and what their values may look like."""

import re
import tomllib
import unicodedata
from importlib.resources import files

_LISTS = tomllib.loads(files(__package__).joinpath("allowed.toml").read_text())
# The kind of value that each field may have, by the field's name.
EXIF, PNG, ICC = (
    {name: kind for kind, names in _LISTS[family].items() for name in names.split()}
    for family in ("exif", "png", "icc")
)
# Pairs of a record and a dataset.
IPTC = {(int(record), int(n)) for record, own in _LISTS["iptc"].items() for n in own.split()}
# Names in the form {namespace}name.
XMP = {
    f"{{{namespace}}}{name}"
    for namespace, names in _LISTS["xmp"].items()
    for listed in names.split()
    for name in (EXIF if listed == "exif" else [listed])
}

# In characters. These trade a long licence or a signed address against room for a preview.
LONGEST_TEXT, LONGEST_CODE = 100_000, 600
# How much of a file's XMP, or of its compressed metadata, is read. Depth maps take a few megabytes.
MOST_READ_BYTES = 16_000_000
# Real captions hold a few stray control characters, and IPTC's hold 2,000 bytes in any encoding.
_MOST_UNPRINTABLE, _MOST_UNDECODED = 16, 2000
_UNPRINTABLE = ("Cc", "Cn", "Co")
_TOKEN = re.compile(r"[A-Za-z0-9]+|\S")
# Letters in the case of ordinary writing, unless they are hexadecimal; or any other script.
_WORD = re.compile(r"(?![a-fA-F\d]+$)(?:[A-Z]?[a-z]{2,30}|[A-Z]{3,30})\d{0,6}|[^\0-\x7f]")
# A word makes up for this many times its length in numbers, codes and punctuation around it.
_WORD_WEIGHT = 4

# How JPEG, PNG, GIF and WebP files begin: as they are, in base64 and in hexadecimal.
_PICTURE = re.compile(
    rb"\xff\xd8\xff(?:[\xe0-\xef][\0-\xff]{2}[A-Za-z]{2}|[\xc0\xc4\xdb\xfe][\0-\2])"
    rb"|\x89PNG\r\n|GIF8[79]a|WEBPVP8"
    rb"|/9j/(?:[4-7][AQgw]|2w|/g)[A-Za-z0-9+/]{16}|iVBORw0KGg|R0lGOD[dl]h|UklGR.{6}XRUJQ"
    rb"|data:image/|(?i:ffd8ff(?:e.|db)00|89504e470d0a)"
)


def holds_picture(data: bytes) -> bool:
    return _PICTURE.search(data) is not None


def is_text(data: bytes, encoding: str = "utf-8") -> bool:
    """Whether a value is writing of a bounded length, and not binary or encoded data."""
    # No character takes more than four bytes, so a longer value is too long or is padded.
    if len(data) > 4 * LONGEST_TEXT:
        return False
    text = data.decode(encoding, "replace").replace("\0", " ").strip()
    if len(text) > LONGEST_TEXT or holds_picture(data) or holds_picture(text.encode()):
        return False
    unprintable = sum(unicodedata.category(c) in _UNPRINTABLE for c in text if not c.isspace())
    if unprintable > _MOST_UNPRINTABLE or text.count("\ufffd") > _MOST_UNDECODED:
        return False
    # Base64, hexadecimal and lists of numbers all run on with hardly a word, however they wrap.
    code = 0
    for token in _TOKEN.findall(text):
        code = max(0, code + len(token) * (-_WORD_WEIGHT if _WORD.fullmatch(token) else 1))
        if code > LONGEST_CODE:
            return False
    return True
