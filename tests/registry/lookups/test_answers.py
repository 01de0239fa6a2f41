"""What a lookup tells each viewer."""

import json

import numpy as np
import pytest
from PIL import Image, ImageDraw

from registry.models import Asset, AuditEvent, Job
from tests.browser.support import client_for
from tests.registry.support import encode, finish, opened, result_of, stripped, unreadable
from watermark_engine.bound import least_z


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
    assert match.keys() == {"summary", "relation", "differences", "manifest"}
    assert match["manifest"] == copy["manifest"]
    for secret in (copy["id"], copy["asset"], copy["key"], owner.id, owner.user.username):
        assert secret not in json.dumps(answer)
    assert "Secret Client" not in json.dumps(answer) and "embargoed" not in json.dumps(answer)
    assert member.lookup(picture)["verdict"] == "no_match"


def test_a_damaged_reference_is_reported_and_stops_no_other_lookup(
    member, investigator, new_person, new_picture
):
    owner = new_person()
    (copy,) = owner.mark(new_picture())["copies"]
    suspect = stripped(owner.download(copy))

    with unreadable(Asset.objects.get(id=copy["asset"]).reference):
        told, untold = investigator.lookup(suspect), member.lookup(suspect)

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
    assert admin.api.head(copy["download_url"]).status_code == 405

    events = admin.get("audit/", q=copy["id"])["results"]
    assert [(one["action"], one["actor"], one["details"].get("as_admin")) for one in events] == [
        ("copy.downloaded", admin.id, True),
        ("copy.identified", investigator.id, None),
        ("copy.downloaded", owner.id, False),
        ("copy.marked", owner.id, False),
    ]
    assert "Secret Client" not in str(list(AuditEvent.objects.values()))


def test_whoever_is_shown_identities_is_audited_once(issued, member, admin):
    owner, picture, copy, marked = issued
    attributed, recognised = (member.job("lookups/", one) for one in (marked, picture))

    for job in (attributed, recognised) * 2:
        admin.get(job["url"])

    def events(target, action):
        found = AuditEvent.objects.filter(target=target, action=action)
        return [(event.actor, event.details["lookup"]) for event in found]

    assert events(copy["id"], "copy.identified") == [(admin.user, attributed["id"])]
    assert events(copy["asset"], "asset.recognised") == [(admin.user, recognised["id"])]
    assert owner.lookup(picture)["verdict"] == "recognised"
    assert len(events(copy["asset"], "asset.recognised")) == 1


def test_two_uploads_of_one_photo_deny_nothing_about_each_other(issued, member, investigator):
    _, picture, copy, marked = issued
    member.mark(picture)

    job = member.job("lookups/", stripped(marked))
    of_the_copy, of_the_original = job["result"], member.lookup(stripped(picture))
    whole = investigator.lookup(stripped(marked))

    assert of_the_copy["summary"] == of_the_original["summary"]
    assert of_the_copy["summary"].endswith("No copy made from that upload was identified in it.")
    assert "a copy that someone else made" in client_for(member).get(f"/lookup/{job['id']}/").text
    assert [match["copy"] for match in whole["matches"]] == [copy["id"]]
    assert [one["summary"] for one in whole["recognised"]] == [of_the_copy["summary"]]


def test_a_members_figures_do_not_count_hidden_copies(member, new_person, new_picture):
    picture = new_picture()
    suspect = stripped(member.download(member.mark(picture)["copies"][0]))
    (before,) = member.lookup(suspect)["matches"]

    new_person().mark(picture, recipient=[f"Outlet {number}" for number in range(6)])
    job = member.job("lookups/", suspect)

    assert job["result"]["matches"] == [before]
    # The figure is still a bound: it is weaker than the one that counts every test.
    (exact,) = Job.objects.get(id=job["id"]).finding["matches"]
    assert exact["log10_false_match"] < before["log10_false_match"] <= -6


def test_a_blend_of_two_copies_is_called_neither(member, new_picture):
    copies = member.mark(new_picture(512, 512), recipient=["Acme", "Globex"])["copies"]
    blend = Image.blend(*(opened(member.download(copy)) for copy in copies), 0.5)

    answer = member.lookup(encode(blend))

    assert answer["summary"].startswith("This derives from the copy made for Acme")
    assert "It derives from the copy made for Globex" in answer["summary"]


def test_the_delivered_file_is_said_to_be_so_even_with_no_reference(member, new_picture):
    (copy,) = member.mark(new_picture(512, 512), keep_reference=False)["copies"]
    delivered = member.download(copy)

    (exact,) = member.lookup(delivered)["matches"]
    (resaved,) = member.lookup(stripped(delivered))["matches"]

    assert (exact["exact_file"], exact["relation"]) == (True, "whole")
    assert exact["summary"].endswith("The file is exactly as it was issued.")
    assert (resaved["exact_file"], resaved["relation"]) == (False, "unchecked")


def test_hidden_copies_do_not_raise_a_members_threshold(member, admin, new_person, new_picture):
    picture = new_picture()
    (own,) = member.mark(picture)["copies"]
    (hidden,) = new_person().mark(picture)["copies"]
    job = Job.objects.get(id=member.job("lookups/", stripped(member.download(own)))["id"])
    (match,) = job.finding["matches"]
    assert job.finding["tests_by_asset"].keys() == {own["asset"], hidden["asset"]}

    def verdicts(z):
        """As if the other asset had so many copies that this score fell short."""
        tests = {own["asset"]: 1, hidden["asset"]: 10_000}
        scores = {"matches": [], "near_misses": [match | {"z": z}], "tests_by_asset": tests}
        scores["recognised"] = [match["sighting"], *job.finding["recognised"]]
        Job.objects.filter(id=job.id).update(finding=job.finding | scores)
        return [one.get(f"jobs/{job.id}/")["result"]["verdict"] for one in (member, admin)]

    assert verdicts(least_z(2) + 0.01) == ["attributed", "recognised"]
    assert verdicts(least_z(2) - 0.01) == ["recognised", "recognised"]


def test_a_suspect_longer_than_a_jpeg_can_be_is_answered(member):
    strip = np.random.default_rng(0).integers(0, 256, (16, 100_000, 3), np.uint8)
    assert member.lookup(encode(strip, compress_level=1))["verdict"] == "no_match"
