"""Zips get forwarded, so each holds exactly what was asked for, and says so in its name."""

import csv
import io
import zipfile
from email.message import Message
from uuid import uuid4

import pytest

from registry.infra.storage import files
from registry.models import Copy
from registry.services.library import assets, downloads

OUTLETS = ["Time", "Time Out", "Sunday Times", "José", "Jose", "ACME", "Acme", "A/B", "A_B"]


@pytest.fixture(scope="module")
def sent(new_person, new_picture):
    """One picture for every outlet, and a second for the first of them."""
    owner, batch = new_person(), str(uuid4())
    first = owner.mark(new_picture(), name="harbour.v2.png", recipient=OUTLETS, batch=batch)
    second = owner.mark(new_picture(), name="hill.png", recipient="Time", batch=batch)
    return owner, first, second, batch


def fetched(person, **filters):
    response = person.api.get("copies/archive/", params=filters).raise_for_status()
    header = Message()
    header["Content-Disposition"] = response.headers["Content-Disposition"]
    archive = zipfile.ZipFile(io.BytesIO(response.content))
    index = list(csv.DictReader(io.StringIO(archive.read("copies.csv").decode("utf-8-sig"))))
    assert archive.namelist() == [*(row["file"] for row in index), "copies.csv"]
    return header.get_filename(), archive, index


@pytest.mark.parametrize(
    ("asked", "held"),
    [
        ("Time", ["Time", "Time"]),
        *((name, [name]) for name in OUTLETS[1:]),
        (" Time\N{NO-BREAK SPACE} Out ", ["Time Out"]),
        ("Jose\N{COMBINING ACUTE ACCENT}", ["José"]),
    ],
)
def test_a_recipients_zip_holds_nobody_elses_copy(sent, asked, held):
    _, _, index = fetched(sent[0], recipient=asked)

    assert [row["recipient"] for row in index] == held


@pytest.mark.parametrize("asked", ["Sunday", "acme", "JOSÉ", '"Time"'])
def test_a_near_miss_gets_no_zip(sent, asked):
    response = sent[0].api.get("copies/archive/", params={"recipient": asked})

    assert (response.status_code, response.json()["code"]) == (404, "not_found")
    assert f"“{asked}”. Give the whole name" in response.json()["detail"]


@pytest.mark.parametrize(
    "query",
    [
        "batch={batch}&recipient=",
        "batch={batch}&recipient=%20",
        "recipient=%E2%80%AE",
        "batch={batch}&asset=",
        "recipient=Time&recipient=Acme",
    ],
)
def test_a_blank_or_repeated_filter_is_declined(sent, query):
    owner, _, _, batch = sent

    response = owner.api.get(f"copies/archive/?{query.format(batch=batch)}")

    assert response.status_code == 400
    assert response.json()["detail"].endswith(": Give one value, or leave it out.")


def test_a_zip_is_named_for_what_it_holds(sent):
    owner, first, second, batch = sent

    assert fetched(owner, asset=first["asset"])[0] == "harbour.v2 - 9 copies.zip"
    assert fetched(owner, asset=second["asset"])[0] == "hill - Time.zip"
    assert fetched(owner, recipient="Time")[0] == "harbour.v2 and 1 more - Time.zip"
    assert fetched(owner, recipient="José")[0] == "harbour.v2 - José.zip"
    assert fetched(owner, batch=batch)[0] == "harbour.v2 and 1 more - 10 copies.zip"


def test_no_file_in_a_zip_can_be_taken_for_another_recipients(sent):
    owner, first, _, _ = sent

    _, archive, index = fetched(owner, asset=first["asset"])

    for row, copy in zip(index, first["copies"], strict=True):
        name = copy["recipient"]
        tag = f" [{copy['id'][:13]}]" if name in ("ACME", "Acme", "A/B", "A_B") else ""
        assert row["file"] == f"harbour.v2 - {name.replace('/', '_')}{tag}.png"
        assert (row["recipient"], archive.read(row["file"])) == (name, owner.download(copy))


def test_a_zip_that_cannot_be_begun_answers_with_the_cause(member, new_picture):
    asset = member.mark(new_picture())["asset"]
    file = Copy.objects.get(asset=asset).file
    sealed = files().read(file.path)
    files().delete(file.path)

    try:
        response = member.api.get("copies/archive/", params={"asset": asset})
    finally:
        files().write(file.path, sealed)

    assert (response.status_code, response.json()["code"]) == (503, "file_damaged")


def test_a_zip_is_whole_though_an_asset_is_deleted_while_it_is_sent(member, new_picture):
    doomed, kept = (member.mark(new_picture(), recipient=list("ab"))["asset"] for _ in range(2))
    _, chunks = downloads.archive(member.user, assets.search_copies(member.user))

    member.api.delete(f"assets/{doomed}/").raise_for_status()

    archive = zipfile.ZipFile(io.BytesIO(b"".join(chunks)))
    index = csv.DictReader(io.StringIO(archive.read("copies.csv").decode("utf-8-sig")))
    assert (archive.testzip(), len(archive.namelist())) == (None, 4)
    assert [(row["asset"], row["recipient"], row["file"] == "(deleted)") for row in index] == [
        *((doomed, "a", False), (doomed, "", True), (kept, "a", False), (kept, "b", False))
    ]
