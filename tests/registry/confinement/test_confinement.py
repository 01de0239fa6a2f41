"""A real child, with a stand-in for a decoder that has been taken over."""

import os
import socket
import subprocess
from contextlib import ExitStack, closing

import psutil
import pytest
from django.test import override_settings

from registry.confinement.outside import Confined, Limits, Nursery
from registry.errors import DecoderCrashed, OverMemory, OverTime
from registry.services.upkeep.doctor import all_checks
from tests.registry.confinement import stand_in
from tests.registry.support import eventually
from watermark_engine.errors import Refusal

MODULES = [stand_in.__name__]
LIMITS = Limits(300_000_000, 30)


@pytest.fixture(scope="module")
def nursery():
    with closing(Nursery(MODULES, lambda: LIMITS)) as started:
        yield started


@pytest.fixture
def child(nursery):
    with Confined(nursery, bytes, b"file") as confined:
        yield confined


@pytest.fixture
def targets(tmp_path):
    with ExitStack() as stack:
        (canary := tmp_path / "canary").write_text("unread")
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        datagrams = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        datagrams.bind(("127.0.0.1", 0))
        stack.enter_context(socket.create_server(str(tmp_path / "s"), family=socket.AF_UNIX))
        neighbour = stack.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE))
        yield [
            (stand_in.read, canary),
            (os.listdir, tmp_path),
            (stand_in.write, tmp_path / "new"),
            (stand_in.empty, canary),
            (stand_in.open_up, canary),
            (stand_in.remove, canary),
            (stand_in.read, f"/proc/{neighbour.pid}/environ"),
            (stand_in.send_signal, neighbour.pid),
            (stand_in.start_program, None),
            (stand_in.connect, listener.getsockname()[1]),
            (stand_in.send_datagram, datagrams.getsockname()[1]),
            (stand_in.connect_by_path, tmp_path / "s"),
        ]


def test_a_child_can_reach_no_file_socket_or_process(child, targets):
    assert child.gaps == []
    assert [each for each in targets if child.call(stand_in.succeeds, *each)] == []
    assert all(stand_in.succeeds(None, *each) for each in targets)


def test_a_child_with_a_port_can_reach_that_and_no_more(nursery, targets):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        with Confined(nursery, bytes, port=port) as child:
            assert child.call(stand_in.succeeds, stand_in.connect, port)
            assert [each for each in targets if child.call(stand_in.succeeds, *each)] == []


def test_a_child_can_read_packages_but_not_the_checkout_that_they_are_in(child, pytestconfig):
    root = pytestconfig.rootpath
    assert child.call(stand_in.succeeds, stand_in.read, root / "registry" / "errors.py")
    assert not child.call(stand_in.succeeds, stand_in.read, root / "pyproject.toml")


def test_a_child_has_nothing_of_its_caller_or_of_another_child(monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "canary")
    monkeypatch.setenv("NULLGUARD_MASTER_KEY", "canary")
    monkeypatch.setattr(stand_in, "SECRET", "canary")
    with closing(Nursery(MODULES, lambda: LIMITS)) as nursery, Confined(nursery, bytes) as first:
        first.call(stand_in.remember, "another's picture")
        with Confined(nursery, bytes) as second:
            assert "canary" not in second.call(stand_in.environment).values()
            assert second.call(stand_in.secret) is None
            assert len(second.call(stand_in.open_files)) == 1


def test_pixels_refusals_and_errors_come_back(child):
    assert child.call(stand_in.pixels).tobytes() == b"flie"
    with pytest.raises(Refusal, match="It is damaged") as refusal:
        child.call(stand_in.refuse)
    assert refusal.value.code == "damaged"
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        child.call(stand_in.divide)


@pytest.mark.parametrize(
    ("fault", "seconds", "error"),
    [
        (stand_in.crash, 30, DecoderCrashed),
        (stand_in.hoard, 30, OverMemory),
        (stand_in.hang, 0.5, OverTime),
        (stand_in.stall_halfway, 0.5, OverTime),
        (stand_in.return_another_type, 30, DecoderCrashed),
        (stand_in.return_too_few_pixels, 30, DecoderCrashed),
        (stand_in.send_pickle, 30, DecoderCrashed),
    ],
)
def test_a_child_that_misbehaves_is_ended(nursery, monkeypatch, fault, seconds, error):
    monkeypatch.setattr(nursery, "limits", lambda: Limits(LIMITS.memory_bytes, seconds))
    with pytest.raises(error), Confined(nursery, bytes) as child:
        process = psutil.Process(child.call(stand_in.pid))
        child.call(fault)
    eventually(lambda: not process.is_running())


def test_a_child_is_answered_once_and_only_where_it_may_ask(nursery):
    with Confined(nursery, bytes) as child:
        assert child.call_answering(bytes.upper, stand_in.ask, 1) == [b"QUESTION"]
        with pytest.raises(DecoderCrashed):
            child.call_answering(bytes.upper, stand_in.ask, 2)
    with Confined(nursery, bytes) as child, pytest.raises(DecoderCrashed):
        child.call(stand_in.ask, 1)


@pytest.mark.parametrize("whole_nursery", [False, True])
def test_spares_or_a_nursery_that_were_killed_are_replaced(nursery, whole_nursery):
    with Confined(nursery, bytes) as child:
        parent = psutil.Process(child.call(stand_in.pid)).parent()
        eventually(lambda: len(parent.children()) == 2)
        victims = parent.children() + [parent] * whole_nursery
        for victim in victims:
            victim.kill()
        eventually(lambda: not any(v.is_running() and v.status() != "zombie" for v in victims))

    with Confined(nursery, bytes) as child:
        assert child.call(stand_in.pid)


def test_doctor_says_when_the_kernel_cannot_confine(tmp_path, monkeypatch):
    check = all_checks(False)["confinement"]
    assert list(check()) == []

    # The kernel then answers as one that has no such call.
    patch = "from registry.confinement import landlock; landlock._CREATE_RULESET = 9999"
    (tmp_path / "sitecustomize.py").write_text(patch)
    monkeypatch.syspath_prepend(tmp_path)

    (problem,) = check()
    assert "Landlock is missing" in problem.text


def test_doctor_says_when_the_data_folder_lies_among_the_packages(pytestconfig):
    with override_settings(DATA_DIR=pytestconfig.rootpath / "registry" / "static"):
        (problem,) = all_checks(False)["confinement"]()
    assert (problem.is_fault, "can read" in problem.text) == (True, True)
