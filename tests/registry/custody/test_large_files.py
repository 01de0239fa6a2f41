"""A large file passes through the web process in pieces, and is stored as a small one is."""

import hashlib
import os
import tracemalloc

import pytest
from cryptography.exceptions import InvalidTag
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client, override_settings
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

from registry.infra.storage import files
from registry.models import Blob, Job
from registry.services.custody import quotas, vault
from tests.registry.support import finish, unreadable

KEY = bytes(32)
SIZE = 30_000_000


@pytest.mark.parametrize("step", [1, 7, 16, 17, 29, 100, 1000])
def test_pieces_of_any_size_are_sealed_and_opened_as_a_whole_file_is(step):
    data, sealer = os.urandom(200), vault.Sealer(KEY, "a test")

    def pieces(whole):
        return [whole[at : at + step] for at in range(0, len(whole), step)]

    sealed = b"".join([sealer.start, *map(sealer.update, pieces(data)), sealer.end()])

    assert vault.unseal(KEY, sealed, "a test") == data
    assert b"".join(vault.unseal_pieces(KEY, pieces(sealed), "a test")) == data
    for damaged in (sealed[:-1], sealed[:20], sealed[:-1] + bytes([sealed[-1] ^ 1])):
        with pytest.raises(InvalidTag):
            list(vault.unseal_pieces(KEY, pieces(damaged), "a test"))


def send(person, data, path="lookups/", **fields):
    """The answer, and the most memory that the request took besides its own body."""
    client = Client(SERVER_NAME="localhost", headers={"Authorization": f"Bearer {person.token}"})
    client.get("/api/v1/users/me/")
    body = encode_multipart(BOUNDARY, {"image": SimpleUploadedFile("a.png", data), **fields})
    tracemalloc.start()
    try:
        response = client.generic("POST", f"/api/v1/{path}", body, MULTIPART_CONTENT)
        return response.json(), tracemalloc.get_traced_memory()[1] - len(body)
    finally:
        tracemalloc.stop()


def test_a_large_upload_takes_little_memory_and_comes_back_whole(member, new_picture):
    data = new_picture() + os.urandom(SIZE)

    job, memory = send(member, data)

    assert memory < SIZE * 2 / 3
    assert finish(member.api, member.api.get(f"jobs/{job['id']}/"))["status"] == "succeeded"
    stored = Job.objects.get(id=job["id"])
    assert (stored.sha256, stored.upload.size) == (hashlib.sha256(data).hexdigest(), len(data))
    assert member.api.get(f"lookups/{job['id']}/suspect/").content == data
    with unreadable(stored.upload):
        assert member.api.get(f"lookups/{job['id']}/suspect/").json()["code"] == "file_damaged"


@pytest.mark.parametrize(
    ("fields", "limit", "code"), [({}, 8_000_000, "too_large"), ({"typo": 1}, SIZE, "invalid")]
)
def test_a_large_upload_that_is_declined_leaves_nothing(member, new_picture, fields, limit, code):
    with override_settings(MAX_UPLOAD_BYTES=limit):
        error, _ = send(member, new_picture() + bytes(9_000_000), **fields)

    assert error["code"] == code
    assert (Blob.objects.filter(owner=member.user).count(), quotas.held(member.user)) == (0, 0)
    assert {name for name, size in files().sizes() if 6_000_000 < size < SIZE // 3} == set()
