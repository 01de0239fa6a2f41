"""Lists of recipients, as people paste them and as spreadsheets save them."""

import csv
import io
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from registry.services import text
from registry.services.errors import Declined
from registry.services.recipients import from_file, from_pasted

NAMES = ["Acme, Inc.", "Müller & Söhne", 'The "Daily" Post']
TABLE = 'Email,Name\na@example.com,"Acme, Inc."\nm@example.com,Müller & Söhne\n'
TABLE += 'd@example.com,"The ""Daily"" Post"\n'
SEMICOLONS = 'Name;Email\nAcme, Inc.;a\nMüller & Söhne;m\n"The ""Daily"" Post";d\n'
quick = settings(max_examples=150, derandomize=True, deadline=None)


@pytest.mark.parametrize(
    "data",
    [
        TABLE.encode(),
        TABLE.encode("utf-8-sig"),
        TABLE.encode("utf-16"),
        TABLE.encode("cp1252"),
        TABLE.replace("\n", "\r\n").encode(),
        TABLE.replace("\n", "\r").encode(),
        TABLE.replace("\n", ",,\n\n,,,\n").encode(),
        TABLE.replace("Name", " Full name ").encode(),
        TABLE.replace("ü", "u\u0308").encode(),
        f"Recipients,\nMarch,\n,\n{TABLE}".encode(),
        f"{TABLE}{TABLE}".encode(),
        f"```csv\n{TABLE}```\n".encode(),
        SEMICOLONS.encode(),
        f"sep=;\r\n{SEMICOLONS}".encode("utf-8-sig"),
        SEMICOLONS.replace(";", "\t").encode("utf-16"),
        "\n".join(NAMES).encode(),
        "\n".join(["Recipient", *NAMES]).encode(),
        '"Acme, Inc.",,\nMüller & Söhne,,\n"The ""Daily"" Post",,'.encode(),
    ],
)
def test_every_way_of_saving_gives_the_same_names(data):
    assert from_file(data) == NAMES


@pytest.mark.parametrize(
    ("content", "column", "names"),
    [
        ("Name,Outlet\nA,Post\nB,Times", "outlet", ["Post", "Times"]),
        ("Name,Outlet\nA,Post\nB,Times", "2", ["Post", "Times"]),
        ("A,Post\nB,Times", "2", ["Post", "Times"]),
        ("Last name,First name\nDesk,Night\nDesk,Day", "", ["Night Desk", "Day Desk"]),
        ("Acme\nGlobex\nAgency\nInitech", "", ["Acme", "Globex", "Agency", "Initech"]),
        ("Acme\nSmith, Contact\nGlobex", "", ["Acme", "Smith, Contact", "Globex"]),
        ("Name,Surname\nNight,Desk", "", ["Night Desk"]),
        ("Recipients\n\nName\nAcme", "", ["Acme"]),
        ("Press list\nOutlet,City\nPost,Leeds\nTimes,York", "", ["Post", "Times"]),
        ("Name\n007\n=SUM(A1)\nNA", "", ["007", "=SUM(A1)", "NA"]),
    ],
)
def test_the_right_column_is_read(content, column, names):
    assert from_file(content.encode(), column) == names


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"A,Post\nB,Times", "several columns"),
        (b"Name,Email\nAcme, Inc.,a@example.com", "Line 2 has more cells"),
        (b"Name,Email\nAcme,a\n,b", "Line 3 has no recipient"),
        (b"Name,Email\nDesk,a\nDesk,b", "Lines 2 and 3"),
        (b'Name\n"Acme\nGlobex\nInitech', "Line 2"),
        pytest.param(b"a\n" * 2_000_000, "too long", id="huge"),
        (b"PK\x03\x04", "workbook"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", "not readable as text"),
        (b"Name\n", "no names"),
        (b"", "no names"),
    ],
)
def test_an_unclear_file_is_declined_with_the_cause(data, cause):
    with pytest.raises(Declined, match=cause):
        from_file(data)


def test_pasted_lines_are_whole_names():
    assert from_pasted(" Acme, Inc. \r\n\r\nGlobex, Ltd\nAcme, Inc.") == [
        "Acme, Inc.",
        "Globex, Ltd",
    ]
    assert from_pasted("Name\tEmail\nAcme\ta@example.com") == ["Acme"]
    assert from_pasted("") == []
    with pytest.raises(Declined, match="line of its own"):
        from_pasted("Acme, Globex, Initech")


@quick
@given(
    st.lists(
        st.text(min_size=1, max_size=20).map(text.one_line).filter(bool), min_size=1, unique=True
    ),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_names_survive_a_spreadsheet(names, delimiter, encoding):
    saved = io.StringIO()
    csv.writer(saved, delimiter=delimiter).writerows([("No", "Recipient"), *enumerate(names)])

    assert from_file(saved.getvalue().encode(encoding)) == names


@quick
@given(st.binary() | st.text('",;\t\r\n name').map(str.encode), st.text(max_size=3))
def test_any_bytes_give_names_or_a_reason(data, column):
    with suppress(Declined):
        assert all(name == text.one_line(name) != "" for name in from_file(data, column))
