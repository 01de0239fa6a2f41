"""When a registry is upgraded, when it is left alone, and what a restore refuses."""

import json
import shutil
import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from django.apps import apps
from django.db.models import JSONField

from registry.models import Allowance, AuditEvent, Site
from registry.services.upkeep import upgrades
from watermark_engine.presets import PROFILE


def refusal(done):
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    return done.stderr


def contents(backup):
    return json.loads((backup / "backup.json").read_bytes())


@pytest.fixture
def outdated(old):
    if old.migrations() == upgrades.applied():
        pytest.skip("There has been no migration since this release.")
    return old


def test_doctor_and_backup_leave_the_registry_to_the_release_that_made_it(outdated, tmp_path):
    before = outdated.state()

    examined = outdated.run("doctor", "--deep")
    outdated.output("backup", tmp_path / "backup")

    if outdated.postgres:
        assert "To upgrade it" in refusal(examined)
    else:
        assert (examined.returncode, "files: ok" in examined.stdout) == (0, True), examined.stderr
        assert "upgraded copy" in examined.stderr
        assert "is intact" in outdated.output("audit", "verify")
    assert "To upgrade it" in refusal(outdated.run("audit", "checkpoint"))
    assert outdated.state() == before
    made, released = contents(tmp_path / "backup"), contents(outdated.release / "backup")
    same = ("format", "registry", "migrations", "master_keys", "parts")
    assert made.keys() == released.keys()
    assert [made[name] for name in same] == [released[name] for name in same]


def test_an_upgrade_waits_for_the_right_key_and_for_the_old_processes_to_stop(outdated):
    before, url = outdated.state(), outdated.variables.get("NULLGUARD_DATABASE_URL")
    # An idle connection is all that shows of a web server with no workers.
    server = psycopg.connect(url) if url else sqlite3.connect(outdated.data / "registry.sqlite3")

    with closing(server):
        server.execute("SELECT 1 FROM registry_job").fetchall()
        server.commit()
        assert "is in use by" in refusal(outdated.run("admin-token", "operator"))
    wrong = outdated.run("admin-token", "operator", NULLGUARD_MASTER_KEY="5a" * 32)
    assert "does not open" in refusal(wrong)
    assert outdated.state() == before

    done = outdated.run("admin-token", "operator")

    assert (done.stdout.startswith("ngt_"), "Upgrading" in done.stderr) == (True, True)
    assert outdated.migrations() == upgrades.applied()
    # 0.1.0 runs only if this file is the registry's id and no more.
    id, warning = (outdated.data / "files" / "registry.txt").read_text().splitlines()
    assert (id, "0.1.0" in warning) == (contents(outdated.release / "backup")["registry"], True)


def test_an_operators_own_profile_stays_active(outdated):
    outdated.sql(
        "INSERT INTO registry_profile (number, created_at, packed, card, figures, passed)"
        " VALUES (1000, '2026-01-01 00:00:00', '', '{}', '{}', TRUE)",
        "UPDATE registry_site SET profile_id = 1000",
    )

    outdated.output("admin-token", "operator")

    *shipped, own = outdated.output("profile", "list").splitlines()
    assert (len(shipped), own.split()[0], own.split()[-1]) == (PROFILE, "1000", "active")


def test_a_child_that_is_restarted_with_new_code_does_not_use_the_old_tables(outdated):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for child in (["workers"], ["registry.runtime.server", str(listener.fileno()), "1"]):
            done = subprocess.run(
                [sys.executable, "-m", *child],
                capture_output=True,
                text=True,
                env=outdated.environment(),
                pass_fds=[listener.fileno()],
                timeout=240,
            )

            assert (done.returncode > 0, "To upgrade it" in done.stderr) == (True, True), child


def test_machines_that_start_together_upgrade_once(outdated, tmp_path):
    folders = [outdated.data] * 3
    if outdated.postgres:
        folders = [shutil.copytree(outdated.data, tmp_path / name) for name in "abc"]

    def start(folder):
        return outdated.run("admin-token", "operator", NULLGUARD_DATA_DIR=folder)

    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(start, folders))

    assert [done.returncode for done in runs] == [0] * 3, [done.stderr for done in runs]
    assert sum("Upgrading" in done.stderr for done in runs) == 1


def test_a_later_releases_database_is_refused(old):
    old.sql(
        "INSERT INTO django_migrations (app, name, applied)"
        " VALUES ('registry', '9999_later', '2030-01-01 00:00:00')"
    )
    before = old.state()

    assert "Install that release again" in refusal(old.run("up", "--port", 0))
    assert old.state() == before


def test_a_later_releases_backup_is_refused_before_anything_is_written(empty, tmp_path):
    released = contents(empty.release / "backup")
    later = {"migrations": [*released["migrations"], "9999_later"], "more": 1}

    for change in (later, {"format": "nullguard-backup-99"}):
        (tmp_path / "backup.json").write_text(json.dumps(released | change))

        assert "A later release" in refusal(empty.run("restore", tmp_path))
    assert not (empty.data / "files").exists()


def test_a_restore_that_is_cut_short_opens_for_nothing_and_can_be_repeated(empty, tmp_path):
    backup = shutil.copytree(empty.release / "backup", tmp_path / "backup")
    last_part = backup / "rows" / str(contents(backup)["parts"] - 1)
    last_part.write_bytes(b"")
    assert "backup is damaged" in refusal(empty.run("restore", backup))
    assert empty.count("user") == 0
    assert "only partly restored" in refusal(empty.run("admin-token", "operator"))

    # This time the rows go in, and then the storage fails.
    (blocked := empty.data / "files" / next(backup.glob("files/*")).name).touch()
    assert "storage" in refusal(empty.run("restore", empty.release / "backup"))
    assert empty.count("copy") > 0
    assert "only partly restored" in refusal(empty.run("admin-token", "operator"))
    blocked.unlink()

    empty.output("restore", empty.release / "backup")

    assert "files: ok" in empty.output("doctor", "--deep")
    assert empty.count("auditevent", "action = 'backup.restored'") == 1
    assert "never overwrites" in refusal(empty.run("restore", empty.release / "backup"))


def test_an_upgraded_registry_is_backed_up_and_restored_row_for_row(old, empty, tmp_path):
    old.output("certificate", "roll")
    old.output("backup", tmp_path / "backup")

    empty.output("restore", tmp_path / "backup")

    for model in apps.get_app_config("registry").get_models(include_auto_created=True):
        # JSON may be written anew, with its version. The log has one event more, the restore.
        fields = (one for one in model._meta.concrete_fields if not isinstance(one, JSONField))
        columns = ", ".join(f'"{field.column}"' for field in fields)
        query = f"SELECT {columns} FROM {model._meta.db_table} ORDER BY {model._meta.pk.column}"
        if model not in (Allowance, AuditEvent, Site):
            assert empty.sql(query) == old.sql(query), model
    assert "is intact" in empty.output("audit", "verify", old.release / "checkpoint.json")
