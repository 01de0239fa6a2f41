"""Searching the library in a browser, and what its pages claim."""

from urllib.parse import urlsplit

from playwright.sync_api import expect

from registry.models import Role, User
from tests.browser.support import client_for, expect_text, fill, press


def test_a_search_says_who_matched_and_leads_to_their_copies(visit, member, new_picture):
    member.mark(new_picture(), name="hill.png", recipient=["Anna Smith", "Bob Jones"])
    names = ["Anna Jones", "José O’Brien", "<b>Jones</b> & Co", "Cy Jones", "Di Jones"]
    member.mark(new_picture(), name="harbour.png", recipient=names)
    page = visit(member, "/library/")

    def search(words):
        fill(page, File_name_or_recipient=words)
        press(page, "Search")
        return page.locator(".matched")

    expect(search("Anna Jones")).to_have_text(["For Anna Jones"])
    expect(page.locator(".gallery strong")).to_have_text(["harbour.png"])
    expect(search("jones")).to_have_text(
        ["For <b>Jones</b> & Co · Anna Jones · Cy Jones and 1 more", "For Bob Jones"]
    )
    press(search('harbour "Jose O\'Brien"'), "José O’Brien")

    expect(page.locator("tbody th")).to_have_text(["José O’Brien"])
    everyones = page.get_by_role("link", name="Download all as a zip")
    expect(everyones).to_have_count(0)
    fill(page, Recipient="jones anna")
    press(page, "Search")
    expect(page.locator("tbody th")).to_have_text(["Anna Jones"])
    press(page, "Show all copies")
    expect(everyones).to_be_visible()


def test_the_listing_filter_agrees_with_the_badges(visit, new_person, member, new_picture):
    member.mark(new_picture(), name=f"{member.user.username}-open.png")
    User.objects.filter(id=member.id).update(list_all=True)
    path = f"/library/?whose=all&q={member.user.username}-open"

    page = visit(new_person(Role.ADMIN), f"{path}&listed=true")
    expect(page.locator(".gallery .badge")).to_have_text(["Listed"])
    page.goto(f"{path}&listed=false")
    expect_text(page, "Nothing matches")


def test_a_page_whose_assets_are_gone_does_not_call_the_library_empty(member, new_picture):
    older, _ = (member.mark(new_picture())["asset"] for _ in range(2))
    query = urlsplit(member.get("assets/", page_size=1)["next"]).query
    member.api.delete(f"assets/{older}/").raise_for_status()

    assert "Nothing matches" in client_for(member).get(f"/library/?{query}").text


def test_nothing_is_promised_of_an_original_that_is_not_kept(member, new_picture):
    asset = member.mark(new_picture(512, 512), keep_reference="false")["asset"]

    response = client_for(member).get(f"/library/{asset}/discard/", follow=True)

    assert "nothing to discard" in response.text and "reference stays" not in response.text
