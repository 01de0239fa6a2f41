"""Whatever goes wrong, the page says what happened and what to do."""

import pytest
from django.core.cache import cache as rate_limits
from django.test import Client

from registry.services.accounts import keys
from registry.services.library import assets
from registry.services.marks import modes
from tests.browser.support import client_for


def expect_page(response, status, words):
    assert (response.status_code, words in response.text) == (status, True), response.text
    assert "css/base.css" in response.text


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/nowhere/", 404, "There is no such page."),
        ("/admin/", 403, "Only an admin may do that."),
        ("/public/", 403, "There is no public page here"),
    ],
)
def test_a_page_that_cannot_be_shown(member, path, status, words):
    expect_page(client_for(member).get(path), status, words)


def test_a_stale_form():
    client = Client(SERVER_NAME="localhost", enforce_csrf_checks=True)

    expect_page(client.post("/accounts/login/"), 403, "That form has expired")


def test_an_address_that_the_registry_does_not_answer():
    expect_page(Client(SERVER_NAME="unknown.invalid").get("/"), 400, "NULLGUARD_SITE_URL")


def test_a_fault_in_the_server(member, monkeypatch):
    client = client_for(member)
    client.raise_request_exception = False
    monkeypatch.setattr(assets, "search", None)

    expect_page(client.get("/library/"), 500, "Something went wrong here")


def test_too_many_attempts(member):
    client = client_for(member)

    responses = [client.post("/accounts/password/change/") for _ in range(6)]
    rate_limits.clear()

    expect_page(responses[-1], 429, "Too many attempts")


def test_marking_with_no_active_key(member, admin):
    keys.retire(admin.user, member.key)

    expect_page(client_for(member).get("/"), 200, "You have no active key")


def test_deleting_needs_the_box_ticked(member, new_picture):
    asset = member.mark(new_picture())["asset"]

    response = client_for(member).post(f"/library/{asset}/delete/")

    expect_page(response, 200, "Tick the box to go on.")
    assert member.user.assets.get().deleted_at is None


@pytest.mark.parametrize(
    ("runs_on", "words"), [("gpu", "on a GPU"), ("cpu", "There is no GPU"), (None, "No worker can")]
)
def test_the_diffusion_mode_is_offered_only_where_it_runs(member, monkeypatch, runs_on, words):
    monkeypatch.setattr(modes, "diffusion_runs_on", lambda: runs_on)

    response = client_for(member).get("/")

    expect_page(response, 200, words)
    assert ('value="diffusion"' in response.text) == bool(runs_on)
