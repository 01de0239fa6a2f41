"""Copies that are already out in the world are still traced after a restore or a new master key."""

import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

import psutil
import psycopg
import pytest

from tests.operations.deployment import picture, traced
from tests.registry.support import api_client, eventually
from tests.services import kill_tree

OLD_KEY, NEW_KEY = "5a" * 32, "c3" * 32


def publish(registry):
    """Copies' files by id: two with a reference, and one with none."""
    admin = registry.admin
    copies = admin.mark(picture(1, 384), recipient=["Acme", "Globex"])["copies"]
    copies += admin.mark(picture(2, 512), keep_reference=False)["copies"]
    return {copy["id"]: admin.download(copy) for copy in copies}


def require_traced(registry, published):
    for id, marked in published.items():
        assert traced(registry.admin, marked) == [id]
        assert registry.admin.lookup(marked)["credentials"]["state"] == "ours"
    assert len(registry.admin.mark(picture(3))["copies"]) == 1
    assert "FAULT" not in registry.output("doctor", "--deep")


def churn(admin, done):
    """Adds and deletes assets until told to stop."""
    for seed in count(100):
        asset = admin.mark(picture(seed))["asset"]
        if seed % 2:
            admin.api.delete(f"assets/{asset}/").raise_for_status()
        if done.is_set():
            return


@contextmanager
def in_use(registry):
    done = threading.Event()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(churn, registry.admin, done)
        try:
            yield
        finally:
            done.set()
        running.result()


def move_admin(old, new):
    new.admin = replace(old.admin, api=api_client(new.url, old.admin.token))


@pytest.mark.parametrize(("source", "target"), [("default", "services"), ("services", "default")])
def test_backup_wipe_and_restore(deploy, tmp_path, source, target):
    old = deploy(source, NULLGUARD_MASTER_KEY=OLD_KEY).start()
    published, backup = publish(old), tmp_path / "backup"
    with in_use(old):
        assert "MASTER KEY IS NOT IN IT" in old.output("backup", backup)
    assert "never overwrites" in old.run("restore", backup).stderr
    old.kill()
    shutil.rmtree(old.folder)

    everything = b"".join(path.read_bytes() for path in backup.rglob("*") if path.is_file())
    assert not any(
        secret in everything for secret in (OLD_KEY.encode(), bytes.fromhex(OLD_KEY), b"Globex")
    )
    new = deploy(target, NULLGUARD_MASTER_KEY=OLD_KEY)
    assert (
        "needs the key with the id"
        in new.run("restore", backup, NULLGUARD_MASTER_KEY=NEW_KEY).stderr
    )
    part = backup / "rows" / json.loads((backup / "backup.json").read_bytes())["parts"][1]
    part.write_bytes((intact := part.read_bytes())[:-1])
    assert "backup is damaged" in new.run("restore", backup).stderr
    part.write_bytes(intact)
    new.output("restore", backup)
    move_admin(old, new.start())

    require_traced(new, published)
    new.expire_cut_off_uploads()
    new.require_no_orphans()


def test_a_backup_adds_only_what_is_new_and_earlier_ones_can_still_be_restored(deploy, tmp_path):
    old, backup = deploy("default", NULLGUARD_MASTER_KEY=OLD_KEY).start(), tmp_path / "backup"
    first, gone = (old.admin.mark(picture(seed))["copies"][0] for seed in (1, 2))

    def written():
        return {path: path.stat().st_mtime_ns for path in backup.glob("[fr]*/**/" + "?" * 32)}

    old.output("backup", backup)
    before = written()
    old.admin.api.delete(f"assets/{gone['asset']}/").raise_for_status()
    (later,) = old.admin.mark(picture(3))["copies"]
    marked = {copy["id"]: old.admin.download(copy) for copy in (first, later)}
    old.output("backup", backup)

    added = [path.relative_to(backup).parts[0] for path in written().keys() - before.keys()]
    parts = json.loads((backup / "backup.json").read_bytes())["parts"]
    assert written().items() > before.items()
    assert (added.count("files"), added.count("rows") < len(parts)) == (6, True)

    (earlier,) = backup.glob("earlier/*")
    ((file,),) = old.sql(f"SELECT file_id FROM registry_copy WHERE sha256 = '{later['sha256']}'")
    rotten = backup / "files" / file[:2] / file
    with rotten.open("r+b") as damaging:
        damaging.write(bytes(40))
    os.utime(rotten, (0, 0))
    old.output("backup", "--verify", backup)
    old.kill()
    stranger = deploy("default", NULLGUARD_MASTER_KEY=OLD_KEY)
    stranger.output("admin-token", "someone")
    assert "another registry's backup" in stranger.run("backup", backup).stderr

    new, then = (deploy("default", NULLGUARD_MASTER_KEY=OLD_KEY) for _ in range(2))
    then.output("restore", earlier)
    assert (then.count("asset"), then.count("asset", "deleted_at IS NULL")) == (2, 2)
    new.output("restore", backup)
    move_admin(old, new.start())
    assert [traced(new.admin, data) for data in marked.values()] == [[id] for id in marked]


def test_a_file_that_is_deleted_during_a_backup_is_still_in_it(deploy, s3, tmp_path):
    old, backup = deploy("services").start(), tmp_path / "backup"
    (copy,) = old.admin.mark(picture(1))["copies"]
    marked = old.admin.download(copy)
    old.admin.mark(picture(2), recipient=list(map(str, range(25))))

    process = psutil.Process(old.spawn("backup", backup).pid)
    while not (backup / "files").exists():
        assert old.processes[-1].poll() is None
    process.suspend()
    old.admin.api.delete(f"assets/{copy['asset']}/").raise_for_status()
    assert not (backup / "backup.json").exists()
    process.resume()

    assert old.processes[-1].wait() == 0
    eventually(lambda: not old.count("blob", "expires_at IS NOT NULL"))
    old.kill()
    new = deploy("services")
    new.output("restore", backup)
    move_admin(old, new.start())
    assert traced(new.admin, marked) == [copy["id"]]


def test_rotation_on_one_machine_needs_one_command_and_no_restart(deploy, tmp_path):
    registry = deploy("default").start()
    published, key_file = publish(registry), registry.data / "master-key.txt"
    old_key = key_file.read_text()
    registry.output("backup", tmp_path / "backup")

    with in_use(registry):
        registry.output("master-key", "rotate")

    (retired,) = registry.data.glob("master-key.retired-*")
    assert retired.read_text() == old_key
    assert old_key not in key_file.read_text()
    retired = retired.rename(tmp_path / "retired.txt")
    registry.kill()
    require_traced(registry.start(), published)
    assert "does not open" in registry.run("doctor", NULLGUARD_MASTER_KEY_FILE=retired).stderr
    deploy("default", NULLGUARD_MASTER_KEY_FILE=retired).output("restore", tmp_path / "backup")


def test_a_rotation_across_machines_is_killed_and_resumed(deploy):
    registry = deploy("services").start()
    published, both = publish(registry), f"{NEW_KEY},{OLD_KEY}"
    assert "Give key" in registry.run("master-key", "rotate", NULLGUARD_MASTER_KEY=both).stderr
    registry.kill()
    registry.sql("DELETE FROM registry_worker")
    registry.variables["NULLGUARD_MASTER_KEY"] = both
    registry.start()

    # The rotation stops at a row that is locked, with some secrets moved and some not.
    with psycopg.connect(registry.variables["NULLGUARD_DATABASE_URL"]) as obstacle:
        obstacle.execute("SELECT 1 FROM registry_blob FOR SHARE")
        rotation = registry.spawn("master-key", "rotate")
        stuck = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'transactionid'"
        eventually(lambda: registry.sql(stuck))
        kill_tree(rotation.pid)

    wrappers = (
        "SELECT substr(wrapped, 1, 6) FROM registry_key"
        " UNION SELECT substr(wrapped_key, 1, 6) FROM registry_blob"
    )
    assert len(registry.sql(wrappers)) == 2
    assert "needs the key" in registry.run("worker", NULLGUARD_MASTER_KEY=NEW_KEY).stderr
    assert "rotation is unfinished" in registry.output("doctor")
    require_traced(registry, published)

    registry.output("master-key", "rotate")

    registry.kill()
    registry.variables["NULLGUARD_MASTER_KEY"] = NEW_KEY
    require_traced(registry.start(), published)


def test_start_up_refuses_a_missing_key_and_the_wrong_storage(deploy, s3, tmp_path):
    registry = deploy("services")
    # Several machines may be the first at once.
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: registry.output("admin-token", name), "abc"))
    assert registry.count("certificate") == 1

    for variables, cause in (
        ({"NULLGUARD_MASTER_KEY": ""}, "master key is missing"),
        ({"NULLGUARD_MASTER_KEY": NEW_KEY}, "master key does not open"),
        ({"NULLGUARD_S3_BUCKET": ""}, "not this registry's storage"),
        (s3.new_folder(), "not this registry's storage"),
        ({"NULLGUARD_DATABASE_URL": "mysql://db/x"}, "must start with postgres://"),
        ({"NULLGUARD_JOB_SECONDS": "ten"}, "bad value"),
    ):
        done = registry.run("worker", **variables)
        assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (
            1,
            True,
            False,
        )
    assert not list(registry.folder.rglob("master-key*"))
