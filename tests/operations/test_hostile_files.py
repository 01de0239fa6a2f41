"""A file that takes over its decoder reaches nothing, and harms no job but its own."""

import select
import socket

from tests.operations.deployment import picture, traced
from tests.operations.test_faults import HOSTILE, NO_WAIT, error_of
from tests.registry.support import eventually, finish, result_of


def test_a_hostile_file_costs_only_its_own_job(deploy):
    limits = {"NULLGUARD_JOB_SECONDS": 10, "NULLGUARD_WORKER_MEMORY_MB": 1400}
    registry = deploy("default").start(PYTHONPATH=HOSTILE, **limits)
    admin, (worker,) = registry.admin, eventually(registry.workers)
    (canary := registry.data / "canary").write_text("unread")
    bystander = admin.send("marks/", picture(1), headers=NO_WAIT, recipient=list("abcdefgh"))

    def send(address, fault):
        return admin.job(address, picture(2) + fault + b" in the decoder")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        fault = f"\n{canary}\n{listener.getsockname()[1]}\npry".encode()
        for address in ("marks/", "lookups/"):
            assert send(address, fault)["error"] == {"code": "pried", "detail": "Reached []"}
        assert select.select([listener], [], [], 0)[0] == []
    assert error_of(send("lookups/", b"crash")) == ("failed", "worker_crashed")
    assert error_of(send("marks/", b"hoard")) == ("failed", "memory_limit")
    assert error_of(send("lookups/", b"hang")) == ("failed", "time_limit")

    copy = result_of(finish(admin.api, bystander))["copies"][0]
    assert traced(admin, admin.download(copy)) == [copy["id"]]
    assert registry.workers() == [worker]
    assert registry.count("job", "attempt > 1") == 1

    # Nothing is left of a worker that is killed outright.
    family = worker.children(recursive=True)
    worker.kill()
    assert family
    eventually(lambda: not any(p.is_running() and p.status() != "zombie" for p in family))
