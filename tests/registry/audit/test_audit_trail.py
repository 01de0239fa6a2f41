"""What the audit log records of accounts, and what its search finds."""

import csv
import io
import json
import re
from itertools import chain
from uuid import uuid4

import pytest
from allauth.mfa.models import Authenticator
from django.db import connection
from django.utils import timezone

from registry.models import Action, AuditEvent
from registry.services.audit import audit, audit_search
from tests.registry.accounts.signing_in import (
    NEW_PASSWORD,
    change_password,
    device,
    reset_link,
    send_code,
    sign_in,
    turn_two_factor_on,
    use_link,
)


def found(admin, q, **filters):
    """Oldest first. The export must hold the same."""
    events = admin.get("audit/", q=q, **filters)["results"]
    exported = admin.api.get("audit/export/", params={"q": q, **filters}).content
    rows = csv.DictReader(io.StringIO(exported.decode("utf-8-sig")))
    assert [(row["id"], row["action"]) for row in rows] == [(e["id"], e["action"]) for e in events]
    return events[::-1]


def actions(events):
    return [event["action"] for event in events]


def test_passwords_second_factors_and_failed_sign_ins_are_recorded(admin, member):
    name, start = member.user.username, timezone.now().isoformat()

    sign_in(name, "not my password")
    change_password(owner := sign_in(name))
    turn_two_factor_on(owner, NEW_PASSWORD)
    owner.post("/accounts/2fa/recovery-codes/generate/")
    codes = Authenticator.objects.get(user=member.user, type="recovery_codes").wrap()
    send_code(send_code(sign_in(name, NEW_PASSWORD), "wrong"), codes.get_unused_codes()[0])
    owner.post("/accounts/2fa/totp/deactivate/")
    admin.api.delete(f"users/{member.id}/").raise_for_status()
    sign_in(name, NEW_PASSWORD)

    events = found(admin, name, since=start)
    assert [(e["action"], e["username"], e["details"].get("cause")) for e in events] == [
        ("user.sign_in_failed", None, "wrong password"),
        ("user.signed_in", name, None),
        ("user.password_changed", name, None),
        ("user.two_factor_on", name, None),
        ("user.recovery_codes_replaced", name, None),
        ("user.sign_in_failed", None, "wrong code"),
        ("user.recovery_code_used", name, None),
        ("user.signed_in", name, None),
        ("user.two_factor_off", name, None),
        ("user.changed", admin.user.username, None),
        ("token.revoked", admin.user.username, None),
        ("user.sign_in_failed", None, "disabled"),
    ]


def test_a_stranger_can_neither_flood_the_log_nor_write_in_it(admin, member):
    for attempt in range(7):
        sign_in(f"typed-name-{attempt}", "typed password")
    for _ in range(20):
        audit.record_failed_sign_in(member.user, "wrong password")
    audit.record_failed_sign_in(member.user, "wrong code")

    failures = AuditEvent.objects.filter(action=Action.SIGN_IN_FAILED)
    assert failures.filter(target="").count() == 5
    causes = [event.details["cause"] for event in failures.filter(target=member.id).order_by("id")]
    assert causes == ["wrong password"] * 5 + ["wrong code"]
    assert "typed" not in json.dumps(list(failures.values()), default=str)


def reset_today(admin, member):
    reset_link(admin, member)
    use_link(reset_link(admin, member))


def reset_as_version_0_1_recorded_it(admin, member):
    unused, used = uuid4(), uuid4()
    audit.record(admin.user, Action.INVITED, unused, role="member", user=member.id)
    audit.record(admin.user, Action.INVITATION_WITHDRAWN, unused)
    audit.record(admin.user, Action.INVITED, used, role="member", user=member.id)
    audit.record(member.user, Action.INVITATION_ACCEPTED, used)


@pytest.mark.parametrize("reset", [reset_today, reset_as_version_0_1_recorded_it])
def test_a_reset_reads_as_one_and_names_who_made_the_link(admin, member, reset):
    start = timezone.now().isoformat()

    reset(admin, member)

    by_admin, by_member = admin.user.username, member.user.username
    assert [(e["action"], e["username"]) for e in found(admin, member.id, since=start)[:4]] == [
        ("reset_link.created", by_admin),
        ("reset_link.withdrawn", by_admin),
        ("reset_link.created", by_admin),
        ("reset_link.used", by_member),
    ]
    assert len(found(admin, "", action="reset_link.used", since=start)) == 1
    for action in ("invitation.created", "invitation.accepted", "invitation.withdrawn"):
        assert found(admin, "", action=action, since=start) == []


def test_a_newcomer_still_reads_as_one(admin):
    invitation = admin.api.post("invitations/", json={}).json()

    typed = {"username": "newcomer", "password": NEW_PASSWORD, "again": NEW_PASSWORD}
    device().post(invitation["url"], typed)

    assert actions(found(admin, invitation["id"])) == ["invitation.created", "invitation.accepted"]


def test_a_users_trail_holds_their_keys_and_tokens_and_nobody_elses(admin, member, new_person):
    other = new_person()
    for person in (member, other):
        successor = admin.api.post(f"keys/{person.key.id}/rotate/").json()
        admin.api.post(f"keys/{successor['id']}/revoke/").raise_for_status()
        admin.api.delete(f"tokens/{person.user.tokens.get().id}/").raise_for_status()

    trail = found(admin, member.user.username)

    assert actions(trail) == [
        *("user.created", "token.created", "key.issued"),
        *("key.retired", "key.issued", "key.revoked", "token.revoked"),
    ]
    assert found(admin, member.id[:8]) == trail
    assert found(admin, member.id, action="key.revoked") == [trail[5]]


def test_every_id_that_a_page_shortens_finds_its_events(admin, member, new_picture):
    member.mark(new_picture())
    first, second = member.mark(new_picture(), recipient=["Acme", "Globex"])["copies"]
    lookup = member.job("lookups/", member.download(first))
    marked, downloaded, identified = "copy.marked", "copy.downloaded", "copy.identified"

    for id, expected in (
        (first["asset"], [marked, marked, downloaded, identified]),
        (first["id"], [marked, downloaded, identified]),
        (second["id"], [marked]),
        (first["key"], ["key.issued", marked, marked, marked]),
        (lookup["id"], [identified]),
    ):
        for q in (id, id[:8], f" {id[:13].upper()} "):
            assert actions(found(admin, q)) == expected
    assert actions(found(admin, first["asset"], action=downloaded)) == [downloaded]
    assert found(admin, first["id"][:4]) == found(admin, "%_'\\") == []


@pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL rightly scans a small table.")
@pytest.mark.parametrize("action", ["", "copy.downloaded", "reset_link.used"])
def test_a_search_reads_only_its_subjects_part_of_the_log(admin, member, action):
    now = timezone.now()
    spans = ({}, {"until": now}, {"since": now, "until": now})
    searches = (audit_search.search(admin.user, member.id[:8], action, **span) for span in spans)

    for part in chain.from_iterable(searches):
        plan = part.order_by("-created_at", "-id")[:49].explain()
        assert not re.search(r"\bSCAN\b|event_by_action|auditevent_created_at", plan), plan
