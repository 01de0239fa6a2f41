"""Bad input gets a refusal that names the cause, and leaves nothing behind."""

import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from django.conf import settings

from registry.models import Blob, Job
from tests.pictures import photo
from tests.registry.support import PATIENCE_S, encode, eventually

PICTURE = encode(photo(1, 128, 128), "JPEG")


@pytest.fixture
def nothing_left_behind(server):
    def stored():
        files = {path.name for path in (settings.DATA_DIR / "files").glob("*/*")}
        return files | set(Blob.objects.values_list("id", flat=True))

    eventually(lambda: not Job.objects.filter(status__in=Job.UNFINISHED).exists())
    before = stored()
    yield
    eventually(lambda: stored() <= before)


@pytest.mark.parametrize("path", ["marks/", "lookups/"])
@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "empty"), (b"<!doctype html><h1>Not found", "web page"), (b"hello", "not a picture")],
)
def test_what_is_not_a_picture_is_declined_at_once(member, nothing_left_behind, path, data, cause):
    response = member.send(path, data, "photo.jpg")

    assert response.status_code == 400
    assert response.json().keys() == {"code", "detail"}
    assert cause in response.json()["detail"]
    assert not member.user.jobs.exists()


@pytest.mark.parametrize(
    ("data", "cause"),
    [(PICTURE[:2000], "cut short"), (encode(photo(1, 32, 32)), "too small")],
    ids=["cut", "small"],
)
def test_a_picture_that_cannot_be_marked_is_refused(member, nothing_left_behind, data, cause):
    job = member.job("marks/", data, recipient="Acme")

    assert (job["status"], job["result"]) == ("refused", None)
    assert cause in job["error"]["detail"]
    assert not member.user.assets.exists()
    assert member.user.jobs.get().request == {}


@pytest.mark.parametrize(
    ("fields", "code", "cause"),
    [
        ({"preset": "loud"}, "invalid", "preset"),
        ({"mode": "slow"}, "invalid", "mode"),
        ({"mode": "slow"}, "invalid", "mode"),
        ({"format": "gif"}, "invalid", "format"),
        ({"keep_refrence": "false"}, "invalid", "keep_refrence"),
        ({"keep_reference": "perhaps"}, "invalid", "keep_reference"),
        ({"keep_reference": "false", "preset": "subtle"}, "reference_needed", "reference"),
        ({"ai_system": "Painter"}, "invalid", "generated or edited"),
        ({"recipient": "x" * 201}, "too_long", "200 characters"),
        ({"recipient": [str(n) for n in range(10_001)]}, "too_many_recipients", "10,000"),
        ({"key": "00000000-0000-4000-8000-000000000000"}, "unknown_key", "key"),
    ],
)
def test_a_bad_option_is_named(member, nothing_left_behind, fields, code, cause):
    response = member.send("marks/", PICTURE, **fields)

    assert (response.status_code, response.json()["code"]) == (400, code)
    assert cause in response.json()["detail"]


def test_a_second_picture_in_one_request_is_not_silently_dropped(member):
    response = member.api.post("marks/", files=[("image", PICTURE), ("image", PICTURE)])

    assert "one file" in response.json()["detail"]


@pytest.mark.parametrize(
    ("path", "length"),
    [("marks/", settings.MAX_REQUEST_BYTES + 1), ("public/lookups/", 100_000_000)],
)
def test_an_oversized_upload_is_declined_before_it_is_sent(server, member, path, length):
    connection = HTTPConnection(urlsplit(server.url).netloc, timeout=PATIENCE_S)
    headers = {"Authorization": f"Bearer {member.token}", "Content-Length": str(length)}

    with closing(connection):
        connection.request("POST", f"/api/v1/{path}", headers=headers)
        response = connection.getresponse()

        assert (response.status, json.load(response)["code"]) == (413, "too_large")


def test_a_connection_outlives_an_upload_that_was_declined_unread(server):
    with closing(HTTPConnection(urlsplit(server.url).netloc, timeout=PATIENCE_S)) as connection:
        for _ in range(2):
            connection.request("POST", "/api/v1/marks/", body=bytes(5_000_000))
            assert json.load(connection.getresponse())["code"] == "not_authenticated"


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("GET", "nothing/", None, 404),
        ("GET", "assets/not-an-id/", None, 404),
        ("GET", "assets/?cursor=cD1ub25zZW5zZQ==", None, 404),
        ("GET", "assets/?since=yesterday", None, 400),
        ("PUT", "tokens/", None, 405),
        ("POST", "tokens/", "{", 400),
        ("POST", "tokens/", "[]", 400),
        ("POST", "marks/", "{}", 415),
    ],
)
def test_every_error_has_one_shape(member, method, path, body, status):
    headers = {"Content-Type": "application/json"}

    response = member.api.request(method, path, content=body, headers=headers)

    assert (response.status_code, response.json().keys()) == (status, {"code", "detail"})
