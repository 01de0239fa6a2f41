"""A download link gives a person a page where it gives a program JSON."""

from pathlib import Path
from uuid import uuid4

import pytest
from django.test import Client
from playwright.sync_api import expect

from tests.browser.support import client_for, expect_text, expect_title, press, sign_in

AS_BROWSER = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}
NOBODYS = uuid4()
LINKS = [
    f"copies/{NOBODYS}/download/",
    f"copies/{NOBODYS}/manifest/",
    f"copies/archive/?batch={NOBODYS}",
    f"assets/{NOBODYS}/original/",
    f"lookups/{NOBODYS}/report/pdf/",
    f"lookups/{NOBODYS}/suspect/",
]


@pytest.mark.parametrize("from_its_page", [True, False])
def test_signing_in_leads_to_a_page_and_the_file(visit, member, new_picture, from_its_page):
    (copy,) = member.mark(new_picture(), name="harbour.png", recipient="Acme")["copies"]
    page = visit(member, f"/library/{copy['asset']}/?q=acme")
    page.context.clear_cookies()

    if from_its_page:
        press(page, "Download")
    else:
        page.goto(copy["download_url"])
    expect_text(page, "Sign in to get that file.")
    with page.expect_download() as started:
        sign_in(page, member.user.username, member.password)

    assert Path(started.value.path()).read_bytes() == member.download(copy)
    expect_title(page, "harbour.png" if from_its_page else "Library")
    assert page.url.endswith("/?q=acme" if from_its_page else "/library/")
    assert "refresh" not in page.reload().headers


def test_a_page_says_what_is_gone(visit, member, new_picture):
    asset = member.mark(new_picture())["asset"]
    page = visit(member, f"/library/{asset}/", failing=["404", "410"])
    second = visit(member, f"/library/{asset}/", failing=["404"])

    member.api.delete(f"assets/{asset}/original/").raise_for_status()
    press(page, "Download it")
    expect_text(page, "The original of this asset is not kept.")

    member.api.delete(f"assets/{asset}/").raise_for_status()
    press(second, "Download")
    expect_text(second, "There is no such copy. It may have expired or been deleted")
    expect(second.get_by_role("navigation", name="Main")).to_be_visible()


@pytest.mark.parametrize("link", [*LINKS, "audit/export/", "copies/archive/"])
def test_every_link_fails_with_a_page(member, link):
    signed_out = Client(SERVER_NAME="localhost").get(f"/api/v1/{link}", headers=AS_BROWSER)
    signed_in = client_for(member).get(f"/api/v1/{link}", headers=AS_BROWSER)

    assert signed_out["Location"] == "/accounts/login/?next=/library/"
    assert signed_in.status_code == client_for(member).get(f"/api/v1/{link}").status_code >= 400
    assert "css/base.css" in signed_in.text


def test_signing_in_never_leads_to_another_site():
    headers = AS_BROWSER | {"Referer": "http://localhost.invalid/mail/"}

    response = Client(SERVER_NAME="localhost").get(f"/api/v1/{LINKS[0]}", headers=headers)

    assert response["Location"] == "/accounts/login/?next=/library/"


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Accept": "*/*"},
        {"Accept": "application/json, text/html"},
        {"Accept": "image/avif,image/webp,*/*;q=0.8"},
        {"Accept": "text/html, image/gif, image/jpeg, */*; q=.2", "User-Agent": "Java/17.0.9"},
    ],
)
def test_programs_get_json(member, headers):
    link, client = f"/api/v1/{LINKS[0]}", Client(SERVER_NAME="localhost")

    signed_out = client.get(link, headers=headers)
    missing = client.get(link, headers=AS_BROWSER | {"Authorization": f"Bearer {member.token}"})

    assert (signed_out.status_code, signed_out["WWW-Authenticate"]) == (401, "Bearer")
    assert signed_out.json()["code"] == "not_authenticated"
    assert missing.json() == {"code": "not_found", "detail": "There is no such copy."}
