"""JSON in rows is a stored format: a later release must be able to read it."""

import json

import pytest
from django.db import connection

from registry.credentials import reasons
from registry.infra.database import writing
from registry.models import Asset, Job
from registry.services.custody.blobs import File
from registry.services.marks import marking
from tests.browser.support import client_for

OPTIONS = "ai ai_system credit do_not_train format keep_gps keep_reference mode preset"
# Changing one of these needs a new version, and a step in `registry.models.stored.UPGRADES`.
SHAPES = {
    ("request", 2): {"": "copies default_key key listed options version", "options": OPTIONS},
    ("options", 1): {"": f"{OPTIONS} version"},
    ("finding", 3): {
        "": "credentials exact_copy matches moved_marks near_misses recognised tests"
        " tests_by_asset unchecked version",
        "credentials": "reasons signed_here state summary",
        "matches": "copy log10_false_match sighting z",
        "matches sighting": "agreement among_other_things asset changed corners coverage"
        " differences finest_change outline relation",
    },
}


def as_stored(row, field):
    with connection.cursor() as cursor:
        select = f"SELECT CAST({field} AS text) FROM {row._meta.db_table} WHERE id = %s"
        cursor.execute(select, [row.id.hex])
        return json.loads(cursor.fetchone()[0])


def store(job, finding):
    with connection.cursor() as cursor:
        update = "UPDATE registry_job SET finding = %s WHERE id = %s"
        cursor.execute(update, [json.dumps(finding), job.id.hex])


def assert_shape(row, field):
    stored = as_stored(row, field)
    for path, names in SHAPES[field, stored["version"]].items():
        part = stored
        for name in path.split():
            part = part[name][0] if isinstance(part[name], list) else part[name]
        assert sorted(part) == sorted(names.split()), f"The stored {field} has changed at {path!r}."


@pytest.fixture
def lookup(member, new_picture):
    (copy,) = member.mark(new_picture())["copies"]
    return Job.objects.get(id=member.job("lookups/", member.download(copy))["id"])


def test_no_stored_shape_changes_without_its_version(member, new_picture, lookup):
    assert_shape(lookup, "finding")
    assert_shape(Asset.objects.get(owner=member.user), "options")
    # No worker can take the job until the transaction ends.
    with writing():
        job = marking.mark(member.user, File("a.png", new_picture()), marking.Options())
        assert_shape(job, "request")


def test_a_finding_with_no_version_is_upgraded_and_a_later_one_is_not_misread(member, lookup):
    stored, corners = as_stored(lookup, "finding"), [[-1, 0], [1, 0], [1, 1], [-1, 1]]
    (match,) = stored["matches"]
    crop = {"relation": "part", "outline": corners, "coverage": 0.5, "agreement": 1, "changed": []}
    old = {name: stored[name] for name in ("credentials", "moved_marks", "tests", "unchecked")}
    seen = crop | {"asset": match["sighting"]["asset"]}

    store(lookup, old | {"matches": [match | {"sighting": seen}], "recognised": [seen]})
    (upgraded,) = member.get(f"jobs/{lookup.id}/")["result"]["matches"]
    page = client_for(member).get(f"/lookup/{lookup.id}/").text

    unchecked = dict.fromkeys(("differences", "among_other_things", "finest_change"))
    assert upgraded | crop | unchecked | {"corners": corners} == upgraded
    assert "recolouring were not checked" in page and "No mirroring" not in page

    store(lookup, stored | {"version": stored["version"] + 1})
    try:
        with pytest.raises(ValueError, match="later release"):
            lookup.refresh_from_db()
    finally:
        store(lookup, stored)


def test_an_old_answer_does_not_call_a_strangers_file_changed(member, lookup):
    stored = as_stored(lookup, "finding")
    credentials = {"state": "invalid", "reasons": [reasons.CHANGED], "summary": None}

    for signed_here, said in ((False, reasons.HASH_FAILED), (True, reasons.CHANGED)):
        old = {"version": 1, "credentials": credentials | {"signed_here": signed_here}}
        store(lookup, stored | old)
        assert member.get(f"jobs/{lookup.id}/")["result"]["credentials"]["reasons"] == [said]
