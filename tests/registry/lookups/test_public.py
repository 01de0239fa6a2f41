"""Lookups by people with no account."""

from datetime import timedelta

import pytest
from django.conf import settings
from django.test import override_settings
from django.utils import timezone

from registry.credentials import envelope
from registry.errors import Throttled
from registry.models import Blob, Job
from registry.services.lookups import lookups
from registry.services.site import site
from tests.registry.support import eventually, finish


def test_the_public_is_turned_away_until_an_admin_says_otherwise(anonymous, admin, new_picture):
    def ask():
        return anonymous.post("public/lookups/", files={"image": new_picture()})

    assert (ask().status_code, ask().json()["code"]) == (403, "public_lookups_off")
    try:
        admin.api.patch("site/switches/", json={"public_lookups": True}).raise_for_status()
        assert finish(anonymous, ask())["result"]["verdict"] == "no_match"
    finally:
        admin.api.patch("site/switches/", json={"public_lookups": False}).raise_for_status()


def test_nothing_is_retained_and_the_result_is_signed(anonymous, public, member, new_picture):
    (copy,) = member.mark(new_picture(), listed=True)["copies"]
    upload = {"image": ("private name.png", member.download(copy))}
    before = list(Blob.objects.values_list("id", flat=True))

    job = finish(anonymous, anonymous.post("public/lookups/", files=upload))

    eventually(lambda: not Blob.objects.exclude(id__in=before).exists())
    assert (job["name"], job["pictures"]) == ("", {})
    report, chain = envelope.verify(anonymous.get(f"{job['url']}report/").content)
    assert chain in site.chains()
    assert (report["answer"], report["suspect"]) == (job["result"], {"sha256": copy["sha256"]})
    assert report["answer"]["verdict"] == "attributed"
    assert not {"tests", "lookup", "issued_to"} & report.keys()

    Job.objects.filter(id=job["id"]).update(finished_at=timezone.now() - timedelta(minutes=16))
    eventually(lambda: anonymous.get(job["url"]).status_code == 404)


def test_a_flood_is_throttled_whatever_address_it_claims(anonymous, public):
    # Over twice the limit, in case the hour turns halfway.
    responses = [
        anonymous.post(
            "public/lookups/",
            headers={"X-Forwarded-For": f"192.0.2.{number}"},
            files={"image": b"x"},
        )
        for number in range(2 * settings.PUBLIC_LOOKUPS_PER_HOUR + 1)
    ]

    assert responses[0].status_code == 400
    throttled = next(response for response in responses if response.status_code == 429)
    assert 0 < int(throttled.headers["Retry-After"]) <= 3600


@override_settings(PUBLIC_LOOKUPS_PER_HOUR=1)
def test_an_ipv6_network_counts_as_one_visitor(public):
    lookups.admit_public("2001:db8::1")
    lookups.admit_public("2001:db8:0:1::1")

    with pytest.raises(Throttled):
        lookups.admit_public("2001:db8::2")
        lookups.admit_public("2001:db8::3")
