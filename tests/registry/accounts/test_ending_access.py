"""What an admin takes away stays away, and somebody is always left to run the registry."""

import pytest
from django.db import transaction
from django.utils import timezone

from registry.errors import Conflict, Forbidden
from registry.models import ApiToken, Role, Scope, User
from registry.services.accounts import invitations, tokens, users
from tests.registry.accounts.signing_in import (
    add_second_factor,
    change_password,
    code_of,
    device,
    reset_link,
    send_code,
    sign_in,
    signed_in_as,
    use_link,
)


def change(admin, person, **fields):
    admin.api.patch(f"users/{person.id}/", json=fields).raise_for_status()


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def works(person, secret):
    return person.api.get("users/me/", headers=bearer(secret)).status_code == 200


def token_made_with(person, secret, scopes=("manage",)):
    request = {"name": "made", "scopes": scopes}
    sent = person.api.post("tokens/", json=request, headers=bearer(secret))
    return sent.raise_for_status().json()


def test_enabling_a_user_again_revives_nothing(admin, member):
    name = member.user.username
    session, link = sign_in(name), reset_link(admin, member)
    secret = add_second_factor(member.user)
    halfway = sign_in(name)
    assert signed_in_as(session) == name

    admin.api.delete(f"users/{member.id}/").raise_for_status()
    refused = admin.api.post("invitations/", json={"user": member.id})
    change(admin, member, is_active=True)

    assert signed_in_as(session) is None
    assert signed_in_as(send_code(halfway, code_of(secret))) is None
    assert not works(member, member.token)
    assert device().get(link).status_code == 410
    assert (refused.status_code, refused.json()["code"]) == (409, "user_disabled")
    assert signed_in_as(send_code(sign_in(name), code_of(secret))) == name


@pytest.mark.parametrize(
    ("event", "status"),
    [
        (lambda admin, member: change(admin, member, role="admin"), 410),
        (lambda admin, member: change_password(sign_in(member.user.username)), 410),
        (lambda admin, member: change(admin, member, role="member", is_active=True), 200),
    ],
    ids=["promotion", "new password", "no change"],
)
def test_a_reset_link_ends_when_its_account_changes(admin, member, event, status):
    link = reset_link(admin, member)

    event(admin, member)

    assert device().get(link).status_code == status
    assert works(member, member.token)


def test_a_reset_ends_every_other_way_in(admin, new_person):
    robbed = new_person(Role.ADMIN)
    session, (_, back_door) = (
        sign_in(robbed.user.username),
        invitations.invite(robbed.user, "admin"),
    )
    link = reset_link(admin, robbed)
    assert works(robbed, robbed.token)

    owner = use_link(link)

    assert (signed_in_as(owner), signed_in_as(session)) == (robbed.user.username, None)
    assert not works(robbed, robbed.token)
    assert device().get(back_door).status_code == 410


def test_a_token_is_revoked_with_the_one_that_made_it(admin, member):
    parent, sibling = token_made_with(member, member.token), token_made_with(member, member.token)
    child = token_made_with(member, parent["token"])
    grandchild = token_made_with(member, child["token"])

    member.api.delete(f"tokens/{parent['id']}/").raise_for_status()

    family = (parent, child, grandchild)
    assert [works(member, one["token"]) for one in (*family, sibling)] == [False] * 3 + [True]
    revoked = admin.get("audit/", q=member.id, action="token.revoked")["results"]
    assert {event["target"] for event in revoked} == {one["id"] for one in family}


def test_a_line_of_tokens_of_any_length_can_be_revoked(member):
    line = [ApiToken.objects.get(user=member.user)]
    for number in range(1500):
        fields = {"digest": f"{member.id} {number}", "scopes": [], "expires_at": timezone.now()}
        line.append(ApiToken(user=member.user, parent=line[-1], **fields))
    ApiToken.objects.bulk_create(line[1:])

    with transaction.atomic():
        tokens.revoke(member.user, line[0].id)
        assert not member.user.tokens.exists()
        transaction.set_rollback(True)
    member.user.tokens.all().delete()


def test_a_request_already_under_way_makes_no_token_once_access_has_ended(admin, member):
    revoked = member.user.tokens.get()
    tokens.revoke(admin.user, revoked.id)
    with pytest.raises(Forbidden):
        tokens.create(member.user, "late", ["read"], parent=revoked)

    change(admin, member, is_active=False)
    with pytest.raises(Forbidden):
        tokens.create(member.user, "late", ["read"])


def test_only_an_admin_with_the_admin_scope_sees_and_revokes_anothers_tokens(
    admin, member, investigator
):
    narrow = token_made_with(admin, admin.token)["token"]

    (token,) = admin.get("tokens/", user=member.id)["results"]

    assert (token["user"], token["prefix"]) == (member.id, member.token[:10])
    assert {one["user"] for one in admin.get("tokens/")["results"]} == {admin.id}
    for secret, statuses in ((narrow, (403, 403)), (investigator.token, (403, 404))):
        listing = admin.api.get("tokens/", params={"user": member.id}, headers=bearer(secret))
        revoking = admin.api.delete(f"tokens/{token['id']}/", headers=bearer(secret))
        assert (listing.status_code, revoking.status_code) == statuses
    assert works(member, member.token)
    admin.api.delete(f"tokens/{token['id']}/").raise_for_status()
    assert not works(member, member.token)


def test_a_form_that_does_not_say_what_it_showed_restores_nothing(admin, member):
    change(admin, member, is_active=False)
    (page := device()).force_login(admin.user)

    for role in ("member", "admin"):
        page.post(f"/admin/users/{member.id}/", {"role": role, "is_active": "on"})

    member.user.refresh_from_db()
    assert (member.user.role, member.user.is_active) == ("member", False)


@pytest.fixture
def no_admins(admin):
    """Nobody else sees the changes that the test makes."""
    with transaction.atomic():
        User.objects.filter(role=Role.ADMIN).update(is_active=False)
        yield
        transaction.set_rollback(True)


@pytest.mark.parametrize("step_down", [{"role": Role.MEMBER}, {"is_active": False}])
def test_an_admin_without_a_password_cannot_take_over_from_one_who_signs_in(no_admins, step_down):
    person, script = users.ensure_admin("person"), users.ensure_admin("script")
    users.change_password(person, "a long enough phrase")
    tokens.create(script, "full", Scope.values)

    with pytest.raises(Conflict, match="only admin who can sign in"):
        users.change(person, person, **step_down)

    users.change_password(script, "a long enough phrase")
    users.change(person, person, **step_down)
    assert list(users.admins_who_can_sign_in()) == [script]


def test_a_registry_that_is_run_by_tokens_alone_can_be_managed(no_admins):
    first, second, idle = map(users.ensure_admin, ("first", "second", "idle"))
    tokens.create(first, "full", Scope.values)
    tokens.create(second, "scraper", [Scope.METRICS])

    assert not users.change(first, users.create(first, "desk"), is_active=False).is_active
    assert not users.change(first, idle, role=Role.MEMBER).is_admin
    with pytest.raises(Conflict, match="only admin with a way in"):
        users.change(first, first, is_active=False)
    tokens.create(second, "full", Scope.values)
    assert not users.change(first, first, is_active=False).is_active
