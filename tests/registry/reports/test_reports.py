"""Evidence reports, and users' text in every kind of file that leaves the registry."""

import csv
import io
import json
import zipfile
from email.message import Message

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from pypdf import PdfReader

from registry.cli import main
from registry.credentials import envelope
from registry.services import text
from tests.registry.support import nullguard, stripped
from watermark_engine.presets import PROFILE

RECIPIENT = "=1+1 <b>\"Acme\" & 'Sons'</b> <img src=x>"
CREDIT = "<i>Łódź</i> 写真 Фото \u05d0"


@pytest.fixture(scope="module")
def case(new_person, investigator, new_picture):
    owner = new_person(username="+@desk")
    name = '=cmd|"a" <u>;b.png'
    (copy,) = owner.mark(new_picture(), name=name, recipient=RECIPIENT, credit=CREDIT)["copies"]
    suspect = stripped(owner.download(copy))
    return owner, copy, suspect, investigator.job("lookups/", suspect, name="<para>.jpg")["id"]


@pytest.fixture
def signed(case, investigator, tmp_path):
    path = tmp_path / "report.json"
    path.write_bytes(investigator.api.get(f"lookups/{case[3]}/report/").content)
    return path


def verify(*arguments):
    return CliRunner().invoke(main, ["report", "verify", *map(str, arguments)])


def test_a_report_is_checked_with_no_registry(case, signed, anonymous, tmp_path):
    _, copy, suspect, _ = case
    (tmp_path / "suspect.jpg").write_bytes(suspect)
    chains = [one["chain"] for one in anonymous.get("site/certificates/").json()]
    (tmp_path / "registry.pem").write_text("".join(chains))
    checks = ("--certificate", "registry.pem", "--suspect", "suspect.jpg", "--json")

    run = nullguard("report", "verify", signed, *checks, cwd=tmp_path, NULLGUARD_DATA_DIR="none")

    report = json.loads(run.stdout)["report"]
    (match,) = report["answer"]["matches"]
    assert (match["copy"], match["profile"], match["recipient"]) == (copy["id"], PROFILE, RECIPIENT)
    assert 10 ** match["log10_false_match"] <= report["false_match_bound"] == 1e-6
    assert report["tests"] >= 1 and report["limits"]
    assert not (tmp_path / "none").exists()


def test_reformatting_a_report_does_not_break_it(signed):
    signed.write_text(json.dumps(json.loads(signed.read_bytes()), sort_keys=True))

    assert verify(signed).exit_code == 0


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Acme", "Acne", "has been changed"),
        ('"verdict":', '"verdict": "no_match", "verdict":', "appears twice"),
        ('"format":', '"note": "unsigned", "format":', "not a signed"),
        ("BEGIN CERTIFICATE", "BEGIN", "not a signed|has been changed"),
        ("{", "[", "not a signed"),
    ],
)
def test_a_changed_report_fails(signed, old, new, cause):
    with pytest.raises(envelope.InvalidEnvelope, match=cause):
        envelope.verify(signed.read_bytes().replace(old.encode(), new.encode(), 1))


def test_the_pdf_shows_the_evidence_with_names_as_text(case, investigator):
    _, copy, _, lookup = case

    pdf = PdfReader(io.BytesIO(investigator.api.get(f"lookups/{lookup}/report/pdf/").content))

    words = " ".join(" ".join(page.extract_text() for page in pdf.pages).split())
    for expected in (
        RECIPIENT,
        "<para>.jpg",
        "<i>Łódź</i>",
        "写真",
        "Фото",
        "\u05d0",
        copy["key"],
    ):
        assert expected in words
    assert "not the person" in words
    assert len(pdf.pages[0].images) == 2


def test_names_stay_text_in_headers_zips_and_csvs(case, admin):
    owner, copy, _, _ = case

    header = Message()
    header["Content-Disposition"] = owner.api.get(copy["download_url"]).headers[
        "Content-Disposition"
    ]
    zipped = owner.api.get("copies/archive/", params={"asset": copy["asset"]}).content
    exported = admin.api.get("audit/export/", params={"q": copy["id"]}).content

    def rows(data):
        return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))

    archive = zipfile.ZipFile(io.BytesIO(zipped))
    assert (
        archive.namelist() == [header.get_filename(), "copies.csv"] == [copy["name"], "copies.csv"]
    )
    (row,) = rows(archive.read("copies.csv"))
    assert row["recipient"] == f"'{RECIPIENT}"
    assert row["file"].startswith("'=cmd") and row["picture"].startswith("'=cmd")
    assert rows(exported)[-1]["username"] == "'+@desk"


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.text() | st.sampled_from(["..", "../../x", "C:\\x", "con", "a\r\nb", "é" * 300]), st.text()
)
def test_any_names_give_one_safe_file_name(upload, recipient):
    name = text.file_name(upload, recipient, "jpg")

    assert name.endswith(".jpg") and not name.startswith((".", "-", " "))
    assert not set(name) & set('/\\:*?"<>|\r\n\0')
    assert len(name.encode()) < 245
