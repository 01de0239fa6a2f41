"""The suspect laid over the registered picture: what each viewer gets, and when it is erased."""

from datetime import timedelta
from unittest import mock

import numpy as np
import pytest
from django.utils import timezone
from PIL import ImageOps

from registry.models import AuditEvent, Blob, Job, Role, Scope, User
from registry.services.accounts import tokens
from registry.services.lookups import overlays
from tests.browser.support import client_for
from tests.registry.in_process import left_waiting, run_here
from tests.registry.support import api_client, encode, finish, is_stored, opened, unreadable
from workers import overlay

STICKER = (600, 150, 800, 330)


class Case:
    """A picture that is larger than its reference, and a mirrored forgery of its copy."""

    def __init__(self, owner, picture):
        self.owner, self.picture = owner, picture
        (self.copy,) = owner.mark(picture)["copies"]
        self.asset, self.forged = self.copy["asset"], opened(owner.download(self.copy))
        self.forged.paste("magenta", STICKER)
        self.suspect = encode(ImageOps.mirror(self.forged), compress_level=1)

    def look_up(self, person):
        return person.job("lookups/", self.suspect)["id"]

    def ask(self, person, lookup, **chosen):
        return person.api.post(f"lookups/{lookup}/overlay/", json={"asset": self.asset} | chosen)

    def overlay(self, person):
        return finish(person.api, self.ask(person, self.look_up(person)))

    def delete(self, what=""):
        self.owner.api.delete(f"assets/{self.asset}/{what}").raise_for_status()


@pytest.fixture(scope="module")
def case(new_person, new_picture):
    return Case(new_person(), new_picture(1000, 600))


@pytest.fixture
def spare(new_person, new_picture):
    return Case(new_person(), new_picture(1000, 600))


def picture(person, job, name):
    return opened(person.api.get(job["pictures"][name]).raise_for_status().content)


def misfit(shown, expected):
    return np.abs(np.asarray(shown.resize(expected.size), int) - np.asarray(expected)).mean()


def files_of(job):
    return list(Blob.objects.filter(id__in=Job.objects.get(id=job["id"]).pictures.values()))


def downloads_of_original(case, person):
    events = AuditEvent.objects.filter(action="original.downloaded", target=case.asset)
    return events.filter(actor=person.user).count()


def test_the_owner_is_shown_the_suspect_on_the_original_with_its_change_placed(case):
    lookup = case.look_up(case.owner)

    job = finish(case.owner.api, case.ask(case.owner, lookup, copy=case.copy["id"]))

    before, after = (picture(case.owner, job, name) for name in ("before", "after"))
    assert before.size == after.size == (job["result"]["width"], job["result"]["height"])
    assert misfit(before, opened(case.picture)) < 4 and misfit(after, case.forged) < 6
    (area,) = job["result"]["changed"]
    edges = [area[edge] for edge in ("left", "top", "right", "bottom")]
    assert edges == pytest.approx([0.6, 0.25, 0.8, 0.55], abs=0.05)
    assert case.ask(case.owner, lookup, copy=case.copy["id"]).json()["id"] == job["id"]
    assert (job["result"]["from_original"], downloads_of_original(case, case.owner)) == (True, 1)


def test_an_investigator_is_shown_the_reference_and_all_of_the_suspects_detail(case, investigator):
    lookup = case.look_up(investigator)

    with unreadable(Job.objects.get(copies=case.copy["id"]).asset.original):
        job = finish(investigator.api, case.ask(investigator, lookup))

    assert job["result"]["from_original"] is False
    assert picture(investigator, job, "after").width > 950
    assert misfit(picture(investigator, job, "before"), opened(case.picture)) < 8
    assert downloads_of_original(case, investigator) == 0


def test_nothing_is_drawn_of_a_picture_that_the_answer_does_not_show(case, member, new_picture):
    other = case.owner.mark(new_picture())["copies"][0]
    own = case.look_up(case.owner)
    case.owner.api.patch(f"assets/{case.asset}/", json={"listed": True}).raise_for_status()

    declined = [
        case.ask(member, case.look_up(member)),
        case.ask(case.owner, own, asset=other["asset"]),
        case.ask(case.owner, own, copy=other["id"]),
        case.ask(case.owner, own, asset=own),
    ]

    assert {(one.status_code, one.text) for one in declined} == {(404, declined[0].text)}


def test_a_token_that_may_not_download_gets_no_unmarked_picture(case, server):
    job = case.overlay(case.owner)
    _, token = tokens.create(case.owner.user, "narrow", [Scope.LOOKUP, Scope.MARK])

    with api_client(server.url, token) as narrow:
        lookup = Job.objects.get(id=job["id"]).lookup_id
        asked = narrow.post(f"lookups/{lookup}/overlay/", json={"asset": case.asset})
        assert asked.status_code == narrow.get(job["pictures"]["before"]).status_code == 403


def test_an_admin_who_becomes_an_investigator_loses_the_original(case, new_person):
    person = new_person(Role.ADMIN)
    job = case.overlay(person)
    assert job["result"]["from_original"]

    User.objects.filter(id=person.id).update(role=Role.INVESTIGATOR)

    assert person.api.get(job["pictures"]["before"]).status_code == 403
    assert person.get(job["url"])["result"] is None


def test_the_pictures_are_kept_no_longer_than_the_suspect(case):
    lookup = Job.objects.get(id=case.look_up(case.owner))
    soon = timezone.now() + timedelta(minutes=5)
    Blob.objects.filter(id=lookup.upload_id).update(expires_at=soon)

    job = finish(case.owner.api, case.ask(case.owner, lookup.id))

    assert {file.expires_at for file in files_of(job)} == {soon}
    Blob.objects.filter(id=lookup.upload_id).update(expires_at=timezone.now())
    assert case.ask(case.owner, lookup.id).status_code == 410


def test_the_pictures_are_erased_with_the_original_and_with_the_asset(spare):
    first = spare.overlay(spare.owner)
    lookup, files = Job.objects.get(id=first["id"]).lookup_id, files_of(first)

    spare.delete("original/")
    second = finish(spare.owner.api, spare.ask(spare.owner, lookup))

    assert files and not any(map(is_stored, files))
    assert second["result"]["from_original"] is False
    files = files_of(second)
    spare.delete()
    assert files and not any(map(is_stored, files))
    assert "no longer kept" in client_for(spare.owner).get(f"/overlays/{second['id']}/").text


def test_the_pictures_are_erased_with_the_suspect_though_their_asset_stays(
    spare, member, investigator
):
    twin = member.mark(spare.picture)["asset"]
    job = finish(investigator.api, spare.ask(investigator, spare.look_up(investigator), asset=twin))
    files = files_of(job)

    spare.delete()

    assert files and not any(map(is_stored, files))


@pytest.mark.parametrize("what", ["", "original/"])
def test_what_is_erased_while_it_is_drawn_is_not_kept(spare, what):
    lookup = Job.objects.get(id=spare.look_up(spare.owner))
    with left_waiting():
        job = overlays.request(spare.owner.user, lookup, spare.asset)

    def erasing(*arguments):
        spare.delete(what)
        return mock.DEFAULT

    with mock.patch.object(overlay, "store_tiled", side_effect=erasing, wraps=overlay.store_tiled):
        run_here(job)

    assert (job.status, job.pictures) == ("refused", {})
    assert "could not be aligned" in client_for(spare.owner).get(f"/overlays/{job.id}/").text
