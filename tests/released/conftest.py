"""Every test here runs for every release's folder, and with TEST_SERVICES=1 on PostgreSQL."""

import os
from contextlib import ExitStack

import pytest

from tests.released.installation import RELEASES, Installation
from tests.services import Postgres


@pytest.fixture(scope="session", params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture(scope="session")
def database_server():
    with ExitStack() as stack:
        yield stack.enter_context(Postgres()) if os.environ.get("TEST_SERVICES") else None


@pytest.fixture
def old(release, database_server, tmp_path):
    with Installation(release, tmp_path / "old", database_server) as installation:
        yield installation.unpack()


@pytest.fixture
def empty(release, database_server, tmp_path):
    with Installation(release, tmp_path / "empty", database_server, "C.UTF-8") as installation:
        yield installation
