"""A hostile file, a full disk or a lost server harms as little as it can, and says what it did."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.operations.deployment import picture, traced
from tests.registry.support import eventually, finish, result_of

NO_WAIT = {"Prefer": ""}
HOSTILE = os.pathsep.join([str(Path(__file__).with_name("hostile_decoder")), *sys.path])


def error_of(job):
    return job["status"], job["error"]["code"]


def test_a_file_that_crashes_its_worker_fails_its_own_job_and_no_other(deploy):
    registry = deploy("services").start(PYTHONPATH=HOSTILE)
    admin, names = registry.admin, [f"desk {number}" for number in range(80)]
    # The worker answers the lookup between two of this job's copies, and dies holding both.
    paused = admin.send("marks/", picture(1), headers=NO_WAIT, recipient=names)
    eventually(lambda: registry.count("job", "steps_done > 0"))
    hostile = admin.send("lookups/", picture(2) + b"crash", headers=NO_WAIT)
    queued = admin.send("marks/", picture(3), headers=NO_WAIT)

    assert error_of(finish(admin.api, hostile)) == ("failed", "worker_crashed")
    assert len(result_of(finish(admin.api, paused))["copies"]) == len(names)
    assert len(result_of(finish(admin.api, queued))["copies"]) == 1
    assert registry.sql(
        "SELECT max(failures), max(attempt) > 1 FROM registry_job WHERE kind = 'mark'"
    ) == [(0, True)]
    registry.require_no_orphans()


@pytest.mark.parametrize(
    ("fault", "limit", "code"),
    [
        (b"hang", {"NULLGUARD_JOB_SECONDS": 6}, "time_limit"),
        (b"hoard", {"NULLGUARD_WORKER_MEMORY_MB": 1400}, "memory_limit"),
    ],
)
def test_a_job_that_passes_a_limit_is_stopped(deploy, fault, limit, code):
    registry = deploy("default").start(PYTHONPATH=HOSTILE, **limit)

    assert error_of(registry.admin.job("marks/", picture(1) + fault)) == ("failed", code)
    assert len(registry.admin.mark(picture(2))["copies"]) == 1


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=3m", "tmpfs", disk]).returncode:
        assert not os.environ.get("CI"), "The disk could not be mounted."
        pytest.skip("Mounting a small disk needs root.")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with pytest.raises(OSError, match="No space"), (disk / "filler").open("ab") as filler:
        filler.write(bytes(32 * 2**20))


def test_a_full_disk_gives_a_clear_error_and_no_half_recorded_copy(deploy, small_disk):
    registry = deploy("default")
    registry.data.mkdir()
    (registry.data / "files").symlink_to(small_disk)
    admin = registry.start().admin

    # The upload fits, and so would the first few copies.
    job = admin.job("marks/", picture(1, 512), recipient=list("abcdefghijklmnop"))

    assert error_of(job) == ("failed", "storage_full")
    assert registry.count("asset") == registry.count("copy") == 0
    registry.require_no_orphans()

    fill(small_disk)
    response = admin.send("marks/", picture(2))

    assert (response.status_code, response.json()["code"]) == (507, "storage_full")
    (small_disk / "filler").unlink()
    (copy,) = admin.mark(picture(2))["copies"]
    assert traced(admin, admin.download(copy)) == [copy["id"]]
    registry.require_no_orphans()


def test_on_a_full_disk_reading_starting_and_deleting_still_work(deploy, small_disk):
    registry = deploy("default")
    registry.data.symlink_to(small_disk)
    subprocess.run(["mount", "-o", "remount,size=30m", small_disk], check=True)
    admin = registry.start().admin
    (copy,) = admin.mark(picture(1))["copies"]
    marked, spare = admin.download(copy), admin.mark(picture(2))["asset"]

    job = admin.job("marks/", picture(3, 1400), recipient=list("abcdefghijkl"))
    assert error_of(job) == ("failed", "storage_full")

    # Something else takes all that is left, while the registry runs and again while it is down.
    fill(small_disk)
    response = admin.send("marks/", picture(4))
    assert (response.status_code, response.json()["code"]) == (507, "storage_full")
    assert admin.download(copy) == marked
    registry.kill()
    fill(small_disk)
    registry.start()
    assert admin.download(copy) == marked
    assert admin.api.delete(f"assets/{spare}/").status_code == 204
    assert "disk is full" in registry.run("doctor").stdout

    (small_disk / "filler").unlink()
    assert traced(admin, marked) == [copy["id"]]
    registry.require_no_orphans()


def test_unreachable_storage_gives_a_clear_error_and_no_half_recorded_copy(deploy, s3):
    registry = deploy("services").start()
    admin = registry.admin
    (earlier,) = admin.mark(picture(1))["copies"]
    running = admin.send(
        "marks/", picture(2), headers=NO_WAIT, recipient=list(map(str, range(300)))
    )
    eventually(lambda: registry.count("job", "status = 'running' AND steps_done > 1"))

    s3.kill()
    try:
        for response in (admin.send("marks/", picture(3)), admin.api.get(earlier["download_url"])):
            assert (response.status_code, response.json()["code"]) == (503, "storage_unavailable")
        assert error_of(finish(admin.api, running)) == ("failed", "storage_unavailable")
        assert "cannot reach its file storage" in registry.run("doctor").stderr
    finally:
        s3.start()

    assert registry.count("asset") == registry.count("copy") == 1
    eventually(lambda: admin.api.get(earlier["download_url"]).is_success)
    assert traced(admin, admin.download(earlier)) == [earlier["id"]]
    registry.require_no_orphans()


def test_a_database_that_is_down_is_named_and_needs_no_restart(deploy, postgres):
    admin = deploy("services").start().admin

    postgres.kill()
    try:
        response = admin.send("marks/", picture(1))
        page = admin.api.get(admin.api.base_url.join("/public/"))
    finally:
        postgres.start()

    assert (response.status_code, response.json()["code"]) == (503, "database_unavailable")
    assert (page.status_code, "cannot use its database" in page.text) == (503, True)
    assert len(admin.mark(picture(1))["copies"]) == 1
