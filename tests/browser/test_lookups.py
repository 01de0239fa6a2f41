"""An investigator, and then the public, ask whose copy a picture is."""

import hashlib

import pytest
from django.conf import settings
from PIL import ImageDraw
from playwright.sync_api import expect

from registry.credentials import envelope
from registry.errors import Throttled
from registry.models import Job
from registry.services.custody import blobs
from registry.services.lookups import lookups
from tests.browser.support import (
    client_for,
    download,
    drop,
    expect_loaded,
    expect_text,
    expect_title,
    fact,
    file,
    paste,
    press,
)
from tests.registry.support import encode, opened, stripped


def share_of(picture, shape):
    """A shape's left, top, right and bottom, as shares of the picture that it is drawn on."""
    outer, inner = picture.bounding_box(), shape.bounding_box()
    left, top = inner["x"] - outer["x"], inner["y"] - outer["y"]
    edges = (left, top, left + inner["width"], top + inner["height"])
    return [edge / outer[side] for edge, side in zip(edges, ("width", "height") * 2, strict=True)]


def test_the_investigators_story(visit, member, investigator, new_picture, tmp_path):
    original = new_picture(512, 384)
    acme, _ = member.mark(original, recipient=["Acme", "Globe"], credit="The desk")["copies"]
    marked = member.download(acme)
    page = visit(investigator, "/lookup/")

    suspect = tmp_path / "found online.jpg"
    suspect.write_bytes(encode(opened(marked).crop((128, 0, 512, 288)), "JPEG", quality=80))
    drop(page, suspect)
    expect_title(page, "This contains part of the copy made for Acme on")
    expect(fact(page, "Recipient")).to_contain_text("Acme")
    expect(fact(page, "Key")).to_contain_text(acme["key"][:8])
    for term in ("Owner", "Requested by", "Downloaded by"):
        expect(fact(page, term)).to_contain_text(member.user.username)
    expect_loaded(page.get_by_alt_text("The suspect"))
    expect_loaded(registered := page.get_by_alt_text("The registered picture"))
    found = page.locator("polygon.found").last
    assert share_of(registered, found) == pytest.approx([0.25, 0, 1, 0.75], abs=0.03)
    expect_text(page, "The file carries none.")
    expect(fact(page, "Stated credit")).to_have_text("The desk")
    expect(fact(page, "False-match bound")).to_be_hidden()
    page.get_by_text("Statistics").click()
    expect(fact(page, "False-match bound")).to_contain_text("1 in 10", use_inner_text=True)

    assert download(page, "Evidence report (PDF)").startswith(b"%PDF")
    report, _ = envelope.verify(download(page, "Signed JSON"))
    assert report["suspect"]["sha256"] == hashlib.sha256(suspect.read_bytes()).hexdigest()
    assert report["answer"]["matches"][0]["copy"] == acme["id"]

    job = investigator.user.jobs.latest("created_at")
    blobs.discard([job.upload_id, *job.pictures.values()])
    page.reload()
    expect_text(page, "The suspect is no longer kept.")

    press(page, "Look up another")
    expect_title(page, "Whose copy is this?")
    page.wait_for_load_state()
    forged = opened(marked)
    ImageDraw.Draw(forged).rectangle((256, 96, 384, 192), "magenta")
    paste(page, encode(forged))
    expect_title(page, "This is altered from the copy made for Acme")
    expect_loaded(shown := page.get_by_alt_text("The suspect"))
    changed = page.locator("polygon.changed")
    assert share_of(shown, changed) == pytest.approx([0.5, 0.25, 0.75, 0.5], abs=0.08)
    # Once the suspect has expired, the registered picture shows where it was altered.
    job = investigator.user.jobs.latest("created_at")
    blobs.discard([job.upload_id, *job.pictures.values()])
    page.reload()
    expect_loaded(registered := page.get_by_alt_text("The registered picture"))
    assert share_of(registered, changed) == pytest.approx([0.5, 0.25, 0.75, 0.5], abs=0.08)

    for data, verdict, explanation in (
        (marked, "This is the copy made for Acme", "They are intact, and this registry signed"),
        (original, "No copy made from that upload", "This says nothing of who had it."),
        (new_picture(), "does not mean that the picture is authentic", "never have been marked"),
        (stripped(marked)[:200], "This file could not be read", "cut short"),
    ):
        page.goto("/lookup/")
        page.get_by_label("Choose a picture").set_input_files(file("suspect", data))
        expect_title(page, verdict)
        expect_text(page, explanation)


def test_what_cannot_be_looked_up_is_explained_on_the_form(visit, investigator, tmp_path):
    page = visit(investigator, "/lookup/")
    notes = [tmp_path / "one.pdf", tmp_path / "two.pdf"]
    for note in notes:
        note.write_text("%PDF-1.7")

    drop(page, *notes)
    expect(page.get_by_role("alert")).to_have_text("Look up one picture at a time.")
    drop(page, notes[0])
    expect(page.get_by_role("alert")).to_contain_text("a PDF document")


def test_the_publics_story(visit, public, member, new_picture):
    listed, secret = (
        member.mark(new_picture(), recipient="Acme", credit="The desk", listed=listed)["copies"][0]
        for listed in (True, False)
    )
    page = visit(None, "/", viewport={"width": 360, "height": 700})
    press(page, "Check a picture without an account")
    expect_title(page, "Was this picture issued here?")
    page.wait_for_load_state()

    suspect = file("found.jpg", stripped(member.download(listed)))
    page.get_by_label("Choose a picture").set_input_files(suspect)
    expect_title(page, "This is a copy issued by this registry.")
    expect(fact(page, "Stated credit")).to_have_text("The desk")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    signed = download(page, "Download the signed result")
    assert envelope.verify(signed)[0]["answer"]["verdict"] == "attributed"
    private = (
        member.user.username,
        "Acme",
        listed["id"],
        listed["asset"],
        listed["key"][:8],
        "z =",
    )
    assert [word for word in private if word in page.content()] == []
    job = Job.objects.get(id=page.url.split("/")[-2])
    assert (job.name, job.pictures) == ("", {})
    assert job.upload is None or job.upload.expired

    page.goto("/public/")
    suspect = file("embargoed.jpg", stripped(member.download(secret)))
    page.get_by_label("Choose a picture").set_input_files(suspect)
    expect_title(page, "does not mean that the picture is authentic")
    assert "The desk" not in page.content()


def test_the_public_page_needs_no_script_and_says_when_to_come_back(visit, public, new_picture):
    page = visit(None, "/public/", failing=["429"], java_script_enabled=False)
    with pytest.raises(Throttled):
        for _ in range(settings.PUBLIC_LOOKUPS_PER_HOUR + 1):
            lookups.admit_public("127.0.0.1")

    page.get_by_label("Choose a picture").set_input_files(file("a.png", new_picture()))
    press(page, "Send the chosen picture")

    expect_text(page, "Too many lookups. Try again in")


def test_a_copy_marked_again_shows_both_matches_to_those_who_may_see_them(
    new_person, investigator, new_picture
):
    first, second = new_person(), new_person()
    once = first.download(first.mark(new_picture(), recipient="Acme")["copies"][0])
    twice = stripped(second.download(second.mark(once)["copies"][0]))

    def page_for(person):
        return client_for(person).get(f"/lookup/{person.job('lookups/', twice)['id']}/").text

    shown, hidden = page_for(investigator), page_for(second)

    warning = f"was made from a copy of a picture registered to {first.user.username}"
    assert all(words in shown for words in ("Match 1 of 2", "Match 2 of 2", "Acme", warning))
    assert f"{second.user.username}’s key" in hidden
    assert not any(words in hidden for words in ("Match 1", "Acme", first.user.username))
