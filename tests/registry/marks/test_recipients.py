"""Lists of recipients, as people type them and as spreadsheets save them."""

import csv
import io
import re
from contextlib import suppress

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from registry.errors import Declined
from registry.services import text
from registry.services.marks.recipients import HEADINGS, TOTAL, from_file, from_typed
from registry.services.marks.spreadsheets import Unclear
from tests.registry.support import finish, result_of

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
        "\n".join(["Press list", "", "Name", *NAMES]).encode(),
        f"Press list\nMarch\n{TABLE}".encode(),
        ',Name\n0,"Acme, Inc."\n1,Müller & Söhne\n2,The "Daily" Post'.encode(),
        "\n".join(["Recipient", *NAMES]).encode(),
        'Name,,\n"Acme, Inc.",,\nMüller & Söhne,,\n"The ""Daily"" Post",,'.encode(),
    ],
)
def test_every_way_of_saving_gives_the_same_names(data):
    assert from_file(data) == NAMES


@pytest.mark.parametrize(
    ("content", "column", "names"),
    [
        ("Name,Outlet\nA,Post\nB,Times", "outlet", ["Post", "Times"]),
        ("Name,Outlet\nA,Post\nB,Times", "2", ["Post", "Times"]),
        ("Journalist\nAnna\nBob", "Journalist", ["Anna", "Bob"]),
        ("Journalist\nJournalist,City\nAnna,York\nBob,Hull", "Journalist", ["Anna", "Bob"]),
        ("Last name,First name\nDesk,Night\nDesk,Day", "", ["Night Desk", "Day Desk"]),
        ("Name\nClient\nAgency\nPrinter", "", ["Client", "Agency", "Printer"]),
        ("Name\nSmith, Anna\nJones, Bob", "", ["Smith, Anna", "Jones, Bob"]),
        ("Name,Kind\nAcme,Client\nGlobex,Agency", "", ["Acme", "Globex"]),
        ("Client,City\nAcme,York\nGlobex,Hull", "", ["Acme", "Globex"]),
        ("Company\nAcme\nGlobex", "", ["Acme", "Globex"]),
        ("a@example.com\nb@example.com", "", ["a@example.com", "b@example.com"]),
        ("Name,Surname\nNight,Desk", "", ["Night Desk"]),
        ("Recipients\n\nName\nAcme", "", ["Acme"]),
        ("Press list\nOutlet,City\nPost,Leeds\nTimes,York", "", ["Post", "Times"]),
        ("Name\n007\n=SUM(A1)\nNA", "", ["007", "=SUM(A1)", "NA"]),
    ],
)
def test_the_right_column_is_read(content, column, names):
    assert from_file(content.encode(), column) == names


@pytest.mark.parametrize(
    ("content", "heading_row", "column", "names"),
    [
        ("Journalist\nAnna\nBob", 1, "", ["Anna", "Bob"]),
        ("Acme\nGlobex", 0, "", ["Acme", "Globex"]),
        ("Client\nAgency", 0, "", ["Client", "Agency"]),
        ("Client\nPrinter", 0, "", ["Client", "Printer"]),
        ("Acme\nName\nAnna", 0, "", ["Acme", "Name", "Anna"]),
        ("Acme\nSmith, Contact\nGlobex", 0, "", ["Acme", "Smith, Contact", "Globex"]),
        ("Acme\n\nName\n\nAnna", 3, "", ["Anna"]),
        ("Recipients\nCompany\nAcme", 2, "", ["Acme"]),
        ("Client,York\nAgency,Hull", 0, "1", ["Client", "Agency"]),
        ("Recipients\nWho,Town\nAnna,York", 2, "1", ["Anna"]),
        ("Company:,Acme\n\nName,Town\nAnna,York", 3, "", ["Anna"]),
        ("Acme, Inc.\nGlobex, Ltd", 0, "0", ["Acme, Inc.", "Globex, Ltd"]),
        ("Smith, A;Post\nJones, B;Times", 0, "1", ["Smith, A", "Jones, B"]),
        ("Family,Given\nJones,Anna", 1, "2+1", ["Anna Jones"]),
    ],
)
def test_a_line_that_may_be_a_heading_or_a_name_is_not_guessed_at(
    content, heading_row, column, names
):
    with pytest.raises(Unclear) as declined:
        from_file(content.encode(), column)

    assert declined.value.option == "heading_row"
    assert from_file(content.encode(), column, heading_row) == names


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"column": "1"}, "“Who,Town”, may be a heading or a recipient"),
        ({"heading_row": 1}, r"several columns \(Who \| Town\)"),
        ({"heading_row": 1, "column": "3"}, "no column “3”"),
        ({"column": "Outlet"}, "no column “Outlet”"),
        ({"heading_row": 9}, "nothing on line 9"),
    ],
)
def test_options_that_do_not_settle_it_are_declined(options, cause):
    with pytest.raises(Unclear, match=cause):
        from_file(b"Who,Town\nAnna,York", **options)


WESTERN = [
    *("José", "Léa", "Zoë", "Müller", "MÜLLER", "Björn", "Søren", "Åsa", "Straße", "São Paulo"),
    *("Muñoz", "Martín", "Óscar", "Émile", "François", "Håkan", "Österreich", "O’Brien"),
    *("Acme – Desk", "The “Daily” Post", "Acme®", "Hélène", "Ángel", "Rémi", "Mäkelä"),
]


@pytest.mark.parametrize("name", WESTERN)
def test_excels_two_encodings_are_never_mistaken_for_each_other(name):
    content = f"Name;Town\r\n{name};York\r\n"
    assert from_file(content.encode("cp1252")) == [name]

    with pytest.raises(Unclear) as declined:
        from_file(content.encode("mac-roman"))

    assert declined.value.option == "encoding"
    assert from_file(content.encode("mac-roman"), encoding="mac-roman") == [name]
    assert from_file(content.encode(), encoding="mac-roman") == [name]


@quick
@given(
    st.lists(st.sampled_from([*WESTERN, "Luís", "Cœur", "Macy’s", "Anna"]), min_size=1, unique=True)
)
def test_a_list_from_a_mac_is_read_rightly_or_not_at_all(names):
    data = "\r".join(["Name", *names]).encode("mac-roman")

    if names == ["Anna"]:
        assert from_file(data) == names
    else:
        with pytest.raises(Unclear, match="encoding"):
            from_file(data)


@pytest.mark.parametrize(
    ("name", "encoding"), [("Иван", "windows-1251"), ("Łukasz", "windows-1250")]
)
def test_another_alphabet_needs_its_encoding(name, encoding):
    data = f"Name\n{name}".encode(encoding)

    with pytest.raises(Unclear, match="encoding"):
        from_file(data)
    assert from_file(data, encoding=encoding) == [name]


def test_the_encoding_of_other_columns_does_not_matter():
    assert from_file("Name,Town\nAnna,Köln".encode("mac-roman")) == ["Anna"]


def test_the_api_names_the_option_that_settles_a_list(member, new_picture):
    files = {
        "image": new_picture(128, 128),
        "recipients_file": "Journalist,Town\rJosé,York".encode("mac-roman"),
    }
    settled = {}

    for option, value in (("heading_row", 1), ("column", 1), ("encoding", "mac-roman")):
        declined = member.api.post("marks/", files=files, data=settled)
        assert (declined.status_code, declined.json()["code"]) == (400, "bad_recipients")
        assert f"Set recipients_{option} to" in declined.json()["detail"]
        settled[f"recipients_{option}"] = value
    result = result_of(finish(member.api, member.api.post("marks/", files=files, data=settled)))

    assert [copy["recipient"] for copy in result["copies"]] == ["José"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"Name,Name\nAnna,Post", "same heading"),
        (b"Anna,a@example.com\nBob,b@example.com", "several columns"),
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


def test_every_typed_line_is_a_name():
    assert from_typed(" Acme, Inc. \r\n\r\nGlobex, Ltd\nAcme, Inc.") == [
        "Acme, Inc.",
        "Globex, Ltd",
    ]
    assert from_typed("Client\nAgency\nPrinter") == ["Client", "Agency", "Printer"]
    assert from_typed("Acme\nGlobex\nName\nAnna") == ["Acme", "Globex", "Name", "Anna"]
    assert from_typed('"Smith, Jones, and Sons"') == ["Smith, Jones, and Sons"]
    assert from_typed("") == []
    with pytest.raises(Declined, match="line of its own"):
        from_typed("Acme, Globex, Initech")


@quick
@given(
    st.lists(
        st.text(min_size=1, max_size=20).map(text.one_line).filter(bool), min_size=1, unique=True
    ),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_names_survive_a_spreadsheet(names, delimiter, encoding):
    # A name that reads as a heading or a total is rightly declined.
    words = " ".join(HEADINGS).split()
    assume(not any(re.sub(r"[\W_]", "", n.casefold()) in words or TOTAL.match(n) for n in names))
    saved = io.StringIO()
    csv.writer(saved, delimiter=delimiter).writerows([("No", "Recipient"), *enumerate(names)])

    assert from_file(saved.getvalue().encode(encoding)) == names


@quick
@given(
    st.binary() | st.text('",;\t\r\n name').map(str.encode),
    st.text(max_size=3) | st.text("012+", max_size=3),
    st.none() | st.integers(0, 3),
)
def test_any_bytes_give_names_or_a_reason(data, column, heading_row):
    with suppress(Declined):
        names = from_file(data, column, heading_row)
        assert names and all(name == text.one_line(name) != "" for name in names)


@pytest.mark.parametrize("foot", ["Total,12\n", "\nGRAND TOTAL: 2,\n", "\nExported on 2 January\n"])
def test_a_total_or_a_note_under_a_table_gets_no_copy(foot):
    table = "Name,Seats\nTotal Film,5\nAcme,7\n"

    assert from_file(table.encode()) == ["Total Film", "Acme"]
    with pytest.raises(Declined, match="may be a total or a note"):
        from_file((table + foot).encode())
