"""Searching the library: who is found, however the name is typed."""

import unicodedata
from importlib import import_module

import pytest
from django.db import connection
from hypothesis import given, settings
from hypothesis import strategies as st

from registry.infra import database
from registry.models import Asset, Copy
from registry.models.folding import folded
from registry.services.library import assets, searching

JOSE = "José O’Brien-Løw"


@pytest.fixture(scope="module")
def owner(new_person, new_picture):
    person = new_person()
    person.mark(new_picture(), name="hill.png", recipient=["Anna Smith", "Bob Jones"])
    names = ["Anna Jones", "Jones, Anna", JOSE]
    asset = person.mark(new_picture(), name="Côte_d'Azur.png", recipient=names)["asset"]
    # A second copy for one recipient must not count as a second recipient.
    person.api.post(f"assets/{asset}/copies/", json={"recipient": [JOSE]}).raise_for_status()
    return person


SEARCHES = {
    "Anna Jones": {"Côte_d'Azur.png": ["Anna Jones", "Jones, Anna"]},
    '"Anna Jones"': {"Côte_d'Azur.png": ["Anna Jones"]},
    "„jones anna“ azur": {"Côte_d'Azur.png": ["Jones, Anna"]},
    "'Anna Smith'": {"hill.png": ["Anna Smith"]},
    '"bob jones': {"hill.png": ["Bob Jones"]},
    "jones": {"Côte_d'Azur.png": ["Anna Jones", "Jones, Anna"], "hill.png": ["Bob Jones"]},
    "hill anna": {"hill.png": ["Anna Smith"]},
    "hill - anna": {"hill.png": ["Anna Smith"]},
    "Jose": {"Côte_d'Azur.png": [JOSE]},
    "O'Brien–Low": {"Côte_d'Azur.png": [JOSE]},
    '"cote d’azur"': {"Côte_d'Azur.png": []},
    " ": {"Côte_d'Azur.png": [], "hill.png": []},
    "smith bob": {},
    "hill jose": {},
    '"': {},
}


@pytest.mark.parametrize("q", SEARCHES)
def test_a_search_finds_one_recipient_and_says_who(owner, monkeypatch, q):
    found = owner.get("assets/", q=q)["results"]

    assert {one["name"]: one["matched_recipients"] for one in found} == {
        name: {"names": names, "more": 0} for name, names in SEARCHES[q].items()
    }
    monkeypatch.setattr(database, "FEW", 0)
    assert [asset.name for asset in assets.search(owner.user, q)] == list(SEARCHES[q])


def test_recipients_beyond_those_named_are_counted(owner):
    asset = owner.user.assets.get(name__endswith="Azur.png")

    for most, names in ((1, ["Anna Jones"]), (2, ["Anna Jones", "Jones, Anna"])):
        matched = searching.who_matched([asset], f"{asset.id} jo", most)
        assert matched == {asset.id: {"names": names, "more": 3 - most}}


@pytest.mark.parametrize(
    ("q", "names"),
    [
        ("jones anna", ["Anna Jones", "Jones, Anna"]),
        ("“Anna Jones”", ["Anna Jones"]),
        ("jose o'brien", [JOSE, JOSE]),
        ("hill", []),
        ("'", []),
    ],
)
def test_copies_are_searched_the_same_way(owner, q, names):
    found = owner.get("copies/", recipient=q)["results"]

    assert sorted(copy["recipient"] for copy in found) == names


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        ("Łódź Straße Ærø", "lodz strasse aero"),
        ("Iş\u0131k İnönü", "ISIK inonu"),
        ("Nguyễn Đức", "nguyen duc"),
        ("O\u00b4Neil Hawai\u02bbi", "O'Neil Hawaii"),
        ("Οδυσσέας", "ΟΔΥΣΣΕΑΣ"),
        ("Фёдор Ива\u0301н", "федор иван"),
        ("مُحَمَّـد أحمد", "محمد احمد"),
        ("علی", "علي"),
        ("שָׁלוֹם", "שלום"),
        ("ｶﾞｲﾄﾞ\u3000葛\U000e0100城", "ガイド 葛城"),
        ("Jean\u2011Luc\u00a0Pi\u00adcard", "jean luc picard"),
    ],
)
def test_a_name_is_found_as_it_is_typed(stored, typed):
    assert folded(stored) == folded(typed)


@pytest.mark.parametrize(
    ("stored", "other"),
    [
        ("कमल", "कमाल"),
        ("कुल", "कल"),
        ("ข้าว", "ขาว"),
        ("がき", "か"),
        ("パン", "ハン"),
        ("한국", "하"),
        ("Йорк", "Иорк"),
        ("Київ", "Киів"),
    ],
)
def test_a_mark_that_makes_another_letter_is_kept(stored, other):
    assert folded(other) not in folded(stored)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text(st.characters(max_codepoint=0xD7A3, categories=["L", "M", "Pd", "Zs"])))
def test_folding_does_not_depend_on_how_a_name_is_composed(name):
    assert folded(unicodedata.normalize("NFD", name)) == folded(name)


def test_names_stored_by_the_first_release_are_refolded(owner, monkeypatch):
    migration = import_module("registry.migrations.0003_search")
    monkeypatch.setattr(migration, "ROWS_PER_CHUNK", 2)
    for model, field in ((Asset, "name"), (Copy, "recipient")):
        rows = model.objects.filter(owner=owner.user)
        for id, name in rows.values_list("id", field):
            rows.filter(id=id).update(**{f"{field}_folded": name.casefold()})
    assert not assets.search(owner.user, "cote")

    migration.refold(None, connection.schema_editor())

    assert [asset.name for asset in assets.search(owner.user, "cote jose")] == ["Côte_d'Azur.png"]
    copies = Copy.objects.filter(owner=owner.user)
    assert all(copy.recipient_folded == folded(copy.recipient) for copy in copies)
