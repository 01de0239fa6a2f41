"""Callers who wait, stall or hang up take nothing from anyone else."""

import json
import select
import socket
import uuid
from contextlib import ExitStack
from http.client import HTTPResponse
from urllib.parse import urlsplit

import httpx
import pytest

from registry.infra import turns
from registry.models import Job
from registry.services.jobs import leases, waiting

CROWD = 2 * turns.TURNS + 6


@pytest.fixture
def call(server):
    """Sends the start of a request on a connection of its own, and returns the connection."""
    address = urlsplit(server.url)

    def send(line, body=b"", **headers):
        connection = stack.enter_context(socket.create_connection((address.hostname, address.port)))
        lines = [f"{name.replace('_', '-')}: {value}" for name, value in headers.items()]
        head = "\r\n".join([f"{line} HTTP/1.1", "Host: localhost", *lines, "", ""])
        connection.sendall(head.encode() + body)
        return connection

    with ExitStack() as stack:
        yield send


def answer(connection, patience_s=waiting.LONGEST_WAIT_S / 2):
    connection.settimeout(patience_s)
    response = HTTPResponse(connection)
    response.begin()
    return response.status, json.load(response)


@pytest.fixture
def held(member):
    """A job that runs until the test ends it."""
    job = leases.claim(Job.objects.create(kind="mark", queue="none", user=member.user).id)
    yield job
    Job.objects.filter(id=job.id).delete()


def wait_for(call, person, job):
    bearer = f"Bearer {person.token}"
    return call(f"GET /api/v1/jobs/{job.id}/", Authorization=bearer, Prefer="wait=60")


def test_others_are_answered_while_a_crowd_waits_and_stalls(server, call, member, held):
    form = {"Content_Type": "multipart/form-data; boundary=x", "Content_Length": 100_000}
    waiters = [wait_for(call, member, held) for _ in range(CROWD)]
    stalled = [
        call("POST /accounts/login/", b"--x", Cookie=f"csrftoken={uuid.uuid4().hex}", **form)
        for _ in range(CROWD)
    ]
    stalled += [
        call("POST /api/v1/marks/", b"--x", Authorization=f"Bearer {member.token}", **form)
        for _ in range(CROWD)
    ]

    assert member.api.get(f"{server.url}/healthz").status_code == 200
    assert member.get("users/me/")["id"] == member.id
    assert select.select(waiters + stalled, [], [], 0)[0] == []

    leases.give_up(held, Job.Status.FAILED, "ended", "By the test.")
    assert {answer(waiter)[1]["status"] for waiter in waiters} == {"failed"}


def test_a_wait_ends_when_its_caller_hangs_up(call, member, held):
    waiter = wait_for(call, member, held)

    waiter.shutdown(socket.SHUT_WR)

    assert answer(waiter)[1]["status"] == "running"


def test_an_upload_with_no_token_is_answered_before_it_has_arrived(call):
    assert answer(call("POST /api/v1/marks/", Content_Length=100_000))[0] == 401


def test_a_form_that_is_cut_short_makes_no_job(call, member, new_picture):
    picture, names = ("image", ("a.png", new_picture())), ["Acme", "Globex"]
    form = httpx.Request("POST", "/", files=[picture, *(("recipient", (None, n)) for n in names)])
    body = form.read()
    sent = call(
        "POST /api/v1/marks/",
        body[: body.index(b"Globex") + 3],
        Authorization=f"Bearer {member.token}",
        Content_Type=form.headers["Content-Type"],
        Content_Length=len(body),
    )

    sent.shutdown(socket.SHUT_WR)

    assert answer(sent)[0] == 400
    assert not member.user.jobs.exists()


def test_too_many_recipient_fields_are_told_the_limit(member, new_picture):
    error = member.send("marks/", new_picture(), recipient=list(map(str, range(12_000)))).json()

    assert (error["code"], "10,000 recipients" in error["detail"]) == ("too_many_recipients", True)
