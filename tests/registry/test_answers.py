"""What a lookup tells each viewer."""

import json

import numpy as np
import pytest
from PIL import ImageDraw

from registry.models import Asset, AuditEvent
from registry.storage import files
from tests.registry.support import encode, finish, opened, result_of, stripped


def publicly(anonymous, data):
    return finish(anonymous, anonymous.post("public/lookups/", files={"image": data}))


def codes(answer):
    return [warning["code"] for warning in answer["warnings"]]


@pytest.fixture
def issued(new_person, new_picture):
    """An owner, their picture, a copy of it, and that copy's file."""
    owner, picture = new_person(), new_picture(512, 512)
    (copy,) = owner.mark(picture, name="embargoed.png", recipient="Secret Client")["copies"]
    return owner, picture, copy, owner.download(copy)


def test_an_unlisted_asset_is_like_an_unknown_picture(
    issued, member, anonymous, public, new_picture
):
    _, picture, _, marked = issued
    unknown = member.lookup(new_picture())

    for suspect in (stripped(marked), picture):
        assert member.lookup(suspect) == unknown
        assert result_of(publicly(anonymous, suspect)) == unknown
    with_manifest = member.lookup(marked)
    assert with_manifest | {"credentials": unknown["credentials"]} == unknown
    assert with_manifest["credentials"]["disagreement"] is None


@pytest.mark.parametrize("how", ["one", "all"])
def test_a_listed_asset_gives_a_member_the_public_answer(issued, member, anonymous, public, how):
    owner, picture, copy, marked = issued
    if how == "one":
        owner.api.patch(f"assets/{copy['asset']}/", json={"listed": True}).raise_for_status()
    else:
        owner.api.patch("users/me/", json={"list_all": True}).raise_for_status()

    answer = member.lookup(stripped(marked))

    assert answer == result_of(publicly(anonymous, stripped(marked)))
    assert (answer["verdict"], answer["matches"]) == ("attributed", [])
    (match,) = answer["public_matches"]
    assert match.keys() == {"summary", "relation", "manifest"}
    assert match["manifest"] == copy["manifest"]
    for secret in (copy["id"], copy["asset"], copy["key"], owner.id, owner.user.username):
        assert secret not in json.dumps(answer)
    assert "Secret Client" not in json.dumps(answer) and "embargoed" not in json.dumps(answer)
    assert member.lookup(picture)["verdict"] == "no_match"


def test_a_remarked_picture_names_both_copies_oldest_first(issued, member, investigator):
    owner, _, first, marked = issued

    (second,) = member.mark(stripped(marked), format="png")["copies"]
    suspect = member.download(second)

    answer = investigator.lookup(suspect)
    assert [match["copy"] for match in answer["matches"]] == [first["id"], second["id"]]
    assert [parent["copy"] for parent in answer["matches"][1]["parents"]] == [first["id"]]
    assert codes(answer) == ["remarked"]
    # Neither member learns of the other.
    for person, own, other in ((member, second, first), (owner, first, second)):
        seen = person.lookup(stripped(suspect))
        assert [match["copy"] for match in seen["matches"]] == [own["id"]]
        assert seen["warnings"] == seen["recognised"] == seen["matches"][0]["parents"] == []
        assert other["asset"] not in json.dumps([seen, person.get(f"assets/{own['asset']}/")])


@pytest.mark.parametrize("deleted_first", [False, True])
def test_deletion_does_not_make_a_remarker_look_like_the_first(
    member, investigator, new_person, new_picture, deleted_first
):
    owner = new_person()
    (first,) = owner.mark(new_picture(), preset="subtle")["copies"]
    marked = owner.download(first)
    if deleted_first:
        owner.api.delete(f"assets/{first['asset']}/").raise_for_status()

    (second,) = member.mark(marked if deleted_first else stripped(marked))["copies"]
    owner.api.delete(f"assets/{first['asset']}/")
    answer = investigator.lookup(stripped(member.download(second)))

    (match,) = answer["matches"]
    (parent,) = match["parents"]
    assert (parent["copy"], parent["user"]) == (first["id"], owner.id)
    assert "has since deleted" in answer["warnings"][0]["detail"]


def test_a_copy_that_was_cropped_and_stripped_is_still_recorded_as_the_parent(
    member, investigator, new_person, new_picture
):
    owner = new_person()
    (first,) = owner.mark(new_picture(512, 512))["copies"]
    crop = opened(owner.download(first)).crop((150, 130, 500, 470))

    (second,) = member.mark(encode(crop, "JPEG", quality=85))["copies"]
    owner.api.delete(f"assets/{first['asset']}/").raise_for_status()

    (match,) = investigator.lookup(stripped(member.download(second)))["matches"]
    assert [parent["copy"] for parent in match["parents"]] == [first["id"]]


def test_a_damaged_reference_is_reported_and_stops_no_other_lookup(
    member, investigator, new_person, new_picture
):
    owner = new_person()
    (copy,) = owner.mark(new_picture())["copies"]
    suspect, path = (
        stripped(owner.download(copy)),
        Asset.objects.get(id=copy["asset"]).reference.path,
    )
    intact = files().read(path)

    files().write(path, intact[:-1])
    try:
        told, untold = investigator.lookup(suspect), member.lookup(suspect)
    finally:
        files().write(path, intact)

    assert (told["matches"], codes(told), codes(untold)) == ([], ["unchecked_asset"], [])
    assert investigator.lookup(suspect)["verdict"] == "attributed"


def test_an_altered_copy_is_not_presented_as_the_registered_picture(issued, member):
    owner, _, copy, marked = issued
    owner.api.patch(f"assets/{copy['asset']}/", json={"listed": True})
    forged = opened(marked)
    ImageDraw.Draw(forged).rectangle((300, 300, 460, 420), "magenta")

    (match,) = owner.lookup(encode(forged))["matches"]

    assert match["summary"].startswith("This is altered from the copy made for Secret Client")
    (area,) = match["changed"]
    assert area["left"] < 380 / 512 < area["right"] and area["top"] < 360 / 512 < area["bottom"]
    assert member.lookup(encode(forged))["summary"].startswith("This is altered from a copy")


def test_a_moved_mark_names_nobody(issued, member, new_picture):
    owner, picture, copy, marked = issued
    owner.api.patch(f"assets/{copy['asset']}/", json={"listed": True})
    mark = np.asarray(opened(marked), int) - np.asarray(opened(picture))
    other = np.asarray(opened(new_picture(512, 512)))
    suspect = encode(np.clip(other + 3 * mark, 0, 255).astype(np.uint8))

    answer, outside = owner.lookup(suspect), member.lookup(suspect)

    assert (answer["verdict"], answer["matches"], codes(answer)) == ("no_match", [], ["moved_mark"])
    assert (outside["verdict"], outside["warnings"]) == ("no_match", [])


def test_retired_and_revoked_keys_mark_nothing_and_still_attribute(issued, admin):
    owner, picture, copy, marked = issued

    for change, warnings in (("retire", []), ("revoke", ["revoked_key"])):
        key = admin.api.post(f"keys/{copy['key']}/{change}/").json()
        answer = owner.lookup(marked)

        assert (answer["matches"][0]["key_status"], codes(answer)) == (f"{change}d", warnings)
        assert answer["matches"][0]["key_revoked_at"] == key["revoked_at"]
        assert owner.send("marks/", picture, key=copy["key"]).json()["code"] == "key_inactive"


def test_the_audit_log_says_who_saw_and_fetched_a_copy(issued, member, investigator, admin):
    owner, _, copy, marked = issued

    member.lookup(marked)
    investigator.lookup(marked)
    admin.download(copy)

    events = admin.get("audit/", q=copy["id"])["results"]
    assert [(one["action"], one["actor"], one["details"].get("as_admin")) for one in events] == [
        ("copy.downloaded", admin.id, True),
        ("copy.identified", investigator.id, None),
        ("copy.downloaded", owner.id, False),
        ("copy.marked", owner.id, False),
    ]
    assert "Secret Client" not in str(list(AuditEvent.objects.values()))
