"""Names and labels stay text, and long ones do not push a page off a phone's screen."""

import pytest
from playwright.sync_api import expect

from registry.models import Role, User
from registry.services.accounts import invitations, keys, tokens, users
from tests.browser.support import expect_text, expect_title, file, fill, press

# It would end an attribute or the title, and then make an element. A file's name holds no "/".
TEXT = "='><img class=made src=x>{{7}} $&" + "W" * 50
QUOTED = f'{TEXT}"></title>&lt'
PHONE = {"width": 360, "height": 700}


def expect_plain(page, text):
    expect_text(page, text)
    assert page.locator(".made").count() == 0, page.url
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], page.url


@pytest.fixture
def owner(new_person):
    """The registry allows no such username. The pages do not count on that."""
    person = new_person(Role.ADMIN)
    User.objects.filter(id=person.id).update(username=QUOTED)
    yield person
    User.objects.filter(id=person.id).update(username=person.user.username)


def test_markup_and_quotes_stay_text(visit, owner, new_picture, public):
    key = keys.add(None, owner.user, QUOTED)
    token, _ = tokens.create(owner.user, QUOTED, ["read"])
    invitations.invite(owner.user, note=QUOTED)
    page = visit(owner, "/", viewport=PHONE)

    page.get_by_label("Choose pictures").set_input_files(file(TEXT, new_picture()))
    page.get_by_text("Credit and declarations").click()
    page.get_by_label("Use of AI").select_option("Edited by AI")
    fill(page, Recipients=QUOTED, Credit=QUOTED, AI_system=QUOTED)
    expect_plain(page, f"1 recipient: “{QUOTED}”.")
    page.get_by_text("Take them from a spreadsheet").click()
    page.get_by_label("CSV file").set_input_files(file(TEXT, f"{QUOTED},Name\n1,{TEXT}".encode()))
    expect_plain(page, "2 recipients")
    press(page, "Remove the file")
    expect_plain(page, "1 recipient")
    press(page, "Mark 1 picture")
    expect_text(page, "1 of 1 picture marked")
    expect_plain(page, TEXT)

    (copy,) = owner.get("copies/", key=str(key.id))["results"]
    marked = owner.download(copy)
    asset = f"/library/{copy['asset']}/"
    for path, text in {
        page.url: TEXT,
        "/marks/": TEXT,
        "/library/": TEXT,
        asset: QUOTED,
        f"{asset}copies/": TEXT,
        f"{asset}discard/": TEXT,
        f"{asset}delete/": TEXT,
        f"/copies/{copy['id']}/": QUOTED,
        f"/lookup/{owner.job('lookups/', marked, name=TEXT)['id']}/": f"made for {QUOTED}",
        "/lookup/": TEXT,
        "/accounts/": QUOTED,
        "/accounts/tokens/": QUOTED,
        f"/accounts/tokens/{token.id}/revoke/": QUOTED,
        "/admin/": "Busiest users",
        "/admin/users/": QUOTED,
        f"/admin/users/{owner.id}/": QUOTED,
        "/admin/invitations/": QUOTED,
        "/admin/keys/": QUOTED,
        f"/admin/keys/{key.id}/revoke/": QUOTED,
        "/admin/audit/": QUOTED,
    }.items():
        page.goto(path)
        page.locator("details").evaluate_all("all => all.forEach(one => one.open = true)")
        expect_plain(page, text)

    page.goto("/library/")
    page.get_by_role("searchbox").fill(QUOTED)
    with page.expect_navigation():
        press(page, "Search")
    expect(page.get_by_role("searchbox")).to_have_value(QUOTED)
    expect_plain(page, "1 copy")

    users.set_list_all(owner.user, True)
    page.goto("/public/")
    page.get_by_label("Choose a picture").set_input_files(file(TEXT, marked))
    expect_title(page, "This is a copy")
    expect_plain(page, f"Declared as edited by {QUOTED}")
