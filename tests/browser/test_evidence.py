"""An investigator names a picture to compare with, and looks at what was changed in it."""

import numpy as np
import pytest
from playwright.sync_api import expect

from registry.models import Job
from tests.browser.support import expect_loaded, expect_text, expect_title, file, press
from tests.pictures import photo
from tests.registry.support import encode, eventually, opened, stripped

# Magenta, and then cyan, at opposite corners.
STICKERS = {(255, 0, 255): (1900, 900, 2200, 1100), (0, 255, 255): (150, 100, 350, 260)}
PHONE = {
    "viewport": {"width": 390, "height": 800},
    "device_scale_factor": 2,
    "is_mobile": True,
    "has_touch": True,
}


@pytest.fixture(scope="module")
def forgery(new_person, investigator):
    owner = new_person()
    forged = opened(owner.download(owner.mark(encode(photo(4343, 2400, 1200)))["copies"][0]))
    for colour, box in STICKERS.items():
        forged.paste(colour, box)
    return investigator.job("lookups/", encode(forged, compress_level=1))["id"]


def aligned(visit, person, lookup, **options):
    page = visit(person, f"/lookup/{lookup}/", **options)
    press(page, "Lay one over the other")
    expect_loaded(page.get_by_alt_text("The aligned suspect"))
    return page


def shown_of(page, colour):
    """How much of a sticker is in the pane, if each of its pixels is one of the screen's."""
    left, top, right, bottom = STICKERS[colour]
    seen = np.asarray(opened(page.get_by_role("group", name="The picture").screenshot()), int)
    return (np.abs(seen - colour).max(2) < 8).sum() / ((right - left) * (bottom - top))


def test_each_change_is_seen_at_full_size_and_wiped_away_by_keyboard(visit, investigator, forgery):
    page = aligned(visit, investigator, forgery)
    expect_text(page, "This is altered from the copy made on")
    expect_text(page, "its small reference")
    page.get_by_role("radio", name="Fit").focus()

    for colour in STICKERS:
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        eventually(lambda colour=colour: 0.9 < shown_of(page, colour) < 1.1)

    expect(page.get_by_role("radio", name="100%")).to_be_checked()
    for _ in range(3):
        page.keyboard.press("Tab")
    expect(page.get_by_role("slider")).to_be_focused()
    page.keyboard.press("End")
    eventually(lambda: shown_of(page, colour) < 0.01)


def test_a_phone_shows_each_change_at_a_tap(visit, investigator, forgery):
    page = aligned(visit, investigator, forgery, **PHONE)
    page.get_by_text("Show outlines").tap()

    for number, colour in enumerate(STICKERS, 1):
        page.get_by_role("button", name=f"Change {number}").tap()
        eventually(lambda colour=colour: 0.9 < shown_of(page, colour) < 1.1)

    page.get_by_text("400%").tap()
    eventually(lambda: shown_of(page, colour) > 8)
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_picture_is_named_from_its_page_and_from_an_answer_that_found_nothing(
    visit, member, investigator, new_picture
):
    name = "<b>harbour.png"
    (copy,) = member.mark(new_picture(), name=name)["copies"]
    member.mark(new_picture(), name="other.png")

    page = visit(member, f"/library/{copy['asset']}/")
    press(page, "Compare with this picture")
    expect_text(page, name)
    found = file("found.jpg", stripped(member.download(copy)))
    page.get_by_label("Choose a picture").set_input_files(found)
    expect_text(page, f"This lookup was asked to compare with {name}.")

    address = f"https://registry.example/library/{copy['asset']}/"
    for person, words in ((member, "harbour"), (investigator, address)):
        missed = person.job("lookups/", new_picture(), name="scrap.png")
        page = visit(person, f"/lookup/{missed['id']}/")
        press(page, "Compare with a picture")
        page.get_by_label("File name, recipient or id").fill(words)
        press(page, "Search")
        expect(page.locator(".gallery button")).to_have_count(1)
        page.locator(".gallery button").press("Enter")

        expect_text(page, f"This lookup was asked to compare with {name}.")
        expect_title(page, "No copy that you may see")
        first, again = (Job.objects.get(id=id) for id in (missed["id"], page.url.split("/")[-2]))
        assert first != again and (again.name, again.sha256) == ("scrap.png", first.sha256)
