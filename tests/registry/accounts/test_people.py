"""Invitations, roles, keys, tokens, and what an admin can see of the whole."""

import csv
import io

import pytest
from django.db import transaction
from django.utils import timezone

from registry.errors import Conflict, Declined, Gone
from registry.models import ApiToken, Invitation, Role, User
from registry.services.accounts import invitations, users
from tests.registry.support import PASSWORD, Person, api_client, nullguard


def token_in(url):
    return url.strip().strip("/").rpartition("/")[2]


@pytest.fixture
def with_scopes(server):
    def narrowed(person, *scopes, **fields):
        request = {"name": "narrow", "scopes": scopes, **fields}
        token = person.api.post("tokens/", json=request).raise_for_status().json()["token"]
        return Person(person.user, person.key, token, api_client(server.url, token))

    return narrowed


def test_an_invitation_makes_one_user_with_its_role_and_a_key(admin):
    token = token_in(admin.api.post("invitations/", json={"role": "investigator"}).json()["url"])
    with pytest.raises(Declined, match="too short"):
        invitations.accept(token, "invited", "short")
    with pytest.raises(Conflict, match="taken"):
        invitations.accept(token, admin.user.username.upper(), PASSWORD)

    user = invitations.accept(token, "invited", PASSWORD)

    assert (user.role, user.keys.count(), user.check_password(PASSWORD)) == (
        "investigator",
        1,
        True,
    )
    with pytest.raises(Gone):
        invitations.accept(token, "invited-again", PASSWORD)


def test_an_invitation_ends_with_time_or_with_its_senders_role(admin, new_person):
    former = new_person(Role.ADMIN)
    (old, expired), (_, orphaned) = invitations.invite(admin.user), invitations.invite(former.user)

    Invitation.objects.filter(id=old.id).update(expires_at=timezone.now())
    admin.api.patch(f"users/{former.id}/", json={"role": "member"}).raise_for_status()

    for link in (expired, orphaned):
        with pytest.raises(Gone):
            invitations.by_token(token_in(link))
    assert former.api.get("users/").status_code == 403


def test_the_first_admins_link_is_offered_only_while_no_admin_can_sign_in(admin):
    assert invitations.invite_first_admin() is None


def test_the_server_can_reset_a_sign_in(member):
    link = nullguard("sign-in-link", member.user.username).stdout

    user = invitations.accept(token_in(link), "ignored", "another long password")

    assert user == member.user and user.check_password("another long password")


def test_the_last_admin_cannot_step_down(admin):
    with transaction.atomic():
        User.objects.filter(role=Role.ADMIN).exclude(id=admin.id).update(is_active=False)
        with pytest.raises(Conflict, match="only admin"):
            users.change(admin.user, admin.user, role=Role.MEMBER)
        transaction.set_rollback(True)


def test_admin_token_never_promotes_a_member(member):
    run = nullguard("admin-token", member.user.username)

    assert (run.returncode, run.stdout) == (1, "")


def test_a_disabled_user_is_locked_out_and_still_attributed(member, admin, new_picture):
    (copy,) = member.mark(new_picture())["copies"]

    admin.api.patch(f"users/{member.id}/", json={"is_active": False}).raise_for_status()

    assert member.api.get("users/me/").status_code == 401
    assert admin.lookup(admin.download(copy))["matches"][0]["user"] == member.id


def test_after_rotation_new_copies_use_the_new_key(member, admin, new_picture):
    new = admin.api.post(f"keys/{member.key.id}/rotate/").json()

    assert [key["status"] for key in member.get("keys/")["results"]] == ["active", "retired"]
    assert member.mark(new_picture())["copies"][0]["key"] == new["id"]
    assert admin.api.post(f"keys/{member.key.id}/rotate/").status_code == 409


def test_rotation_moves_the_default_only_with_the_default_key(member, admin, new_picture):
    def defaults():
        return [key["id"] for key in member.get("keys/")["results"] if key["is_default"]]

    default = admin.api.post("keys/", json={"user": member.id, "label": "Main"}).json()

    side = admin.api.post(f"keys/{member.key.id}/rotate/").json()

    assert (default["is_default"], side["is_default"], defaults()) == (True, False, [default["id"]])
    assert member.mark(new_picture())["copies"][0]["key"] == default["id"]
    successor = admin.api.post(f"keys/{default['id']}/rotate/").json()
    assert defaults() == [successor["id"]]
    assert not admin.api.post(f"keys/{successor['id']}/retire/").json()["is_default"]
    assert defaults() == [side["id"]]


def test_a_token_does_only_what_its_scopes_say(member, admin, with_scopes, new_picture):
    marker, asker, reader = (with_scopes(member, scope) for scope in ("mark", "lookup", "read"))
    (copy,) = marker.mark(new_picture())["copies"]
    lookup = asker.job("lookups/", marker.download(copy))

    for response in (
        marker.send("lookups/", b""),
        marker.api.get(lookup["url"]),
        marker.api.get(f"assets/{copy['asset']}/original/"),
        asker.send("marks/", b""),
        asker.api.get(copy["download_url"]),
        reader.api.delete(f"assets/{copy['asset']}/"),
        reader.api.post("tokens/", json={"name": "wider", "scopes": ["read"]}),
        with_scopes(admin, "read", "manage").api.post("keys/", json={"user": admin.id}),
    ):
        assert (response.status_code, response.json()["code"]) == (403, "scope_needed")
    assert reader.get(lookup["url"])["result"] == lookup["result"]


def test_a_token_cannot_make_a_wider_or_longer_one(member, with_scopes):
    parent = with_scopes(member, "manage", days=1)

    def ask(person, scope):
        return person.api.post("tokens/", json={"name": "child", "scopes": [scope], "days": 99})

    assert ask(parent, "mark").status_code == ask(member, "admin").status_code == 403
    ask(parent, "manage").raise_for_status()
    child, made_from = parent.get("tokens/")["results"][:2]
    assert child["expires_at"] == made_from["expires_at"]


def test_an_expired_or_revoked_token_is_turned_away(member, with_scopes):
    expired, revoked = with_scopes(member, "read"), with_scopes(member, "read")
    second, first = member.get("tokens/")["results"][:2]

    ApiToken.objects.filter(id=first["id"]).update(expires_at=timezone.now())
    member.api.delete(f"tokens/{second['id']}/").raise_for_status()

    for person in (expired, revoked):
        response = person.api.get("assets/")
        assert (response.status_code, response.json()["code"]) == (401, "bad_token")


def test_an_admin_sees_the_queue_usage_and_audit_log(member, admin, new_picture):
    before = admin.get("site/usage/")

    member.mark(new_picture(), recipient=["Acme", "Globex"])

    after = admin.get("site/usage/")
    assert (after["assets"] - before["assets"], after["copies"] - before["copies"]) == (1, 2)
    assert sum(d["marks"] for d in after["days"]) == sum(d["marks"] for d in before["days"]) + 1
    assert sum("marks" in one["queues"] for one in admin.get("site/queue/")["workers"]) == 1
    search = {"q": member.user.username, "action": "copy.marked"}
    exported = admin.api.get("audit/export/", params=search).content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(exported)))
    assert [row["id"] for row in rows] == [
        e["id"] for e in admin.get("audit/", **search)["results"]
    ]
    assert [row["username"] for row in rows] == [member.user.username] * 2
    assert admin.get("audit/", since=timezone.now().isoformat())["results"] == []
