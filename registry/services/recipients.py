"""Recipients' names, from a pasted list or from a CSV file as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from bs4 import UnicodeDammit

from registry.services import text
from registry.services.errors import Declined

MOST_RECIPIENTS = 10_000
LONGEST_NAME = 200
LARGEST_FILE = 5_000_000
DELIMITERS = ",;\t|"
# How far down a heading row may stand, below titles and notes.
HEADING_DEPTH = 12
# Room for repeats, while a list that is far too long is declined before it is all read.
MOST_ROWS = 2 * MOST_RECIPIENTS
# The headings that name a recipient, best first. A pair's columns are joined.
PLAIN_HEADINGS = (
    *("recipient", "recipients", "recipientname", "empfänger", "destinataire", "destinatario"),
    *("name surname", "name lastname", "vorname name", "prénom nom"),
    *("name", "names", "fullname", "displayname", "contactname", "nom", "nombre", "nome", "naam"),
)
HEADINGS = (
    *PLAIN_HEADINGS,
    *("firstname lastname", "firstname surname", "givenname familyname", "vorname nachname"),
    *("organisation", "organization", "company", "companyname", "client", "clientname"),
    *("customer", "customername", "outlet", "publication", "agency", "contact"),
    *("email", "emailaddress"),
)
# The "sep=;" that Excel reads above a table, and the fences around text copied from a chat.
NOT_ROWS = re.compile(r'\A"?sep=.?"?(?=[\r\n])|^```\w*\r?$', re.MULTILINE)
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]

    @property
    def breadth(self) -> tuple[int, int, int]:
        return len(self.filled), len(self.cells), -self.line

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in map(text.one_line, self.cells) if cell]

    @property
    def headings(self) -> list[str]:
        return [_heading(cell) for cell in self.cells]


@dataclass(frozen=True)
class Table:
    delimiter: str
    rows: list[Row]


def tidy(names: Iterable[str]) -> list[str]:
    """The names in order, with no blank or repeat."""
    labels = (text.label(name, "recipient", LONGEST_NAME) for name in names)
    distinct = list(dict.fromkeys(filter(None, labels)))
    if len(distinct) > MOST_RECIPIENTS:
        detail = f"There are {len(distinct):,} recipients, and the limit is {MOST_RECIPIENTS:,}."
        raise Declined("too_many_recipients", detail)
    return distinct


def from_pasted(pasted: str, column: str = "") -> list[str]:
    """A name on each line, commas and all; or cells pasted from a spreadsheet."""
    lines = [line for line in pasted.splitlines() if line.strip()]
    if len(lines) == 1 and not lines[0].startswith('"') and re.search(r";|,.*,", lines[0]):
        raise _unclear("Put each recipient on a line of its own, or put this one name in quotes.")
    return _read(pasted, column, tabular="\t")


def from_file(data: bytes, column: str = "") -> list[str]:
    """`column` is a heading or a number from 1, for a table in which it is not plain."""
    if len(data) > LARGEST_FILE:
        raise _unclear(f"The list of recipients is over {LARGEST_FILE // 10**6} MB.")
    if data.startswith(WORKBOOKS):
        raise _unclear("The list of recipients is a workbook. Save it as CSV.")
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if decoded is None or "\0" in decoded:
        raise _unclear("The list of recipients is not readable as text. Save it as CSV UTF-8.")
    if names := _read(decoded, column, tabular=DELIMITERS):
        return names
    raise _unclear("The list of recipients has no names in it.")


def _read(content: str, column: str, tabular: str) -> list[str]:
    """`tabular` holds the delimiters that make a table even of rows that have no heading."""
    column = text.one_line(column)
    number = int(column) if re.fullmatch("[1-9][0-9]{0,3}", column) else None
    wanted = [_heading(column)] if column and not number else HEADINGS
    tables = [_table(content, delimiter) for delimiter in DELIMITERS]
    headed = [
        (table, row)
        for table in tables
        for row in table.rows[:HEADING_DEPTH]
        if _columns(row, wanted) and _may_be_heading(row, table)
    ]
    # A title such as "Recipients" is narrower than the true heading row below it.
    table, heading = max(headed, key=lambda found: found[1].breadth, default=(None, None))
    # With no heading, the delimiter is the one that makes most cells, or else leaves least text.
    table = table or max(tables, key=lambda table: (_width(table), -sum(map(len, _lines(table)))))
    table = _table(content, table.delimiter, strict=True)

    if heading:
        return tidy(_under(table, heading, [number - 1] if number else _columns(heading, wanted)))
    if number:
        return tidy(_cells(table.rows, [number - 1]))
    if column:
        raise _unclear(f"The list of recipients has no column headed “{column}”.")
    if _width(table) > 1 and table.delimiter in tabular:
        shown = " | ".join(table.rows[0].filled)[:200]
        raise _unclear(
            f"The list has several columns ({shown}), and it is not plain which holds the"
            " recipients. Head that column “recipient”, or name it by its heading or number."
        )
    return tidy(_lines(table))


def _table(content: str, delimiter: str, strict: bool = False) -> Table:
    # The lines stay, blank, so that line numbers hold.
    content = NOT_ROWS.sub("", content)
    reader = csv.reader(io.StringIO(content, newline=None), delimiter=delimiter, strict=strict)
    rows, line = [], 1
    try:
        for cells in reader:
            if any(cells):
                rows.append(Row(line, cells))
            if len(rows) > MOST_ROWS:
                raise _unclear(
                    f"The list is too long: the limit is {MOST_RECIPIENTS:,} recipients."
                )
            line = reader.line_num + 1
    except csv.Error:
        raise _unclear(f"Line {line} has a stray quote mark, or is far too long.") from None
    return Table(delimiter, [row for row in rows if row.filled])


def _may_be_heading(row: Row, table: Table) -> bool:
    """Further down a plain list, "Agency" or "Smith, Contact" is a name."""
    if row is table.rows[0] or _columns(row, PLAIN_HEADINGS):
        return True
    above = (other for other in table.rows if other.line < row.line)
    return _width(table) > 1 and all(len(title.filled) < len(row.filled) for title in above)


def _width(table: Table) -> int:
    """How many cells the middle row has, in order of width."""
    widths = sorted(len(row.filled) for row in table.rows)
    return widths[(len(widths) - 1) // 2] if widths else 0


def _heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", text.one_line(cell).casefold())


def _columns(row: Row, wanted: Iterable[str]) -> list[int]:
    headings = row.headings
    for names in map(str.split, wanted):
        if names and set(names) <= set(headings):
            return [headings.index(name) for name in names]
    return []


def _under(table: Table, heading: Row, columns: list[int]) -> Iterator[str]:
    rows = [r for r in table.rows if r.line > heading.line and r.filled != heading.filled]
    if len(heading.filled) == 1:
        names = [row for row in rows if not _columns(row, PLAIN_HEADINGS)]
        yield from _lines(Table(table.delimiter, names))
        return
    for row in rows:
        if any(cell.strip() for cell in row.cells[len(heading.cells) :]):
            raise _unclear(
                f"Line {row.line} has more cells than the heading row."
                f" Put a name that holds “{table.delimiter}” in quotes."
            )
    yield from _cells(rows, columns)


def _cells(rows: list[Row], columns: list[int]) -> Iterator[str]:
    seen: dict[str, Row] = {}
    for row in rows:
        name = text.one_line(" ".join(row.cells[at] for at in columns if at < len(row.cells)))
        if not name:
            raise _unclear(f"Line {row.line} has no recipient. Give it one, or remove it.")
        if (first := seen.setdefault(name, row)).filled != row.filled:
            raise _unclear(
                f"Lines {first.line} and {row.line} both name “{name[:50]}”."
                " Tell them apart, so that each gets a copy of their own, or remove one."
            )
        yield name


def _lines(table: Table) -> Iterator[str]:
    """Each row as one name, since a name that was typed by hand may hold the delimiter."""
    return (table.delimiter.join(filter(str.strip, row.cells)) for row in table.rows)


def _unclear(detail: str) -> Declined:
    return Declined("bad_recipients", detail)
