"""An owner's assets: finding them, more copies, keeping less, and deleting."""

from datetime import datetime

import numpy as np
import pytest
from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from registry.infra import database
from registry.models import Asset, AuditEvent, Blob, Copy, IndexEntry, Job
from registry.services.accounts import keys
from registry.services.library import assets
from tests.registry.support import eventually, finish, is_stored, opened, result_of, stripped


def copies_found(person, data):
    return [match["copy"] for match in person.lookup(stripped(data))["matches"]]


def test_the_library_is_searched_and_paged(member, admin, new_picture):
    for name, recipient in (("harbour.png", "Acme"), ("hill.png", "Globex"), ("sea.png", "Acme")):
        member.mark(new_picture(), name=name, recipient=recipient, listed=name == "hill.png")

    def names(person=member, **filters):
        return [asset["name"] for asset in person.get("assets/", **filters)["results"]]

    assert names(q="acme") == ["sea.png", "harbour.png"]
    assert names(q="HARB acme") == ["harbour.png"]
    assert names(listed=True) == ["hill.png"]
    assert names(q="%") == names(owner=admin.id) == []
    assert names(admin, owner=member.id) == names() == ["sea.png", "hill.png", "harbour.png"]
    first = member.get("assets/", page_size=2)
    last = member.get(first["next"])
    assert ([asset["name"] for asset in last["results"]], last["next"]) == (["harbour.png"], None)


@pytest.fixture(scope="module")
def two_libraries(new_person, new_picture):
    first, second = new_person(), new_person()
    made = [
        first.mark(new_picture(), name="ÉTÉ à Köln.png", recipient="Straße & Söhne"),
        first.mark(new_picture(), name="köln dom.png", recipient="Ωμέγα"),
        second.mark(new_picture(), name="Köln.png", recipient="Straße & Söhne"),
    ]
    return first, [result["asset"] for result in made]


@pytest.mark.parametrize("few", [0, 1, database.FEW])
def test_a_search_finds_the_same_for_rare_and_common_words(two_libraries, admin, monkeypatch, few):
    member, (summer, dome, others) = two_libraries
    monkeypatch.setattr(database, "FEW", few)

    def found(q, viewer=member):
        return [str(asset.id) for asset in assets.search(viewer.user, q)]

    assert found("KÖLN") == [dome, summer]
    assert found("été") == found("STRASSE köln") == found("öhn") == found(summer) == [summer]
    assert found("ΩΜΈΓΑ") == [dome]
    assert found("dom söhne") == found(others) == found(f"{dome} {summer}") == []
    assert found("köln söhne", admin) == [others, summer]
    assert assets.search_copies(member.user, q="SÖHNE").count() == 1
    assert member.key in keys.search(admin.user, q=member.user.username.upper())


def test_a_users_own_events_and_those_about_them_are_paged_as_one_list(member, admin):
    for number in range(3):
        member.api.post("tokens/", json={"name": "spare", "scopes": ["read"]}).raise_for_status()
        admin.api.patch(
            f"users/{member.id}/", json={"role": ("investigator", "member")[number % 2]}
        )
    member.api.patch("users/me/", json={"list_all": True}).raise_for_status()

    pages = [admin.get("audit/", q=member.user.username.upper(), page_size=2)]
    while pages[-1]["next"]:
        pages.append(admin.get(pages[-1]["next"]))

    about_them = Q(target__in=[member.id, str(member.key.id)])
    events = AuditEvent.objects.filter(Q(actor=member.user) | about_them).order_by("-id")
    assert len(events) > 7
    assert [int(row["id"]) for page in pages for row in page["results"]] == [e.id for e in events]
    assert admin.get(pages[2]["previous"])["results"] == pages[1]["results"]


def test_rows_with_equal_times_are_paged_both_ways(member):
    for number in range(7):
        member.api.post(
            "tokens/", json={"name": str(number), "scopes": ["lookup"]}
        ).raise_for_status()
    tokens = member.user.tokens.all()
    tokens.update(created_at=tokens[0].created_at)

    pages = [member.get("tokens/", page_size=3)]
    while pages[-1]["next"]:
        pages.append(member.get(pages[-1]["next"]))

    assert len({row["id"] for page in pages for row in page["results"]}) == tokens.count()
    assert member.get(pages[2]["previous"])["results"] == pages[1]["results"]
    assert member.get(pages[1]["previous"])["results"] == pages[0]["results"]


def test_later_copies_keep_the_first_ones_declarations(member, new_picture):
    first = member.mark(new_picture(), ai="generated", ai_system="Painter", preset="robust")
    table = {"recipients_file": ("list.csv", "Name;Email\r\nMüller;m@example.com".encode("cp1252"))}

    sent = member.api.post(f"assets/{first['asset']}/copies/", files=table, data={"format": "jpeg"})
    (later,) = result_of(finish(member.api, sent))["copies"]

    assert (later["recipient"], later["preset"], later["format"]) == ("Müller", "robust", "jpeg")
    assert (later["manifest"]["ai"], later["manifest"]["ai_system"]) == ("generated", "Painter")
    assert member.get(f"assets/{first['asset']}/")["copy_count"] == 2
    assert copies_found(member, member.download(later)) == [later["id"]]


def test_later_copies_cannot_be_made_with_another_users_key(member, admin, new_picture):
    asset = member.mark(new_picture())["asset"]

    response = admin.api.post(f"assets/{asset}/copies/", json={"key": str(admin.key.id)})

    assert (response.status_code, response.json()["code"]) == (400, "unknown_key")


def test_a_comparison_shows_the_mark_amplified(member, new_picture):
    picture = new_picture()
    (copy,) = member.mark(picture)["copies"]

    job = finish(member.api, member.api.post(f"copies/{copy['id']}/comparison/"))

    shown = {name: opened(member.api.get(url).content) for name, url in job["pictures"].items()}
    assert shown["before"].tobytes() == opened(picture).tobytes()
    assert shown["after"].tobytes() == opened(member.download(copy)).tobytes()
    change = np.asarray(shown["after"], int) - np.asarray(shown["before"])
    expected = np.clip(128 + job["result"]["amplification"] * change, 0, 255)
    assert change.any() and np.array_equal(shown["difference"], expected)


def test_without_its_original_an_asset_is_still_traced(member, new_picture):
    picture = new_picture()
    result = member.mark(picture)
    (copy,), address = result["copies"], f"assets/{result['asset']}/"
    original = Asset.objects.get(id=result["asset"]).original
    assert member.api.get(f"{address}original/").content == picture

    member.api.delete(f"{address}original/").raise_for_status()

    assert not is_stored(original)
    assert member.get(address)["has_original"] is False
    assert member.api.get(f"{address}original/").status_code == 410
    assert member.api.post(f"{address}copies/").json()["code"] == "no_original"
    assert copies_found(member, member.download(copy)) == [copy["id"]]


def test_with_no_reference_nothing_of_the_picture_is_kept(member, new_picture):
    picture = new_picture(512, 512)
    result = member.mark(picture, keep_reference="false")
    (copy,), asset = result["copies"], Asset.objects.get(id=result["asset"])
    marked, file = member.download(copy), asset.copies.get().file

    assert (asset.original, asset.reference, asset.thumbnail) == (None, None, None)
    eventually(lambda: not Blob.objects.filter(size=len(picture)).exists())
    assert member.api.post(f"assets/{asset.id}/copies/").json()["code"] == "no_original"
    remaining = datetime.fromisoformat(copy["expires_at"]) - timezone.now()
    assert 0.9 < remaining / settings.UNKEPT_DOWNLOAD_LIFETIME <= 1

    Blob.objects.filter(id=file.id).update(expires_at=timezone.now())

    assert member.api.get(copy["download_url"]).status_code == 410
    eventually(lambda: not is_stored(file))
    (match,) = member.lookup(stripped(marked))["matches"]
    assert (match["copy"], match["relation"]) == (copy["id"], "unchecked")
    assert "Alteration was not checked" in match["summary"]
    assert member.lookup(picture)["matches"] == []


def test_deleting_leaves_only_a_tombstone(member, investigator, new_picture):
    result = member.mark(new_picture(), name="embargoed.png", recipient="Secret Client")
    (copy,), asset = result["copies"], Asset.objects.get(id=result["asset"])
    marked, row = member.download(copy), asset.copies.get()
    files = [asset.original, asset.reference, asset.descriptors, asset.thumbnail]
    files += [row.file, row.manifest_store]
    earlier = investigator.job("lookups/", marked)

    member.api.delete(f"assets/{asset.id}/").raise_for_status()

    assert not any(is_stored(file) for file in files)
    rows = [Asset.objects.filter(id=asset.id), Copy.objects.filter(asset=asset), asset.jobs.all()]
    kept = str([list(table.values()) for table in rows])
    assert "embargoed" not in kept and "secret client" not in kept.lower()
    assert not IndexEntry.objects.filter(asset=asset).exists()
    assert Copy.objects.get(id=row.id).serial == row.serial
    assert member.api.get(copy["download_url"]).status_code == 404
    assert member.get("assets/")["results"] == []
    answer = investigator.lookup(marked)
    assert answer["verdict"] == "no_match"
    assert [warning["code"] for warning in answer["warnings"]] == ["deleted_asset"]
    (match,) = investigator.get(earlier["url"])["result"]["matches"]
    assert match["deleted_at"] is not None and match["recipient"] is None


def test_a_suspect_is_kept_for_a_set_time(member, new_picture):
    suspect = new_picture()
    job = member.job("lookups/", suspect)
    row = Job.objects.get(id=job["id"])
    files = Blob.objects.filter(id__in=[row.upload_id, row.pictures["suspect"]])
    assert member.api.get(f"lookups/{row.id}/suspect/").content == suspect
    for file in files:
        assert 0.9 < (file.expires_at - timezone.now()) / settings.SUSPECT_LIFETIME <= 1

    files.update(expires_at=timezone.now())

    eventually(lambda: not files.exists())
    assert member.api.get(f"lookups/{row.id}/suspect/").status_code == 410
    assert member.api.get(job["pictures"]["suspect"]).status_code == 410
    assert member.get(job["url"])["result"] == job["result"]
