"""Fixtures for every test that needs the running registry."""

import os
import zlib
from collections import Counter
from functools import cache
from itertools import count

import pytest
from django.contrib.auth.hashers import make_password

from registry.models import Allowance, Role, Site
from registry.services.accounts import keys, tokens, users
from tests.pictures import photo
from tests.registry.support import PASSWORD, Person, api_client, encode, running_server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with running_server(tmp_path_factory.mktemp("server") / "log.txt") as running:
        yield running


@pytest.fixture(scope="session")
def new_person(server):
    """Makes a user with a password, a key and a token of every scope that their role allows."""
    numbers, people = count(1), []
    hashed = cache(make_password)

    def make(role=Role.MEMBER, username=None):
        user = users.add(None, username or f"{role}{next(numbers)}", role)
        user.password = hashed(PASSWORD)
        user.save()
        _, token = tokens.create(user, "tests", tokens.scopes_for(user))
        people.append(Person(user, keys.add(None, user), token, api_client(server.url, token)))
        return people[-1]

    yield make
    for person in people:
        person.api.close()


@pytest.fixture
def member(new_person):
    return new_person()


@pytest.fixture(scope="session")
def investigator(new_person):
    return new_person(Role.INVESTIGATOR)


@pytest.fixture(scope="session")
def admin(new_person):
    return new_person(Role.ADMIN)


@pytest.fixture(scope="session")
def anonymous(server):
    with api_client(server.url) as client:
        yield client


@pytest.fixture(scope="session")
def new_picture():
    """Makes a PNG that no other test has. Its seed follows from the running test's name."""
    made = Counter()

    def make(width=384, height=320):
        test = os.environ["PYTEST_CURRENT_TEST"]
        made[test] += 1
        seed = zlib.crc32(f"{test} {made[test]}".encode())
        return encode(photo(seed, width, height), compress_level=1)

    return make


@pytest.fixture
def public():
    """Switches public lookups on, with nobody's allowance used."""
    Allowance.objects.all().delete()
    Site.objects.update(public_lookups=True)
    yield
    Site.objects.update(public_lookups=False)
