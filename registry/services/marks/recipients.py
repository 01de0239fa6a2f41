"""Recipients' names, from a typed list or from a table. What has two readings is declined."""

import re
import unicodedata
from collections.abc import Iterable
from statistics import median_low

from registry.errors import Declined
from registry.services import text
from registry.services.marks import spreadsheets
from registry.services.marks.spreadsheets import Row, Unclear

MOST_RECIPIENTS, LONGEST_NAME = 10_000, 200
# How far down a heading row may stand, below titles and notes.
HEADING_DEPTH = 12
# The headings that name a recipient, best first. A pair's columns are joined.
SURE_HEADINGS = (
    *("recipient", "recipients", "recipientname", "empfänger", "destinataire", "destinatario"),
    *("name surname", "name lastname", "vorname name", "prénom nom"),
    *("name", "names", "fullname", "displayname", "contactname", "nom", "nombre", "nome", "naam"),
    *("firstname lastname", "firstname surname", "givenname familyname", "vorname nachname"),
    *("organisation", "organization", "company", "companyname", "clientname", "customername"),
    *("outlet", "publication"),
)
# Alone on a line, each of these is as likely to be what a recipient is called.
ROLES = ("client", "customer", "agency", "contact")
HEADINGS = (*SURE_HEADINGS, *ROLES, "email", "emailaddress")
# A column from 1, several to join as in "2+1", or 0 for the whole line.
NUMBERS = re.compile(r"0|[1-9][0-9]{0,3}(\+[1-9][0-9]{0,3}){0,9}")
TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|count)\b[\W\d]*", re.IGNORECASE)
ADVICE = {
    "column": "the heading or number of the column of names, or to 0 if each line is one name",
    "heading_row": "the number of the line with the headings, or to 0 if there is none",
    "encoding": "windows-1252, mac-roman or whichever it is, or save the list as CSV UTF-8",
}


def tidy(names: Iterable[str]) -> list[str]:
    """The names in order, with no blank or repeat."""
    labels = (text.label(name, "recipient", LONGEST_NAME) for name in names)
    distinct = list(dict.fromkeys(filter(None, labels)))
    if len(distinct) > MOST_RECIPIENTS:
        detail = f"There are {len(distinct):,} recipients, and the limit is {MOST_RECIPIENTS:,}."
        raise Declined("too_many_recipients", detail)
    return distinct


def identity(name: str) -> str:
    """Equal for names that differ only in case, spacing or the shape of an apostrophe."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("’", "'").split())


def from_typed(typed: str) -> list[str]:
    """Every line is one name, commas and all."""
    lines = [line.strip() for line in typed.splitlines() if line.strip()]
    if len(lines) == 1 and not lines[0].startswith('"') and re.search(r";|,.*,", lines[0]):
        raise Unclear("Put each recipient on a line of its own, or put this one name in quotes.")
    return tidy(re.sub(r'^"([^"]*)"$', r"\1", line) for line in lines)


def from_file(
    data: bytes, column: str = "", heading_row: int | None = None, encoding: str | None = None
) -> list[str]:
    """`ADVICE` says what each option takes. One that is left out must be plain from the file."""
    content = spreadsheets.decode(data, encoding)
    if heading_row is None:
        heading_row = find_heading_row(spreadsheets.rows(content), column)
    rows = spreadsheets.rows(content, heading_row)
    names = tidy(_names(rows, heading_row, find_columns(rows, heading_row, column)))
    accented = [name for name in names if not name.isascii()]
    if accented and not spreadsheets.is_unicode(data):
        garbled = [n for n in accented if "\ufffd" in n or spreadsheets.GARBLED.search(n)]
        sure = not garbled and spreadsheets.reads_best_as_windows(data)
        if "\ufffd" in "".join(garbled) or not (encoding or sure):
            doubt = f"“{(garbled or accented)[0]}” may be misread"
            raise Unclear(f"The list does not say its encoding, so {doubt}.", "encoding")
    return names


def advising(unclear: Unclear, option: str) -> Declined:
    """With what would settle it. The API and the command each spell the `option` their own way."""
    advice = f" Set {option} to {ADVICE[unclear.option]}." if unclear.option else ""
    return Declined(unclear.code, unclear.detail + advice)


def find_heading_row(rows: list[Row], column: str = "") -> int:
    """The line that holds a known heading and has only titles above it."""
    if not rows:
        raise Unclear("The list has no names in it.")
    # A title such as "Recipients" does not reach as far as the table below it.
    reach = median_low(row.reach for row in rows)
    top = [row for row in rows[:HEADING_DEPTH] if max(row.reach, len(row.filled) - 1) >= reach]
    if column and not NUMBERS.fullmatch(column):
        return next((row for row in top if _headed(row, [_key(column)])), rows[0]).line
    found = [row for row in top if _headed(row, SURE_HEADINGS)]
    # Further down a plain list, "Smith, Contact" is a name.
    found = found or [row for row in (top if reach else top[:1]) if _headed(row, HEADINGS)]
    # Lists that were joined end to end repeat their heading row.
    heading = next((row for row in found if row.filled == found[-1].filled), rows[0])
    if found and _key(heading.whole) not in ROLES and _under_titles(heading, rows):
        return heading.line
    # No heading is an e-mail address.
    if all(re.search(r"\w@[\w-]+\.\w", row.whole) for row in rows):
        return 0
    doubt = f"Line {heading.line} of the list, “{heading.whole[:80]}”,"
    raise Unclear(f"{doubt} may be a heading or a recipient.", "heading_row")


def _under_titles(heading: Row, rows: list[Row]) -> bool:
    """A title is narrower than the heading row, or is one line that a blank one sets apart."""
    at = rows.index(heading)
    if all(len(title.filled) < len(heading.filled) for title in rows[:at]):
        return True
    gaps = [heading.line - rows[0].line, *(row.line - heading.line for row in rows[2:3])]
    return at == len(rows[0].filled) == 1 and gaps[0] > gaps[-1]


def find_columns(rows: list[Row], heading_row: int, column: str = "") -> list[int]:
    """Counted from 0. There are none where each whole line is a name."""
    heading, body, width = _parts(rows, heading_row)
    if NUMBERS.fullmatch(column):
        columns = [int(number) - 1 for number in column.split("+") if number != "0"]
    else:
        columns = _headed(heading, [_key(column)] if column else HEADINGS) if heading else []
        if heading and len({_key(heading.cells[at]) for at in columns}) < len(columns):
            raise Unclear("Two columns of the list have the same heading.", "column")
    if not columns and not column:
        columns = [at for at in range(width) if any(_cell(row, at) for row in body)]
        if len(columns) > 1:
            shown = " | ".join((heading or body[0]).filled)[:200]
            raise Unclear(f"The list has several columns ({shown}).", "column")
    if (column not in ("", "0") and not columns) or any(at >= width for at in columns):
        raise Unclear(f"The list has no column “{column}”.", "column")
    return columns if width > 1 else []


def _parts(rows: list[Row], heading_row: int) -> tuple[Row | None, list[Row], int]:
    """The heading row, the rows under it, and how many columns they have."""
    heading = next((row for row in rows if row.line == heading_row), None)
    if heading_row and not heading:
        raise Unclear(f"The list has nothing on line {heading_row}.", "heading_row")
    body = [row for row in rows if row.line > heading_row]
    if heading and _key(heading.whole) not in ROLES:
        body = [row for row in body if row.filled != heading.filled]
    if not body:
        raise Unclear("The list has no names in it.")
    return heading, body, median_low(len(row.cells) for row in ([heading] if heading else body))


def _names(rows: list[Row], heading_row: int, columns: list[int]) -> list[str]:
    _, body, width = _parts(rows, heading_row)
    seen: dict[str, Row] = {}
    for row in body:
        if columns and any(map(str.strip, row.cells[width:])):
            advice = f"Put a name that holds “{row.delimiter}” in quotes."
            raise Unclear(f"Line {row.line} has more cells than the list has columns. {advice}")
        name = " ".join(_cell(row, at) for at in columns).strip() if columns else row.whole
        if not name:
            raise Unclear(f"Line {row.line} has no recipient. Give it one, or remove it.")
        if (first := seen.setdefault(name, row)).filled != row.filled:
            raise Unclear(
                f"Lines {first.line} and {row.line} both name “{name[:50]}”."
                " Tell them apart, so that each gets a copy of their own, or remove one."
            )
    if len(body) > 1 and (TOTAL.fullmatch(name) or _is_note(body)):
        doubt = f"Line {body[-1].line}, “{name[:50]}”, may be a total or a note."
        raise Unclear(f"{doubt} Remove it or, if it is a recipient, move it up the list.")
    return list(seen)


def _is_note(body: list[Row]) -> bool:
    """Whether the last row stands apart from the table, and is narrower than every row of it."""
    *table, last = body
    return last.line > table[-1].line + 1 and all(len(last.filled) < len(r.filled) for r in table)


def _headed(row: Row, wanted: Iterable[str]) -> list[int]:
    """The columns that hold the first of the wanted headings that the row has."""
    keys = [_key(cell) for cell in row.cells]
    pair = next((pair for pair in map(str.split, wanted) if set(pair) <= set(keys)), [])
    return [at for heading in pair for at, key in enumerate(keys) if key == heading]


def _cell(row: Row, column: int) -> str:
    return text.one_line(row.cells[column]) if column < len(row.cells) else ""


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", text.one_line(heading).casefold())
