"""A file cannot make the registry call an address that it names."""

import httpx

from tests.registry.credentials.support import foreign, listening


def test_a_remote_manifest_is_not_fetched_on_marking_or_on_lookup(member, new_picture):
    with listening() as (url, requests):
        upload = foreign(new_picture(), remote_url=f"{url}/manifest.c2pa")
        assert url.encode() in upload

        credentials = member.lookup(upload)["credentials"]
        (copy,) = member.mark(upload)["copies"]
        delivered = member.download(copy)

        httpx.get(f"{url}/control", trust_env=False)
        assert requests == ["/control"]
    assert credentials["state"] == "none"
    assert "another server" in credentials["reasons"][0]
    assert "another server" in copy["notes"][0]
    assert url.encode() not in delivered
