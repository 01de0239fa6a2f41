"""`python -m tests.released.make CHECKOUT`: record a small registry that a release has made."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path
from unittest import mock

from cryptography.hazmat.primitives import serialization

from registry.credentials import certificates
from tests.released.story import Story
from tests.services import Postgres, free_ports

# The tests' key. It is public, and must protect nothing else.
MASTER_KEY = "7e57" * 16
EXPIRIES = {
    "registry_apitoken": "expires_at",
    "registry_invitation": "expires_at",
    "registry_blob": "expires_at",
    "django_session": "expire_date",
}


class Release:
    """Runs the code of a checkout, whatever is installed."""

    def __init__(self, checkout, scratch):
        self.checkout, self.scratch, self.data = checkout, scratch, scratch / "data"
        inherited = {name: value for name, value in os.environ.items() if "NULLGUARD_" not in name}
        self.environment = inherited | {
            "PYTHONPATH": str(checkout),
            "PYTHONDONTWRITEBYTECODE": "1",
            "NULLGUARD_DATA_DIR": str(self.data),
            "NULLGUARD_MASTER_KEY": MASTER_KEY,
        }
        (self.port,) = free_ports(1)
        self.url = f"http://127.0.0.1:{self.port}"
        for package in ("registry", "watermark_engine", "workers"):
            found = self.output(self.python(f"import {package}; print({package}.__file__)"))
            assert Path(found).is_relative_to(checkout), f"{found} is not the release's."
        git = ["git", "-C", checkout]
        assert not self.output([*git, "status", "--porcelain"]), f"{checkout} has been changed."
        self.commit = self.output([*git, "rev-parse", "--short=7", "HEAD"])

    def python(self, code, *arguments):
        return [sys.executable, "-P", "-c", code, *map(str, arguments)]

    def command(self, *arguments):
        return self.python("from registry.cli import main; main()", *arguments)

    def output(self, command, **variables):
        return subprocess.check_output(command, env=self.environment | variables, text=True).strip()

    def nullguard(self, *arguments, **variables):
        return self.output(self.command(*arguments), **variables)

    @contextmanager
    def serving(self, command):
        arguments = self.command(command, "--port", self.port)
        with subprocess.Popen(arguments, env=self.environment, stdout=subprocess.PIPE) as process:
            try:
                assert b"is running" in process.stdout.readline()
                yield
            finally:
                process.terminate()
                process.wait()

    def sql(self, statement):
        database = sqlite3.connect(self.data / "registry.sqlite3", timeout=60)
        with closing(database), database:
            return database.execute(statement).fetchall()


def import_lasting_certificate(release):
    ages = {"LIFETIME": timedelta(days=100 * 365), "_BACKDATING": timedelta(days=10 * 365)}
    with mock.patch.multiple(certificates, **ages):
        identity = certificates.create_identity()
    key = serialization.load_der_private_key(identity.private_key, None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (release.scratch / "chain.pem").write_text(identity.chain)
    (release.scratch / "key.pem").write_bytes(key)
    files = (release.scratch / name for name in ("chain.pem", "key.pem"))
    release.nullguard("certificate", "import", *files)


def expire_suspect(release, lookup):
    ((upload, pictures),) = release.sql(
        f"SELECT upload_id, pictures FROM registry_job WHERE id = '{lookup.replace('-', '')}'"
    )
    ids = (upload, *(id.replace("-", "") for id in json.loads(pictures).values()))
    release.sql(f"UPDATE registry_blob SET expires_at = created_at WHERE id IN {ids}")
    while release.sql(f"SELECT 1 FROM registry_blob WHERE id IN {ids}"):
        time.sleep(0.2)


def put_off_expiries(release):
    """By 400 years, after which the calendar repeats. The queued job is due on any date."""
    for table, column in EXPIRIES.items():
        release.sql(f"UPDATE {table} SET {column} = '24' || substr({column}, 3)")
    release.sql("UPDATE registry_job SET due_at = '2000-01-01 00:00:00' WHERE status = 'queued'")


def dump_from_postgres(release, backup, target):
    with Postgres() as postgres:
        database = postgres.new_database(locale="C")
        elsewhere = {"NULLGUARD_DATA_DIR": str(release.scratch / "elsewhere")}
        release.nullguard("restore", backup, **database, **elsewhere)
        options = ["--format=custom", "--no-owner", "--file", target, *database.values()]
        subprocess.run([postgres.binary("pg_dump"), *options], check=True)


def make(release, target):
    import_lasting_certificate(release)
    story = Story(release.url, release.nullguard("admin-token", "operator"))
    with release.serving("up"):
        story.tell()
        expire_suspect(release, story.record["lookups"]["expired"]["id"])
        story.note_what_is_said()
    with release.serving("web"):
        story.queue_a_mark()
    put_off_expiries(release)

    (target / "reports").mkdir(parents=True)
    for label, report in story.reports.items():
        (target / "reports" / f"{label.replace(' ', '-')}.json").write_bytes(report)
    (target / "deleted-copy.jpg").write_bytes(story.files["deleted"])
    (target / "master-key.txt").write_text(f"{MASTER_KEY}\n")
    (target / "certificates.pem").write_text(release.nullguard("certificate", "show", "--pem"))
    (target / "checkpoint.json").write_text(release.nullguard("audit", "checkpoint"))
    record = json.dumps(story.record, indent=1, ensure_ascii=False)
    (target / "record.json").write_text(record.replace(release.url, ""), "utf-8")

    release.nullguard("backup", target / "backup")
    release.nullguard("doctor", "--deep")
    dump_from_postgres(release, target / "backup", target / "postgres.dump")
    release.sql("PRAGMA wal_checkpoint(TRUNCATE)")
    shutil.copy(release.data / "registry.sqlite3", target)
    shutil.copy(release.data / "files" / "registry.txt", target)
    # The backup's files stand for the data folder's too.
    assert stored_files(release.data) == stored_files(target / "backup")


def stored_files(folder):
    return {path.name: path.read_bytes() for path in folder.glob("files/*/*")}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        release = Release(Path(sys.argv[1]).resolve(), Path(scratch))
        make(release, Path(scratch, "made"))
        shutil.copytree(Path(scratch, "made"), Path(__file__).with_name(release.commit))
