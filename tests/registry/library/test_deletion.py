"""What is left of an asset once it is deleted."""

import json
import random
import subprocess
import sys
from datetime import timedelta
from uuid import uuid4

import pytest
from django.conf import settings
from django.db import connection
from django.utils import timezone

from registry.infra import database
from registry.models import Job
from tests.browser.support import client_for
from tests.registry.support import eventually, stripped

only_sqlite = pytest.mark.skipif(connection.vendor != "sqlite", reason="It reads SQLite's files.")


@pytest.fixture
def issued(new_person, new_picture):
    """An owner, a picture, a copy for a recipient whom no other test has, and that copy's file."""
    owner, picture = new_person(), new_picture()
    (copy,) = owner.mark(picture, recipient=f"Outlet{uuid4().hex}")["copies"]
    return owner, picture, copy, owner.download(copy)


def delete(owner, copy):
    owner.api.delete(f"assets/{copy['asset']}/").raise_for_status()


def on_disk(text):
    """Read in another process, since closing the file here would drop this one's locks on it."""
    paths = [str(path) for path in settings.DATA_DIR.glob("registry.sqlite3*")]
    search = f"print(any({text.encode()} in open(path, 'rb').read() for path in {paths}))"
    return subprocess.check_output([sys.executable, "-c", search]).strip() == b"True"


def test_lookups_of_a_deleted_asset_keep_their_answer_and_lose_their_suspect(issued, investigator):
    owner, picture, copy, marked = issued
    lookups = [
        (person, person.job("lookups/", suspect, name=copy["name"]))
        for person, suspect in ((owner, marked), (investigator, stripped(marked)), (owner, picture))
    ]

    delete(owner, copy)

    for person, before in lookups:
        after, report = person.get(before["url"]), f"lookups/{before['id']}/report/"
        assert after["result"]["verdict"] == before["result"]["verdict"]
        assert (after["name"], after["pictures"]) == ("", {})
        assert person.api.get(f"lookups/{before['id']}/suspect/").status_code == 410
        assert person.api.get(before["pictures"]["suspect"]).status_code == 404
        assert person.api.get(f"{report}pdf/").status_code == 200
        shown = [after, person.get("jobs/"), person.get(report)]
        shown.append(client_for(person).get(f"/lookup/{before['id']}/").text)
        assert copy["recipient"] not in json.dumps(shown)
        assert copy["sha256"] not in json.dumps(shown)


def test_a_deletion_neither_shows_to_outsiders_nor_destroys_evidence_about_others(
    issued, member, new_person, investigator
):
    owner, picture, copy, marked = issued
    outsider = new_person()
    (twin,) = member.mark(picture)["copies"]
    outsiders = outsider.job("lookups/", marked)
    about_the_twin = investigator.job("lookups/", member.download(twin))

    delete(owner, copy)

    assert outsider.get(outsiders["url"]) == outsiders
    for person, job in ((outsider, outsiders), (investigator, about_the_twin)):
        assert person.api.get(f"lookups/{job['id']}/suspect/").status_code == 200


def test_a_job_that_was_waiting_forgets_its_recipients(issued):
    owner, _, copy, _ = issued
    job = Job.objects.create(
        kind="mark",
        user=owner.user,
        asset_id=copy["asset"],
        request={"copies": [[str(uuid4()), "Next Outlet"]]},
        ready_at=timezone.now() + timedelta(hours=1),
    )

    delete(owner, copy)

    job.refresh_from_db()
    assert (job.status, job.error_code, job.request) == ("refused", "asset_deleted", {})


@only_sqlite
def test_a_recipients_name_leaves_the_database_files_at_once(issued):
    owner, _, copy, marked = issued
    owner.lookup(marked, name=copy["name"])
    assert on_disk(copy["recipient"])

    delete(owner, copy)

    assert not on_disk(copy["recipient"].removeprefix("Outlet"))


@only_sqlite
def test_a_long_read_only_puts_the_erasure_off(issued):
    owner, _, copy, _ = issued

    with database.snapshot():
        Job.objects.exists()
        delete(owner, copy)
        assert on_disk(copy["recipient"])

    eventually(lambda: not on_disk(copy["recipient"]))


@only_sqlite
def test_rebuilding_an_index_clears_the_stray_copies_in_its_pages():
    rng = random.Random(1)
    names = [[f"{rng.random()} {rng.choice(['gazette9', 'courier9'])}"] for _ in range(60_000)]
    with connection.cursor() as cursor:
        with database.writing():
            cursor.execute("CREATE TABLE scratch (name)")
            cursor.execute("CREATE INDEX scratch_names ON scratch (name)")
            cursor.executemany("INSERT INTO scratch VALUES (%s)", names)
            cursor.execute("UPDATE scratch SET name = '' WHERE name GLOB '*gazette9'")
        try:
            eventually(database.erase_old_pages)
            assert on_disk("gazette9")

            eventually(lambda: database.erase_old_pages(rebuilding=["scratch_names"]))
            assert not on_disk("gazette9")
        finally:
            cursor.execute("DROP TABLE scratch")
