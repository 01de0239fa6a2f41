"""Each user's files count against a quota of their own."""

from unittest import mock

from django.db.models import Sum

from registry.infra.storage import files
from registry.models import Blob
from registry.services.custody import quotas
from tests.registry.support import eventually, result_of, stripped


def set_quota(admin, person, size):
    admin.api.patch(f"users/{person.id}/", json={"quota_bytes": size}).raise_for_status()


def held(person):
    return person.get("users/me/")["stored_bytes"]


def test_files_count_for_their_assets_owner_until_they_are_deleted(member, admin, new_picture):
    before = held(admin)

    asset = admin.mark(new_picture(), key=str(member.key.id), recipient=list("ab"))["asset"]

    own = Blob.objects.filter(owner=member.user)
    assert (own.count(), held(admin)) == (8, before)
    assert held(member) == own.aggregate(total=Sum("size"))["total"]
    member.api.delete(f"assets/{asset}/").raise_for_status()
    assert held(member) == 0


def test_a_job_that_cannot_fit_is_refused_and_may_be_sent_again(member, admin, new_picture):
    picture, asked = new_picture(), {"recipient": list("abcd"), "headers": {"Idempotency-Key": "1"}}
    set_quota(admin, member, 4 * len(picture))

    job = member.job("marks/", picture, **asked)

    assert (job["status"], job["error"]["code"]) == ("refused", "quota_exceeded")
    eventually(lambda: held(member) == 0)
    set_quota(admin, member, None)
    assert len(result_of(member.job("marks/", picture, **asked))["copies"]) == 4


def test_past_the_quota_lookups_work_but_nothing_more_is_kept(member, admin, new_picture):
    (copy,) = member.mark(new_picture())["copies"]
    set_quota(admin, member, 1)
    before = held(member)

    response = member.send("marks/", new_picture())

    assert (response.status_code, response.json()["code"]) == (409, "quota_exceeded")
    assert member.lookup(stripped(member.download(copy)))["verdict"] == "attributed"
    eventually(lambda: held(member) == before)


def test_by_default_no_member_can_take_all_the_room(member):
    with mock.patch.object(type(files()), "room", return_value=10**12):
        assert quotas.allows(member.user, 10**12 // 2)
        assert not quotas.allows(member.user, 10**12 * 2 // 3)
