"""The rows of a file that a spreadsheet saved as text."""

import csv
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from registry.errors import Declined
from registry.services import text

LARGEST_FILE, MOST_ROWS, SAMPLE_ROWS = 5_000_000, 20_000, 100
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
WINDOWS, MAC = "windows-1252", "mac-roman"
ENCODINGS = (WINDOWS, MAC, "cp850", "windows-1250", "windows-1251", "windows-1253", "windows-1254")
# What Western text does not hold when it is read in its true encoding.
GARBLED = re.compile(
    r"""[^\x00-\x7f\xa0À-ÖØ-öø-ÿŠšŽžŒœ’“”„«»–—®™©°ºª€£·]  # A rare symbol,
    | [a-zß-ÿ][À-ÞŠŽŒ] | [ß-ÿšžœ][A-Z] | [A-Z][À-ÞŠŽŒ][a-z]  # a capital within a word,
    | \w[“„«»®™©°]+[^\W\d] | [”€£][^\W\d]  # a symbol within a word or before one,
    | \s[ñóÐÑ]\s | [À-ÿ]{4}  # a dash read as a letter, or a run of accents.
    """,
    re.VERBOSE,
)
# In the order that settles a tie: the later ones are more often part of a name.
DELIMITERS = "\t;|,"
# The "sep=;" that Excel reads above a table, and the fences around text copied from a chat.
NOT_ROWS = re.compile(r'\A"?sep=.?"?(?=[\r\n])|^```\w*\r?$', re.MULTILINE)


class Unclear(Declined):
    """`option` is the one that would settle it, if any would."""

    def __init__(self, cause: str, option: str = "") -> None:
        super().__init__("bad_recipients", cause)
        self.option = option


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]
    delimiter: str

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in map(text.one_line, self.cells) if cell]

    @property
    def whole(self) -> str:
        return text.one_line(self.delimiter.join(filter(str.strip, self.cells)))

    @property
    def reach(self) -> int:
        """The last column with a value. A comma and a space may be within one: "Acme, Inc."."""
        return max((at for at, cell in enumerate(self.cells) if cell[:1].strip()), default=0)


def is_unicode(data: bytes) -> bool:
    try:
        data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        return False
    return True


def decode(data: bytes, encoding: str | None = None) -> str:
    """`encoding` is for a file that is not Unicode."""
    if len(data) > LARGEST_FILE:
        raise Unclear(f"The list is over {LARGEST_FILE // 10**6} MB.")
    if data.startswith(WORKBOOKS):
        raise Unclear("The list is a workbook. Save it as CSV.")
    codec = json.detect_encoding(data) if is_unicode(data) else encoding or WINDOWS
    if "\0" in (content := data.decode(codec, "replace")):
        raise Unclear("The list is not readable as text. Save it as CSV UTF-8.")
    return content


def reads_best_as_windows(data: bytes) -> bool:
    """Nothing in the bytes tells Excel's two Western encodings apart, so the text must."""
    windows, mac = (len(GARBLED.findall(data.decode(one, "replace"))) for one in (WINDOWS, MAC))
    return windows < mac


def rows(content: str, first_line: int | None = None) -> list[Row]:
    """Split by the delimiter that splits `first_line`, and the most rows from there on."""
    # The lines stay, blank, so that line numbers hold.
    content = NOT_ROWS.sub("", content)

    def fit(delimiter: str) -> tuple[bool, int]:
        sample = islice(_split(content, delimiter, strict=False), SAMPLE_ROWS)
        split = [row.line for row in sample if row.cells[1:] and row.line >= (first_line or 0)]
        return first_line in split, len(split)

    found = list(islice(_split(content, max(DELIMITERS, key=fit), strict=True), MOST_ROWS + 1))
    if len(found) > MOST_ROWS:
        raise Unclear(f"The list is too long: it has over {MOST_ROWS:,} rows.")
    return found


def _split(content: str, delimiter: str, strict: bool) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(content, newline=None), delimiter=delimiter, strict=strict)
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip() and (row := Row(line, cells, delimiter)).filled:
                yield row
            line = reader.line_num + 1
    except csv.Error:
        raise Unclear(f"Line {line} has a stray quote mark, or is far too long.") from None
