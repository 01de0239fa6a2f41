"""Every URL, as each kind of viewer.

Each is signed in with a session, which no scope limits, so the table shows what roles allow.
"""

import json

import pytest
from django.test import Client
from django.urls import URLResolver, get_resolver, reverse

from tests.browser.access_rows import PAGE_ROWS
from tests.registry.api.access_table import API_ROWS, OK, VIEWERS, World

ROWS = API_ROWS + PAGE_ROWS


@pytest.fixture(scope="module")
def world(new_person, admin, anonymous, new_picture):
    return World(new_person(), admin, anonymous, new_picture)


@pytest.fixture(scope="module")
def people(world, new_person, investigator, admin):
    return dict(zip(VIEWERS, (None, new_person(), world.owner, investigator, admin), strict=True))


def status(row, world, person):
    client = Client(SERVER_NAME="localhost")
    if person:
        client.force_login(person.user)
    url, data = world.request(row)
    if row.method != "GET" and url.startswith("/api/") and "image" not in data:
        response = client.generic(row.method, url, json.dumps(data), "application/json")
    else:
        response = getattr(client, row.method.lower())(url, data)
    if response.get("Location", "").startswith(f"{reverse('account_login')}?next="):
        return 401
    if response.status_code >= 400:
        return response.status_code
    if row.method != "GET":
        world.forget_spares()
    return OK


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_access(row, world, people, public):
    seen = {viewer: status(row, world, person) for viewer, person in people.items()}

    assert seen == dict(zip(VIEWERS, row.expected, strict=True))


def routes(patterns, namespace=""):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            inner = f"{namespace}{pattern.namespace}:" if pattern.namespace else namespace
            yield from routes(pattern.url_patterns, inner)
        else:
            yield f"{namespace}{pattern.name or pattern.pattern}", pattern.callback


def test_every_url_has_a_row():
    missing = []
    for name, view in routes(get_resolver().url_patterns):
        tested = {row.method for row in ROWS if row.name == name}
        methods = {method.upper() for method in getattr(view, "actions", ())} - {"HEAD"}
        if not tested or methods - tested:
            missing.append((name, methods - tested))

    assert missing == []
