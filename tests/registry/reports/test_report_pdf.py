"""The evidence report as its reader sees it: the words on its pages, and the lines drawn."""

import io
from datetime import UTC, datetime
from uuid import uuid4

import numpy as np
import pypdfium2
import pytest
from django.test import override_settings
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ImageColor
from pypdf import PdfReader

from registry.models import Job
from registry.services.custody import blobs
from registry.services.reports import report_facts, report_pdf, reports
from registry.services.reports.report_figures import CHANGED_COLOUR, FOUND_COLOUR
from tests.registry.support import encode, opened, stripped
from watermark_engine.presets import PROFILE

LATE_EVENING = datetime(2025, 3, 1, 23, 30, tzinfo=UTC)
GREY = encode(np.full((300, 400, 3), 128, np.uint8), "JPEG")
WHOLE = [[0, 0], [1, 0], [1, 1], [0, 1]]
# The suspect is the middle half of the registered picture.
CROP = [[-0.5, -0.5], [1.5, -0.5], [1.5, 1.5], [-0.5, 1.5]]
STICKER = {"left": 0.1, "top": 0.1, "right": 0.3, "bottom": 0.4}


def sighting(**fields):
    return {
        "summary": "This is a picture.",
        **{id: uuid4() for id in ("asset", "user")},
        "name": "harbour.jpg",
        "username": "desk",
        "registered_at": LATE_EVENING,
        "deleted_at": None,
        "relation": "whole",
        "corners": WHOLE,
        "outline": WHOLE,
        "coverage": 1.0,
        "agreement": 1.0,
        "changed": [],
        "differences": [],
        "finest_change": 8,
        **fields,
    }


def match(recipient="Acme", **fields):
    return sighting(
        summary=f"This is the copy made for {recipient} on 2 March 2025 with desk’s key.",
        **{id: uuid4() for id in ("copy", "key")},
        key_status="active",
        recipient=recipient,
        marked_at=LATE_EVENING,
        requested_by_username="desk",
        downloads=[],
        preset="standard",
        profile=PROFILE,
        z=12.39,
        log10_false_match=-27.96,
        manifest=None,
    ) | fields  # fmt: skip


def drawn(matches=(), recognised=(), warnings=(), suspect=GREY, registered=GREY, **fields):
    answer = {
        "verdict": "attributed" if matches else "recognised",
        "summary": (matches or recognised)[0]["summary"],
        "matches": matches,
        "public_matches": [],
        "recognised": recognised,
        "warnings": warnings,
        "credentials": {"state": "none", "reasons": [], "manifest": None},
    }
    report = {
        "registry": "Example Press",
        "time_zone": "UTC",
        "issued_at": LATE_EVENING,
        "looked_up_at": LATE_EVENING,
        "suspect": {"name": "found.jpg", "sha256": "ab" * 32},
        "answer": answer | fields,
        "false_match_bound": 1e-6,
        "limits": reports.LIMITS,
        "lookup": uuid4(),
        "issued_to": "legal",
    }
    return report_pdf.draw(report, "cd" * 32, suspect, lambda asset: registered)


def words(pdf):
    pages = pypdfium2.PdfDocument(pdf)
    return " ".join(" ".join(page.get_textpage().get_text_range() for page in pages).split())


def line_in(pdf, side, colour):
    """The box around a line of this colour, in shares of the grey picture on that side."""
    page = pypdfium2.PdfDocument(pdf)[0].render(scale=2).to_pil().convert("RGB")
    half = np.array_split(np.asarray(page).astype(int), 2, axis=1)[side]
    grey = abs(half - 128).max(2) < 3
    rows, columns = (np.flatnonzero(grey.sum(axis) > 100) for axis in (1, 0))
    ys, xs = np.nonzero(abs(half - ImageColor.getrgb(colour)).max(2) < 12)
    left, right = (np.array([xs.min(), xs.max()]) - columns[0]) / np.ptp(columns)
    top, bottom = (np.array([ys.min(), ys.max()]) - rows[0]) / np.ptp(rows)
    return pytest.approx([left, top, right, bottom], abs=0.03)


def test_a_crop_and_its_changes_are_drawn_on_both_pictures():
    pdf = drawn([match(relation="altered", corners=CROP, changed=[STICKER])])

    assert line_in(pdf, 0, FOUND_COLOUR) == [0, 0, 1, 1]
    assert line_in(pdf, 1, FOUND_COLOUR) == [0.25, 0.25, 0.75, 0.75]
    assert line_in(pdf, 0, CHANGED_COLOUR) == [0.1, 0.1, 0.3, 0.4]
    assert line_in(pdf, 1, CHANGED_COLOUR) == [0.3, 0.3, 0.4, 0.45]


def test_with_no_suspect_a_change_is_still_drawn_and_with_no_picture_it_is_described():
    altered = [match(relation="altered", changed=[STICKER], agreement=0.996)]

    assert line_in(drawn(altered, suspect=None), 1, CHANGED_COLOUR) == [0.1, 0.1, 0.3, 0.4]
    said = words(drawn(altered, suspect=None, registered=None))
    assert "At the top left of the suspect: 10–30% across and 10–40% down" in said
    assert "Over 99% of the suspect agrees" in said


def test_the_title_says_that_any_copy_was_altered():
    public = [{"summary": "This is altered.", "relation": "altered", "manifest": {}}]

    assert words(drawn([match()])).startswith("Evidence report: Attributed This")
    for pdf in (
        drawn([match(), match(relation="altered")]),
        drawn([match()], public_matches=public),
    ):
        assert words(pdf).startswith("Evidence report: Attributed, but altered")


def test_figures_are_explained_and_rounded_to_the_weaker_claim():
    said = words(drawn([match()]))

    assert "At most 1 in 10²⁷ (a 1 followed by 27 zeros)" in said
    assert "z = 12.3" in said and "standard deviations" in said
    assert "at most 1 in 1,000,000" in said and "1e-06" not in said
    assert report_facts.one_in(-6.99) == "1 in 1,000,000"


@pytest.mark.parametrize(
    "name",
    [
        "محمد عبد الله",
        "ידיעות אחרונות",
        "हिन्दुस्तान टाइम्स",
        "আনন্দবাজার পত্রিকা",
        "தினத்தந்தி",
        "หนังสือพิมพ์ไทยรัฐ",
        "朝日新聞 新华社 조선일보",
        '#panic("x") *a* $b$ <c> @d \\',
    ],
)
def test_a_name_can_be_searched_for_and_needs_none_of_the_readers_fonts(name):
    pdf = drawn([match(name)], suspect=None, registered=None)

    assert name in words(pdf) and "[U+" not in words(pdf)
    for font in PdfReader(io.BytesIO(pdf)).pages[0]["/Resources"]["/Font"].values():
        descriptor = font["/DescendantFonts"][0]["/FontDescriptor"]
        assert "/FontFile2" in descriptor or "/FontFile3" in descriptor


def test_a_right_to_left_name_keeps_its_order_in_an_english_sentence():
    text = pypdfium2.PdfDocument(drawn([match("שק QZ בג")]))[0].get_textpage()

    def across(character):
        return text.get_charbox(text.get_text_range().index(character))[0]

    assert across("ג") < across("ב") < across("Q") < across("Z") < across("ק") < across("ש")


def test_a_character_that_no_font_has_is_spelt_out():
    name = "A\N{EGYPTIAN HIEROGLYPH A001}B\N{THAI CHARACTER MAI THO}"

    assert "A[U+13000]B[U+0E49]" in words(drawn([match(name)]))


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.text(max_size=60) | st.sampled_from(["W" * 255, "م" * 255, "a\u200d\u200b\ufe0f\ufffe"]))
def test_any_name_stays_on_the_page(name):
    pdf = drawn([match(name, name=name, username=name)], suspect=None, registered=None)

    for page in pypdfium2.PdfDocument(pdf):
        text = page.get_textpage()
        assert max(text.get_rect(n)[2] for n in range(text.count_rects())) < page.get_width() - 50


def test_300_uploads_of_one_photo_are_counted_in_one_row():
    pdf = drawn([match()], [sighting() for _ in range(299)])

    assert len(pypdfium2.PdfDocument(pdf)) <= 3
    assert "recognised (299)" in words(pdf) and "This holds for 299" in words(pdf)


def test_whatever_a_long_report_leaves_out_is_counted():
    matches = [match(f"Outlet {number}") for number in range(6)]
    recognised = [sighting(summary=f"This is upload {number}.") for number in range(300)]
    warnings = [{"code": "unchecked_asset", "detail": f"Asset {n} is lost."} for n in range(300)]
    warnings.append({"code": "revoked_key", "detail": "The key was revoked."})

    pdf = drawn(matches, recognised, warnings, summary=matches[5]["summary"])

    said = words(pdf)
    assert len(pypdfium2.PdfDocument(pdf)) <= 7
    assert all(str(each["copy"]) in said for each in matches)
    assert said.index(str(matches[5]["copy"])) < said.index(str(matches[0]["copy"]))
    assert "leaves out 280 more" in said and "has 295 more" in said and "was revoked" in said


def test_a_real_lookup_is_reported_in_one_time_zone_after_its_suspect_has_gone(member, new_picture):
    (copy,) = member.mark(new_picture(), recipient="Acme")["copies"]
    suspect = opened(member.download(copy))
    suspect.paste("blue", (20, 20, 120, 110))
    job = Job.objects.get(id=member.job("lookups/", stripped(encode(suspect)))["id"])
    member.user.assets.update(created_at=LATE_EVENING)
    blobs.discard([job.upload_id, job.pictures["suspect"]])

    with override_settings(TIME_ZONE="Asia/Tokyo"):
        pdf = reports.pdf(member.user, job).data

    said = words(pdf)
    assert "Attributed, but altered" in said and "At the top left of the suspect" in said
    assert "Registered 2 March 2025, 08:30:00 JST" in said
    assert "Asia/Tokyo" in said and "UTC" not in said
    assert len(PdfReader(io.BytesIO(pdf)).pages[0].images) == 1
