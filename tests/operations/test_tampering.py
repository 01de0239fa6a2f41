"""Someone with write access to the database, or to the storage, but with no master key."""

import sqlite3

import psycopg
import pytest

from tests.operations.deployment import picture
from tests.registry.support import eventually

EVENTS = "registry_auditevent"
UNGUARD = {
    "default": [f"DROP TRIGGER {EVENTS}_no_{change}" for change in ("update", "delete")],
    "services": [f"DROP TRIGGER append_only ON {EVENTS}"],
}
LAST = f"(SELECT max(id) FROM {EVENTS})"
ALTERATIONS = [
    ([f"UPDATE {EVENTS} SET action = 'user.changed' WHERE id = 3"], "Event 3 was changed"),
    ([f"UPDATE {EVENTS} SET details = '{{}}' WHERE id = 2"], "Event 2 was changed"),
    ([f"DELETE FROM {EVENTS} WHERE id = 4"], "Event 4 is missing"),
    (
        [
            f"UPDATE {EVENTS} SET id = -id WHERE id IN (3, 4)",
            f"UPDATE {EVENTS} SET id = 7 + id WHERE id < 0",
        ],
        "Event 3 was changed or moved",
    ),
    ([f"DELETE FROM {EVENTS} WHERE id = {LAST}"], "is missing"),
    (
        [
            f"DELETE FROM {EVENTS} WHERE id = {LAST}",
            f"UPDATE registry_site SET audit_length = {LAST}",
        ],
        "later ones were removed",
    ),
]


def save(registry):
    registry.sql(
        f"CREATE TABLE events AS SELECT * FROM {EVENTS}",
        "CREATE TABLE site AS SELECT * FROM registry_site",
    )


def roll_back(registry):
    registry.sql(
        f"DELETE FROM {EVENTS}",
        f"INSERT INTO {EVENTS} SELECT * FROM events",
        "DELETE FROM registry_site",
        "INSERT INTO registry_site SELECT * FROM site",
    )


@pytest.mark.parametrize("kind", UNGUARD)
def test_an_edited_removed_or_reordered_audit_row_is_detected(deploy, kind, tmp_path):
    registry = deploy(kind)
    for name in ("first", "second"):
        registry.output("admin-token", name)
    assert "intact: 5 events" in registry.output("audit", "verify")
    for statements, _ in ALTERATIONS:
        with pytest.raises((sqlite3.IntegrityError, psycopg.IntegrityError), match="append-only"):
            registry.sql(*statements)
    registry.sql(*UNGUARD[kind])
    save(registry)

    for statements, finding in ALTERATIONS:
        roll_back(registry)
        registry.sql(*statements)
        done = registry.run("audit", "verify")
        assert (done.returncode, finding in done.stderr) == (1, True), done.stderr

    # Events that come after a cut do not hide it.
    registry.output("admin-token", "third")
    assert "events just before it were removed" in registry.run("audit", "verify").stderr

    # Only a checkpoint kept elsewhere can show that the whole database was put back.
    roll_back(registry)
    registry.output("admin-token", "fourth")
    (kept := tmp_path / "checkpoint.json").write_text(registry.output("audit", "checkpoint"))
    registry.output("audit", "verify", kept)
    roll_back(registry)
    assert "rolled back" in registry.run("audit", "verify").stderr
    drops = [statement.replace(EVENTS, "registry_checkpoint") for statement in UNGUARD[kind]]
    registry.sql(*drops, "DELETE FROM registry_checkpoint")
    registry.output("audit", "verify")
    assert "rolled back" in registry.run("audit", "verify", kept).stderr


def test_swapped_keys_and_lost_or_stray_files_are_detected(deploy, s3):
    registry = deploy("services").start()
    admin, framed = registry.admin, registry.member("framed")
    marked = admin.download(admin.mark(picture(1))["copies"][0])
    assert "FAULT" not in registry.output("doctor")
    eventually(lambda: registry.count("checkpoint"))

    swap = (
        "UPDATE registry_key SET wrapped ="
        " (SELECT wrapped FROM registry_key other WHERE other.id <> registry_key.id)"
    )
    registry.sql(swap)

    examined = registry.run("doctor")
    assert examined.returncode == 1
    for person in (admin, framed):
        assert f"does not open the key {person.key['id']}" in examined.stdout
    # Neither user is named on the strength of the other's key.
    for job in (admin.job("lookups/", marked), framed.job("marks/", picture(2, 256))):
        assert (job["status"], job["error"]["code"]) == ("failed", "misconfigured")

    registry.sql(swap)
    folder = registry.variables["NULLGUARD_S3_BUCKET"].partition("/")[2]
    ids = registry.sql("SELECT reference_id, original_id FROM registry_asset")[0]
    lost, flipped = (f"{id.hex[:2]}/{id.hex}" for id in ids)
    size = s3.client.head_object(Bucket=s3.bucket, Key=f"{folder}/{flipped}")["ContentLength"]
    s3.client.delete_object(Bucket=s3.bucket, Key=f"{folder}/{lost}")
    for name in (flipped, "ab/stray"):
        s3.client.put_object(Bucket=s3.bucket, Key=f"{folder}/{name}", Body=bytes(size))

    report = registry.run("doctor", "--deep").stdout
    assert "master key: ok" in report
    assert f"{lost} is missing or damaged" in report
    assert f"{flipped} is missing or damaged" in report
    assert "ab/stray belongs to no row" in report
