"""Whatever a release stored is whole in today's registry, after an upgrade or a restore."""

import io
import json

import pytest
from django.core.management import call_command
from pypdf import PdfReader

from registry.credentials import envelope
from tests.released.installation import Installation
from tests.released.visitors import PASSWORD, Visitor, one_time_code, sha256, stripped
from watermark_engine.presets import PROFILE


@pytest.fixture(scope="module", params=["upgraded", "restored"])
def registry(request, release, database_server, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param) / "registry"
    # A backup from SQLite must also fit a PostgreSQL that knows the case of accented letters.
    locale = "C" if request.param == "upgraded" else "C.UTF-8"
    with Installation(release, folder, database_server, locale) as installation:
        if request.param == "upgraded":
            installation.unpack()
        else:
            installation.output("restore", release / "backup")
        yield installation.start()


def picked(row, *fields):
    return {field: row[field] for field in fields}


def gist(answer):
    """What an answer found. Its wording, its warnings and its bound may be corrected."""
    fields = ("asset", "key", "user", "recipient", "z", "relation", "outline", "changed")
    return {
        "verdict": answer["verdict"],
        "matches": {match["copy"]: picked(match, *fields) for match in answer["matches"]},
        "public": [match["relation"] for match in answer["public_matches"]],
        "recognised": {sighting["asset"] for sighting in answer["recognised"]},
        "credentials": answer["credentials"]["state"],
    }


def signed_in(registry, name):
    browser = Visitor(registry.url)
    browser.sign_in(name)
    return browser


def test_the_migrations_make_todays_models():
    call_command("makemigrations", "registry", check=True, dry_run=True)


def test_every_copy_downloads_whole_and_is_traced(registry):
    admin, investigator = registry.api("ada"), registry.api("ivy")
    fields = ("asset", "key", "recipient", "requested_by", "created_at", "preset", "z", "sha256")

    for label, copy in registry.record["copies"].items():
        path = f"copies/{copy['id']}/"
        marked = admin.file(f"{path}download/")

        assert picked(admin.json(path), *fields) == picked(copy, *fields)
        assert sha256(marked) == copy["sha256"]
        assert sha256(admin.file(f"{path}manifest/")) == copy["manifest_sha256"]
        for suspect, credentials in ((marked, "ours"), (stripped(marked), "none")):
            answer = investigator.run("lookups/", "found", suspect)["result"]
            named = {
                match["copy"]: picked(match, "key", "recipient") for match in answer["matches"]
            }
            assert named.pop(copy["id"]) == picked(copy, "key", "recipient"), label
            first = [registry.record["copies"]["standard"]["id"]] if label == "re-marked" else []
            assert (list(named), answer["credentials"]["state"]) == (first, credentials), label


def test_every_asset_keeps_its_facts_and_its_files(registry):
    admin = registry.api("ada")
    fields = ("owner", "name", "created_at", "sha256", "keep_reference", "listed", "has_original")

    for asset in registry.record["assets"].values():
        path = f"assets/{asset['id']}/"

        assert picked(admin.json(path), *fields) == picked(asset, *fields)
        assert {name: sha256(admin.file(f"{path}{name}/")) for name in asset["files"]} == (
            asset["files"]
        )


def test_old_names_are_found_and_a_deleted_asset_stays_deleted(registry):
    alice, deleted = registry.api("alice"), registry.record["deleted"]
    marked = (registry.release / "deleted-copy.jpg").read_bytes()

    found = [asset["id"] for asset in alice.json("assets/?q=MÜLLER")["results"]]
    answer = alice.run("lookups/", "found", marked)["result"]

    assert found == [registry.record["assets"]["standard"]["id"]]
    assert alice.get(f"assets/{deleted['asset']}/").status_code == 404
    assert (answer["matches"], answer["credentials"]["state"]) == ([], "ours")


def test_the_name_that_a_deletion_left_behind_is_erased(registry):
    surname = registry.record["forgotten"].split()[-1]

    assert surname not in registry.api("alice").get("jobs/?page_size=500").text
    for path in registry.data.glob("registry.sqlite3*"):
        assert surname.encode() not in path.read_bytes(), path


def test_every_answer_and_report_says_what_it_said(registry):
    copies = {copy["id"]: copy["sha256"] for copy in registry.record["copies"].values()}
    for label, lookup in registry.record["lookups"].items():
        api, path = registry.api(lookup["user"]), f"lookups/{lookup['id']}/"

        answer = api.json(f"jobs/{lookup['id']}/")["result"]
        report, _ = envelope.verify(api.file(f"{path}report/"))
        pages = PdfReader(io.BytesIO(api.file(f"{path}report/pdf/"))).pages
        printed = "".join("".join(page.extract_text().split()) for page in pages)

        assert gist(answer) == gist(report["answer"]) == gist(lookup["answer"]), label
        for match in answer["matches"]:
            assert match["copy"] in printed, label
            digest = copies.get(match["copy"])
            assert match["exact_file"] == (digest == lookup["sha256"]), label
            assert match["exact_file"] or match["differences"] is None, label
        assert lookup["sha256"] in printed or label == "deleted", label
        if label in ("expired", "deleted"):
            assert api.get(f"{path}suspect/").status_code == 410, label
        else:
            assert sha256(api.file(f"{path}suspect/")) == lookup["sha256"], label


def test_every_page_shows(registry):
    record = registry.record
    browsers = {name: signed_in(registry, name) for name in ("ada", "ivy", "alice", "bob")}
    pages = [
        *(("ada", f"/library/{one['id']}/", one["name"]) for one in record["assets"].values()),
        *(("ada", f"/copies/{one['id']}/", one["recipient"]) for one in record["copies"].values()),
        *(("ada", f"/admin/users/{one['id']}/", name) for name, one in record["people"].items()),
        ("ada", "/admin/", "Users"),
        ("ada", "/admin/audit/?action=asset.deleted", "alice"),
        ("alice", "/library/", "Quai d’été.jpg"),
        ("alice", "/accounts/tokens/", "made by a token"),
        ("alice", f"/marks/{record['batch']}/", "Quai d’été.jpg"),
        ("alice", f"/comparisons/{record['jobs']['comparison']['id']}/", "subtle.png"),
        ("alice", f"/library/{record['assets']['standard']['id']}/copies/", "Quai d’été.jpg"),
    ]
    for lookup in record["lookups"].values():
        recipients = [match["recipient"] for match in lookup["answer"]["matches"]]
        pages += [(lookup["user"], f"/lookup/{lookup['id']}/", one) for one in recipients or [None]]

    for name, path, text in pages:
        assert (text or "</main>") in browsers[name].file(path).decode(), path


def test_ended_jobs_stay_and_the_queued_one_runs(registry):
    alice, jobs = registry.api("alice"), registry.record["jobs"]

    comparison, refused, waited = (
        alice.finish(alice.json(f"jobs/{jobs[name]['id']}/"))
        for name in ("comparison", "refused", "queued")
    )

    assert comparison["pictures"].keys() == jobs["comparison"]["pictures"].keys()
    assert all(map(alice.file, comparison["pictures"].values()))
    assert picked(refused, "status", "error") == picked(jobs["refused"], "status", "error")
    made, asked = waited["result"]["copies"], jobs["queued"]["options"]
    assert {(copy["recipient"], copy["preset"], copy["format"]) for copy in made} == {
        (recipient, asked["preset"], asked["format"]) for recipient in asked["recipient"]
    }


def test_more_copies_of_an_old_asset_follow_its_first(registry):
    alice, first = registry.api("alice"), registry.record["copies"]["standard"]

    job = alice.finish(alice.create(f"assets/{first['asset']}/copies/", recipient=["Newcomer"]))

    (copy,) = job["result"]["copies"]
    assert (copy["preset"], copy["manifest"]["credit"]) == (first["preset"], "Harbour Desk")
    assert copy["profile"] == PROFILE
    # Alice's key was rotated after the first copies were made.
    assert copy["key"] == registry.record["copies"]["later"]["key"] != first["key"]
    answer = alice.run("lookups/", "found", stripped(alice.file(copy["download_url"])))["result"]
    assert [match["copy"] for match in answer["matches"]] == [copy["id"]]


def test_tokens_and_passwords_open_the_same_accounts(registry):
    people = registry.record["people"]
    child = Visitor(registry.url, people["alice"]["child_token"])

    for name in people.keys() - {"dora"}:
        me = registry.api(name).json("users/me/")
        assert picked(me, "id", "role") == picked(people[name], "id", "role")
    for name in people.keys() & {"Élodie", "élodie"}:
        assert signed_in(registry, name).json("users/me/")["id"] == people[name]["id"]
    assert [child.get(path).status_code for path in ("users/me/", "assets/")] == [200, 403]
    assert registry.api("dora").get("users/me/").status_code == 401
    keys = registry.api("ada").json("keys/")["results"]
    assert [picked(key, "id", "user", "status") for key in keys] == [
        picked(key, "id", "user", "status") for key in registry.record["keys"]
    ]


def test_the_second_factor_is_still_asked_for_and_accepted(registry):
    tess = registry.record["people"]["tess"]

    for code in (lambda: tess["recovery_codes"][0], lambda: one_time_code(tess["totp_secret"])):
        browser = Visitor(registry.url)
        second_step = browser.sign_in("tess")
        assert browser.get("users/me/").status_code == 401
        browser.submit(second_step, code=code())
        assert browser.json("users/me/")["id"] == tess["id"]


def test_open_links_still_work(registry):
    newcomer, chosen = Visitor(registry.url), {"password": PASSWORD, "again": PASSWORD}

    newcomer.submit(registry.record["invitation"], username="newcomer", **chosen)

    assert newcomer.json("users/me/")["role"] == "investigator"
    assert b"bob" in Visitor(registry.url).file(registry.record["people"]["bob"]["reset_link"])


def test_what_the_release_signed_still_verifies(registry):
    # An old event may be shown under a more exact action. The chain vouches for the stored one.
    release, fields = registry.release, ("id", "created_at", "actor", "target", "details")
    report, pem = release / "reports" / "re-marked.json", release / "certificates.pem"

    checked = registry.output("report", "verify", report, "--certificate", pem, "--json")
    events = registry.api("ada").json("audit/?page_size=500")["results"]

    assert gist(json.loads(checked)["report"]["answer"]) == gist(
        registry.record["lookups"]["re-marked"]["answer"]
    )
    assert "is intact" in registry.output("audit", "verify", release / "checkpoint.json")
    old = [picked(event, *fields) for event in registry.record["audit"]]
    assert [picked(event, *fields) for event in events[-len(old) :]] == old


def test_doctor_finds_nothing_wrong(registry):
    said = registry.output("doctor", "--deep")

    assert {"files: ok", "master key: ok", "audit log: ok"} <= set(said.splitlines())
