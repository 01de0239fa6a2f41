"""Copies that someone marks again, and uploads that only seem to be copies."""

import json

import numpy as np
import pytest
from PIL import ImageDraw

from registry.credentials.certificates import create_identity
from registry.credentials.manifests import Declarations, Trust, new_binding
from registry.credentials.signing import Signer
from tests.registry.support import encode, opened, stripped


def codes(answer):
    return [warning["code"] for warning in answer["warnings"]]


@pytest.fixture
def issued(new_person, new_picture):
    """An owner, their picture, a copy of it, and that copy's file."""
    owner, picture = new_person(), new_picture(512, 512)
    (copy,) = owner.mark(picture, recipient="Secret Client")["copies"]
    return owner, picture, copy, owner.download(copy)


def with_manifest_of(marked, png):
    """The PNG with the marked PNG's manifest chunk pasted in after its header."""
    start = marked.index(b"caBX") - 4
    chunk = marked[start : start + int.from_bytes(marked[start : start + 4]) + 12]
    return png[:33] + chunk + png[33:]


def with_mark_of(marked, picture, other):
    mark = np.asarray(opened(marked), int) - np.asarray(opened(picture))
    return encode(np.clip(np.asarray(opened(other)) + 3 * mark, 0, 255).astype(np.uint8))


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
    assert parent["evidence"] == ("signature" if deleted_first else "proof")
    assert codes(answer) == ["remarked"]
    assert "has since been deleted" in answer["warnings"][0]["detail"]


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


@pytest.mark.parametrize("deleted", [False, True])
@pytest.mark.parametrize("borrowed", ["serial", "manifest"])
def test_a_moved_mark_or_a_pasted_manifest_proves_no_parent(
    issued, member, investigator, new_picture, borrowed, deleted
):
    owner, picture, first, marked = issued
    other = new_picture(512, 512)
    upload = (
        with_mark_of(marked, picture, other)
        if borrowed == "serial"
        else with_manifest_of(marked, other)
    )
    if deleted:
        owner.api.delete(f"assets/{first['asset']}/").raise_for_status()

    (second,) = member.mark(upload)["copies"]
    answer = investigator.lookup(stripped(member.download(second)))

    (match,) = answer["matches"]
    assert "remarked" not in codes(answer) and "made from" not in json.dumps(answer)
    # The proof of a deleted asset cannot be tried, so what the upload bore is all that is known.
    parents = [(parent["evidence"], parent["proven"]) for parent in match["parents"]]
    assert parents == ([(borrowed, False)] if deleted else [])
    assert ("unproven_parent" in codes(answer)) == deleted


@pytest.mark.parametrize("passed_on", [bytes, stripped])
def test_a_later_copy_has_its_own_headline_and_disagrees_with_nothing(
    issued, member, investigator, passed_on
):
    owner, _, _, marked = issued
    (second,) = member.mark(stripped(marked), format="png", recipient="Later")["copies"]
    suspect = passed_on(member.download(second))

    whole, first_owners = investigator.lookup(suspect), owner.lookup(suspect)

    assert whole["summary"].startswith("This is the copy made for Later")
    assert "It derives from the copy made for Secret Client" in whole["summary"]
    assert (first_owners["warnings"], first_owners["credentials"]["disagreement"]) == ([], None)
    assert "Later" not in json.dumps(first_owners) and "in all" not in first_owners["summary"]
    # The signature in the file shows its holder that it is not the first copy itself.
    assert first_owners["summary"].startswith("This derives" if passed_on is bytes else "This is")


def test_a_forgery_that_was_registered_is_still_called_altered(issued, member, investigator):
    forged = opened(issued[3])
    ImageDraw.Draw(forged).rectangle((300, 300, 460, 420), "magenta")
    (second,) = member.mark(encode(forged))["copies"]

    summary = investigator.lookup(member.download(second))["summary"]

    assert "It is altered from the copy made for Secret Client" in summary


def test_a_manifest_from_another_copy_disagrees_and_tells_nothing_of_a_hidden_one(
    issued, member, new_picture
):
    owner, _, _, marked = issued
    plain = encode(opened(marked))
    own, hidden = (one.download(one.mark(new_picture())["copies"][0]) for one in (owner, member))

    with_own, with_hidden = (owner.lookup(with_manifest_of(one, plain)) for one in (own, hidden))

    assert codes(with_own) == codes(with_hidden) == ["disagreement"]
    assert "the mark that was found is another" in with_own["credentials"]["disagreement"]
    assert "does not mention" in with_hidden["credentials"]["disagreement"]
    assert owner.lookup(with_manifest_of(marked, plain))["warnings"] == []


def test_a_strangers_manifest_that_names_the_copy_or_does_not_is_a_disagreement(issued):
    owner, _, copy, marked = issued
    plain = encode(opened(marked))
    stranger = Signer(create_identity("Stranger"), Trust(()), plain, Declarations())

    for binding, words in (
        (copy["manifest"]["binding"], "could not be verified"),
        (new_binding(), "does not mention"),
    ):
        answer = owner.lookup(stranger.sign(plain, "image/png", binding).data)
        assert words in answer["credentials"]["disagreement"]


def test_the_first_copy_of_a_deleted_asset_is_not_passed_off_as_the_remarkers(
    issued, member, investigator
):
    owner, _, first, marked = issued
    member.mark(marked)
    owner.api.delete(f"assets/{first['asset']}/").raise_for_status()

    answer = investigator.lookup(stripped(marked))

    assert (answer["verdict"], codes(answer)) == ("recognised", ["remarked"])
    assert f"registered to {owner.user.username}" in answer["warnings"][0]["detail"]
    assert member.lookup(stripped(marked))["warnings"] == []


def test_the_first_owner_is_still_named_through_two_deletions(issued, new_person, investigator):
    owner, _, first, marked = issued
    middle, last = new_person(), new_person()
    (second,) = middle.mark(stripped(marked), preset="robust")["copies"]
    twice = stripped(middle.download(second))
    owner.api.delete(f"assets/{first['asset']}/").raise_for_status()
    (third,) = last.mark(twice)["copies"]
    middle.api.delete(f"assets/{second['asset']}/").raise_for_status()

    warnings = investigator.lookup(last.download(third))["warnings"]

    proven = [warning["copy"] for warning in warnings if warning["code"] == "remarked"]
    assert proven == [second["id"], first["id"]]
