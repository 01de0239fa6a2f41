"""The API against its own description, with generated requests and with real records."""

import io
from contextlib import suppress
from urllib.parse import unquote

import pytest
import schemathesis
from django.core.management import call_command
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.errors import Unsatisfiable
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from registry.models import Role
from tests.registry.api.access_table import API_ROWS, OK, World

CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
EXAMPLES = 6
UNDESCRIBED = ("metrics", "healthz", "api:schema", "api:docs")


@pytest.fixture(scope="module")
def schema(server):
    return schemathesis.openapi.from_url(f"{server.url}/api/schema/")


@pytest.fixture(scope="module")
def world(new_person, anonymous, new_picture):
    admin = new_person(Role.ADMIN)
    return World(admin, admin, anonymous, new_picture)


def test_the_description_is_valid_and_complete():
    call_command("spectacular", validate=True, fail_on_warn=True, stdout=io.StringIO())


@pytest.mark.parametrize("mode", schemathesis.GenerationMode, ids=lambda mode: mode.value)
def test_generated_requests_meet_no_error_or_mismatch(schema, world, public, mode):
    operations = [found.ok() for found in schema.get_all_operations()]
    assert len(operations) > 40

    for operation in operations:
        fuzz(operation, world, mode)


def fuzz(operation, world, mode):
    @settings(
        max_examples=EXAMPLES,
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy(generation_mode=mode))
    def check(case):
        # A random id would never get past "not found" to the rest of the request.
        if case.method in ("POST", "PATCH") and "/assets/" in case.path:
            case.path_parameters["id"] = world.asset
        if "/users/{id}/" in case.path:
            case.path_parameters["id"] = str(world.spare_user)
        headers = {"Authorization": f"Bearer {world.admin.token}", "Prefer": ""}
        case.call_and_validate(headers=headers, checks=CHECKS)

    # Some operations take no input that could be made wrong.
    with suppress(Unsatisfiable):
        check()


def test_real_answers_match_the_description(server, schema, world, public):
    """Generated requests are mostly declined. The access table's are real, and succeed."""
    rows = [row for row in API_ROWS if OK in row.expected and row.name not in UNDESCRIBED]
    world.owner.api.patch("users/me/", json={"list_all": True}).raise_for_status()

    for row in rows:
        url, data = world.request(row)
        if "image" in data:
            request = {"files": {"image": data.pop("image").read()}, "data": data}
        else:
            request = {"params" if row.method == "GET" else "json": data}
        built = world.owner.api.build_request(row.method, server.url + url, **request)
        built.read()
        response = world.owner.api.send(built)
        world.forget_spares()

        response.raise_for_status()
        operation = schema.find_operation_by_path(row.method, unquote(url))
        operation.Case().validate_response(response, checks=CHECKS)
