"""Usernames in any script, two-factor codes, and lock-outs."""

import time
from unittest.mock import Mock

import pytest
from allauth.mfa.totp.internal import auth
from django.db import IntegrityError, transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from registry.models import User
from registry.models.people import caseless
from registry.services.accounts import users
from tests.registry.accounts.signing_in import (
    NEW_PASSWORD,
    add_second_factor,
    code_of,
    device,
    reset_link,
    send_code,
    sign_in,
    signed_in_as,
    turn_two_factor_on,
    use_link,
)


@pytest.mark.parametrize(
    ("name", "other_case"),
    [
        ("Élodie", "e\N{COMBINING ACUTE ACCENT}lodie"),
        ("Дарья", "ДАРЬЯ"),
        ("Straße", "STRASSE"),
        ("ΟΔΥΣΣΕΥΣ", "οδυσσευς"),
        ("İpek.IŞIK", "ipek.\N{LATIN SMALL LETTER DOTLESS I}şik"),
    ],
)
def test_a_username_is_the_same_in_any_case(admin, new_person, name, other_case):
    person = new_person(username=name)

    second = admin.api.post("users/", json={"username": other_case})

    assert (second.status_code, second.json()["code"]) == (409, "username_taken")
    with pytest.raises(IntegrityError), transaction.atomic():
        User.objects.create(username=other_case)
    assert signed_in_as(sign_in(other_case)) == name
    assert users.named(other_case) == person.user
    assert [one["id"] for one in admin.get("users/", q=other_case[:-1])["results"]] == [person.id]
    assert (
        admin.get("audit/", q=other_case, action="user.created")["results"][0]["target"]
        == person.id
    )
    (page := device()).force_login(admin.user)
    assert str(person.key.id) in page.get("/admin/keys/", {"q": other_case}).text
    assert person.token[:10] in page.get("/admin/tokens/", {"q": other_case}).text


def test_an_accent_makes_another_username(admin):
    made = [admin.api.post("users/", json={"username": name}) for name in ("René", "Rene")]

    assert [response.status_code for response in made] == [201, 201]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text(st.characters(categories=["Lu", "Ll", "Lt", "Nd"]), max_size=8))
def test_no_change_of_case_changes_how_a_username_compares(typed):
    name = User.normalize_username(typed)

    assert {caseless(one) for one in (name.upper(), name.lower(), caseless(name))} == {
        caseless(name)
    }


@pytest.fixture
def still_clock(monkeypatch):
    """No code's half minute ends during the test."""
    clock = Mock(time=Mock(return_value=time.time()))
    monkeypatch.setattr(auth, "time", clock)
    monkeypatch.setattr("tests.registry.accounts.signing_in.time", clock)


def test_a_code_that_has_just_ended_works_but_only_once(member, still_clock):
    name, secret = member.user.username, add_second_factor(member.user)

    outcomes = [
        signed_in_as(send_code(sign_in(name), code_of(secret, seconds_ago)))
        for seconds_ago in (60, 30, 30)
    ]

    assert outcomes == [None, name, None]


def test_the_code_that_turned_two_factor_on_signs_nobody_in(member, still_clock):
    name = member.user.username

    secret = turn_two_factor_on(sign_in(name))

    assert signed_in_as(send_code(sign_in(name), code_of(secret))) is None
    assert signed_in_as(send_code(sign_in(name), code_of(secret, -30))) == name


def test_a_reset_lifts_the_lock_outs_for_passwords_and_for_codes(admin, new_person):
    person, name = new_person(username="Größe"), "Größe"
    secret, laptop = add_second_factor(person.user), device()
    halfway = sign_in(name, client=laptop)
    for spelling in ("Größe", "GRÖSSE", "größe", "grösse", "GRÖẞE"):
        send_code(halfway, "wrong")
        sign_in(spelling, "wrong")
    assert signed_in_as(send_code(halfway, code_of(secret))) is None
    assert "account_login" not in sign_in(name).session

    use_link(reset_link(admin, person), laptop)

    secret = add_second_factor(person.user)
    assert signed_in_as(send_code(sign_in(name, NEW_PASSWORD), code_of(secret))) == name
