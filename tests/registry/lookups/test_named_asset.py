"""A lookup that names the asset to compare with."""

import json
from unittest import mock
from uuid import uuid4

import pytest

from registry.models import Job
from registry.services.custody import blobs
from registry.services.custody.blobs import File
from registry.services.lookups import answers, lookups
from tests.browser.support import client_for
from tests.registry.in_process import left_waiting, run_here
from tests.registry.support import nullguard, stripped
from workers import search


@pytest.fixture
def issued(new_person, new_picture):
    """An owner, a copy, and that copy's file without its credentials."""
    owner = new_person()
    (copy,) = owner.mark(new_picture(), name="embargoed.png")["copies"]
    return owner, copy, stripped(owner.download(copy))


@pytest.fixture
def held():
    """Jobs wait for a worker in the test's own process."""
    with left_waiting():
        yield


def asked_of(job):
    return Job.objects.get(id=job).request.get("asset")


def test_the_engine_is_told_of_the_asset(issued, held):
    owner, copy, suspect = issued

    with mock.patch.object(search, "look_up", wraps=search.look_up) as engine:
        run_here(lookups.look_up(owner.user, File("found", suspect), asset=copy["asset"]))

    assert engine.call_args.kwargs["pointed"] == copy["asset"]


def test_naming_an_asset_neither_proves_it_nor_hides_another(issued, investigator, new_picture):
    owner, copy, suspect = issued
    other = owner.mark(new_picture())["asset"]

    wrongly = investigator.job("lookups/", suspect, asset=other)

    assert [match["copy"] for match in wrongly["result"]["matches"]] == [copy["id"]]
    assert wrongly["result"]["recognised"] == []
    assert investigator.get(f"lookups/{wrongly['id']}/report/")["report"]["named_asset"] == other
    assert owner.lookup(new_picture(), asset=other)["verdict"] == "no_match"


def test_a_hidden_a_listed_and_a_deleted_asset_are_like_an_unknown_one(issued, member, new_picture):
    owner, copy, suspect = issued
    listed = owner.mark(new_picture(), listed=True)["asset"]
    deleted = member.mark(new_picture())["asset"]
    member.api.delete(f"assets/{deleted}/").raise_for_status()
    browser, earlier = client_for(member), member.job("lookups/", suspect)["id"]

    for asset in (uuid4(), copy["asset"], listed, deleted):
        sent = member.send("lookups/", suspect, asset=str(asset))
        chosen = browser.post(f"/lookup/{earlier}/compare/", {"asset": asset})
        searched = browser.get(f"/lookup/{earlier}/compare/", {"q": asset})

        assert sent.status_code == chosen.status_code == 404
        assert sent.json() == {"code": "not_found", "detail": "There is no such asset."}
        assert browser.get("/lookup/", {"asset": asset}).status_code == 404
        assert "Nothing matches" in searched.text
    assert member.user.jobs.filter(kind="lookup").count() == 1


def test_a_malformed_id_is_declined_and_an_empty_one_names_nothing(issued, anonymous, public):
    owner, copy, suspect = issued

    for malformed in ("embargoed.png", copy["asset"][:-1]):
        declined = owner.send("lookups/", suspect, asset=malformed)
        assert (declined.status_code, declined.json()["detail"][:6]) == (400, "asset:")
        assert client_for(owner).get("/lookup/", {"asset": malformed}).status_code == 404
    assert asked_of(owner.job("lookups/", suspect, asset="")["id"]) is None
    publicly = anonymous.post(
        "public/lookups/", files={"image": suspect}, data={"asset": copy["asset"]}
    )
    assert publicly.status_code == 400


def test_an_idempotency_key_does_not_bring_back_a_lookup_that_named_no_asset(issued):
    owner, copy, suspect = issued
    headers = {"Idempotency-Key": "again"}

    plain = owner.job("lookups/", suspect, headers=headers)
    named = owner.job("lookups/", suspect, headers=headers, asset=copy["asset"])

    assert [asked_of(job["id"]) for job in (plain, named)] == [None, copy["asset"]]


def test_an_asset_that_is_deleted_while_the_lookup_waits_is_not_found(issued, held):
    owner, copy, suspect = issued
    job = lookups.look_up(owner.user, File("found", suspect), asset=copy["asset"])

    owner.api.delete(f"assets/{copy['asset']}/").raise_for_status()

    assert answers.answer(owner.user, run_here(job))["verdict"] == "no_match"
    assert copy["asset"] not in client_for(owner).get(f"/lookup/{job.id}/").text


def test_a_suspect_is_erased_from_the_try_that_missed_it_too(issued):
    owner, copy, suspect = issued
    first = Job.objects.get(id=owner.job("lookups/", suspect)["id"])
    first.subjects.clear()
    owner.job("lookups/", suspect, asset=copy["asset"])

    owner.api.delete(f"assets/{copy['asset']}/").raise_for_status()

    assert owner.api.get(f"lookups/{first.id}/suspect/").status_code == 410


def test_a_suspect_that_is_no_longer_kept_is_asked_for_again(issued):
    owner, copy, suspect = issued
    job = Job.objects.get(id=owner.job("lookups/", suspect)["id"])
    blobs.discard([job.upload_id])

    sent = client_for(owner).post(f"/lookup/{job.id}/compare/", {"asset": copy["asset"]})

    assert sent.url == f"/lookup/?asset={copy['asset']}"


def test_the_command_names_the_asset_and_redoes_what_it_did_without(issued, server, tmp_path):
    owner, copy, suspect = issued
    (tmp_path / "found.jpg").write_bytes(suspect)
    remote = {"NULLGUARD_URL": server.url, "NULLGUARD_TOKEN": owner.token}

    def run(*options):
        asked = ("lookup", "found.jpg", "--out", "reports", "--json", *options)
        return nullguard(*asked, cwd=tmp_path, **remote)

    run()
    (row,) = json.loads(run("--asset", copy["asset"]).stdout)

    assert (row["status"], asked_of(row["lookup"])) == ("done", copy["asset"])
    assert run("--asset", "").returncode == 2
    assert run("--asset", uuid4()).returncode == 4
