"""Each test here has a registry of its own, which it is free to break."""

from contextlib import ExitStack
from itertools import count

import pytest

from tests.operations.deployment import Deployment
from tests.services import S3, Postgres, RabbitMQ, Redis


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as service:
        yield service


@pytest.fixture(scope="session")
def redis():
    with Redis() as service:
        yield service


@pytest.fixture(scope="session")
def s3():
    with S3() as service:
        yield service


@pytest.fixture(scope="session")
def rabbitmq():
    with RabbitMQ() as service:
        yield service


@pytest.fixture(params=["redis", "rabbitmq"])
def broker(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def deploy(request, tmp_path):
    """Makes an empty registry: "default" is one data folder, and "services" shares no disk."""
    numbers = count()

    def make(kind, **variables):
        if kind == "services":
            postgres, redis, s3 = map(request.getfixturevalue, ("postgres", "redis", "s3"))
            shared = postgres.new_database() | redis.variables | s3.new_folder()
            variables = shared | {"NULLGUARD_MASTER_KEY": "5a" * 32} | variables
        return stack.enter_context(Deployment(tmp_path / f"registry{next(numbers)}", variables))

    with ExitStack() as stack:
        yield make
