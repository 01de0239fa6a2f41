"""An admin runs the registry, and everyone looks after their own account."""

import base64
import csv
import io
import time

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.utils import timezone
from playwright.sync_api import expect

from registry.models import User
from tests.browser.support import (
    download,
    expect_text,
    expect_title,
    fact,
    fill,
    press,
    sign_in,
)
from tests.registry.support import PASSWORD, api_client

NEW_PASSWORD = "a different long phrase"


def open_tab(page, name):
    press(page.get_by_role("main").get_by_role("navigation"), name)


def test_the_admins_story(visit, admin):
    page = visit(admin, "/admin/")
    expect(fact(page, "Worker")).to_contain_text("On cpu, seen")
    expect(fact(page, "Users")).to_have_text(str(User.objects.filter(is_active=True).count()))

    open_tab(page, "Invitations")
    fill(page, Who_it_is_for="Night desk")
    press(page, "Make an invitation link")
    expect_title(page, "Pass this link on to Night desk")
    press(page, "Copy")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    link = page.evaluate("navigator.clipboard.readText()")

    guest = visit(None, link, failing=["410"])
    fill(guest, Username="night-desk", Password="password123", Repeat_the_password="password123")
    press(guest, "Save and sign in")
    expect(guest.get_by_role("alert")).to_contain_text("too common")
    fill(guest, Password=PASSWORD, Repeat_the_password=PASSWORD)
    press(guest, "Save and sign in")
    expect_text(guest, "Drop pictures or a folder here")
    guest.goto(link)
    expect_title(guest, "This link no longer works")

    page.goto("/admin/users/")
    fill(page, Username="night")
    press(page, "Search")
    press(page, "night-desk")
    page.get_by_role("radio", name="Investigator").check()
    press(page, "Save changes")
    expect_text(page, "The changes to night-desk are saved.")
    user = User.objects.get(username="night-desk")
    assert (user.role, user.is_active) == ("investigator", True)

    fill(page, Label_for_a_new_key="Agency")
    press(page, "Issue a key")
    expect_text(page, "night-desk has a new key.")
    first, agency = user.keys.order_by("created_at")
    for change, key in (("Rotate", agency), ("Revoke", agency), ("Retire", first)):
        press(page, f"{change} key {key.id.hex[:8]}")
        press(page, f"{change} the key")
    expect(page.get_by_role("table").first.locator(".badge")).to_have_text(
        ["Active", "Revoked", "Retired"]
    )

    press(page, "Their audit trail")
    page.get_by_label("Action").select_option("User changed")
    today = timezone.localdate().isoformat()
    fill(page, From=today, To=today)
    press(page, "Search")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tbody tr")).to_contain_text("role: investigator")
    exported = download(page, "Export this search as CSV").decode("utf-8-sig")
    (event,) = csv.DictReader(io.StringIO(exported))
    assert (event["username"], event["target"]) == (admin.user.username, str(user.id))

    open_tab(page, "Overview")
    for switch, status in (("on", 200), ("off", 403)):
        press(page, f"Switch {switch}")
        expect_text(page, f"The public page is {switch}.")
        assert page.request.get("/public/").status == status


def test_an_admin_lets_a_locked_out_user_back_in_and_disables_them(visit, admin, member):
    page = visit(admin, f"/admin/users/{member.id}/")
    press(page, "Make a reset link")
    theirs = visit(None, page.locator("#secret").inner_text())
    fill(theirs, Password=NEW_PASSWORD, Repeat_the_password=NEW_PASSWORD)
    press(theirs, "Save and sign in")
    expect_title(theirs, "Mark pictures")

    page.goto(f"/admin/users/{member.id}/")
    page.get_by_label("May sign in").uncheck()
    press(page, "Save changes")
    expect_text(page, "This account is disabled.")
    theirs.reload()
    sign_in(theirs, member.user.username, NEW_PASSWORD)
    expect_title(theirs, "This account is disabled")


def test_a_form_left_open_undoes_nobody_elses_change(visit, admin, new_person):
    person = new_person("admin")
    unchanged, demoting = (visit(admin, f"/admin/users/{person.id}/") for _ in range(2))
    admin.api.patch(f"users/{person.id}/", json={"role": "member", "is_active": False})

    press(unchanged, "Save changes")
    demoting.get_by_role("radio", name="Investigator").check()
    press(demoting, "Save changes")

    expect_text(demoting, "Nothing was saved")
    for page in (unchanged, demoting):
        expect_text(page, "This account is disabled.")
        expect(page.get_by_role("radio", name="Member")).to_be_checked()
    demoting.get_by_label("May sign in").check()
    press(demoting, "Save changes")
    expect_text(demoting, "are saved")
    person.user.refresh_from_db()
    assert (person.user.role, person.user.is_active) == ("member", True)


def test_an_admin_revokes_a_members_token_and_finds_that_in_the_log(visit, admin, member):
    name, token = member.user.username, member.user.tokens.get()
    page = visit(admin, "/admin/tokens/")
    page.get_by_label("Username, or start of a token").fill(token.prefix)
    press(page, "Search")
    press(page, name)

    press(page, "Revoke tests")
    expect_title(page, f"Revoke {name}’s token “tests”?")
    press(page, "Revoke the token")

    expect_text(page, "This user has no tokens.")
    assert member.api.get("users/me/").status_code == 401
    press(page, "Their audit trail")
    newest = page.locator("tbody tr").first
    expect(newest).to_contain_text(f"user: {name}")
    fill(page, Username_or_id=newest.locator("code").inner_text())
    press(page, "Search")
    expect(page.locator("tbody th")).to_have_text(["Token revoked", "Token created"])


def test_the_default_key_is_shown_and_offered_after_an_older_one_is_rotated(visit, admin, member):
    default = admin.api.post("keys/", json={"user": member.id, "label": "Main"}).json()
    page = visit(admin, f"/admin/users/{member.id}/")

    press(page, f"Rotate key {member.key.id.hex[:8]}")
    expect_text(page, "Their default key stays as it is.")
    press(page, "Rotate the key")

    for shown in (page, visit(member, "/accounts/")):
        expect(shown.get_by_role("row").filter(has_text="Default")).to_contain_text("Main")
    expect(visit(member, "/").locator("select[name=key]")).to_have_value(default["id"])


def test_everyone_manages_their_password_second_factor_and_tokens(visit, member, server):
    page = visit(member, "/accounts/tokens/")
    fill(page, Name="Nightly export")
    page.get_by_role("checkbox", name="Read").check()
    page.get_by_label("Expires after").select_option("7 days")
    press(page, "Make the token")
    secret = page.locator("#secret").inner_text()
    page.wait_for_load_state()
    page.reload()
    expect(page.get_by_role("row", name="Nightly export")).to_have_count(1)
    assert secret not in page.content()
    token = member.user.tokens.get(name="Nightly export")
    assert (token.scopes, (token.expires_at - timezone.now()).days) == (["read"], 6)
    with api_client(server.url, secret) as script:
        assert script.get("assets/").status_code == 200
        press(page, "Revoke Nightly export")
        press(page, "Revoke the token")
        expect_text(page, "The token is revoked.")
        assert script.get("assets/").status_code == 401

    open_tab(page, "Two-factor")
    press(page, "Set it up")
    fill(page, Password=PASSWORD)
    press(page, "Confirm")
    app = TOTP(base64.b32decode(page.locator("#secret").inner_text()), 6, SHA1(), 30)
    fill(page, Code=app.generate(int(time.time())).decode())
    press(page, "Turn on")
    expect_text(page, "Your recovery codes")
    codes = download(page, "Download").decode().split()
    expect(page.locator(".codes li")).to_have_text(codes)

    open_tab(page, "Password")
    fill(page, Current_password=PASSWORD, New_password=NEW_PASSWORD)
    fill(page, Repeat_the_new_password=NEW_PASSWORD)
    press(page, "Change the password")
    expect_text(page, "Your password is changed.")
    press(page, "Sign out")
    expect_title(page, "Sign in")
    sign_in(page, member.user.username, NEW_PASSWORD)
    fill(page, Code=codes[0])
    press(page, "Sign in")
    expect_title(page, "Mark pictures")

    page.goto("/accounts/2fa/")
    expect_text(page, f"You have {len(codes) - 1} left.")
    press(page, "Make new ones")
    expect_title(page, "Confirm that it is you")
    fill(page, Password=NEW_PASSWORD)
    press(page, "Confirm")
    press(page, "Make new codes")
    expect(page.locator(".codes li")).to_have_count(len(codes))
    expect(page.locator(".codes")).not_to_contain_text(codes[1])
    open_tab(page, "Two-factor")
    press(page, "Turn off")
    expect_title(page, "Turn off two-factor sign-in?")
    press(page, "Turn off")
    expect_text(page, "Two-factor sign-in is off.")
