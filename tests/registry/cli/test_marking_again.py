"""`nullguard mark`, run a second time, makes only what is missing."""

import hashlib
import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from django.utils import timezone

from registry.cli import main
from registry.models import Asset, Blob, Copy
from tests.registry.support import eventually, stripped

LEDGER = Path("marked/.nullguard-done.jsonl")


@pytest.fixture
def picture(tmp_path, monkeypatch, new_picture):
    monkeypatch.chdir(tmp_path)
    Path("pier.png").write_bytes(data := new_picture(256, 256))
    return data


@pytest.fixture
def command(server, member):
    token = member.api.post("tokens/", json={"name": "narrow", "scopes": ["mark", "lookup"]})
    remote = {"NULLGUARD_URL": server.url, "NULLGUARD_TOKEN": token.json()["token"]}
    return lambda *arguments: CliRunner().invoke(
        main, arguments, env=remote, catch_exceptions=False
    )


@pytest.fixture
def mark(command, picture):
    def run(names, *options):
        Path("list.csv").write_text("\n".join(["Name", *names]))
        done = command("mark", "pier.png", "--recipients", "list.csv", "--json", *options)
        (row,) = json.loads(done.stdout)
        return row

    return run


def made(member):
    return sorted(Copy.objects.filter(owner=member.user).values_list("recipient", flat=True))


def delivered():
    return sorted(path.stem.removeprefix("pier - ") for path in Path("marked").glob("*.png"))


def test_a_changed_list_gets_only_its_new_rows_made(mark, member):
    first = mark(["Acme", "Globex"])

    added = mark(["Initech", "Acme", "Globex"])

    assert (added["status"], added["asset"], added["warnings"]) == ("done", first["asset"], [])
    assert [copy["recipient"] for copy in added["copies"]] == ["Initech", "Acme", "Globex"]
    assert added["files"] == ["marked/pier - Initech.png", *first["files"]]
    for names in (["Globex", "Initech", "Acme"], ["Globex"], ["ACME", "Glo bex"]):
        row = mark(names)
        assert (row["status"], len(row["files"])) == ("skipped", len(names))
    assert made(member) == delivered() == ["Acme", "Globex", "Initech"]
    # A file that is in the folder is not fetched again, which would be evidence in a lookup.
    (match,) = member.lookup(Path("marked/pier - Acme.png").read_bytes())["matches"]
    assert [download["times"] for download in match["downloads"]] == [1]


def test_a_lost_file_and_lost_notes_cost_no_new_copy(mark, member):
    lost = Path(mark(["Acme"])["files"][0])
    data = lost.read_bytes()
    lost.unlink()
    LEDGER.unlink()

    mark(["Acme", "Globex"])

    assert lost.read_bytes() == data
    assert made(member) == delivered() == ["Acme", "Globex"]
    assert member.user.assets.count() == 1


def test_a_run_that_was_cut_short_is_taken_up_with_a_longer_list(mark, member, picture):
    member.send("marks/", picture, "pier.png", {"Prefer": ""}, recipient=["Acme", "Globex"])

    assert mark(["Acme", "Globex", "Initech"])["status"] == "done"

    assert made(member) == delivered() == ["Acme", "Globex", "Initech"]
    assert member.user.assets.count() == 1


def test_the_notes_of_the_first_release_still_count(mark, member, picture):
    result = member.mark(picture, name="pier.png", recipient="Acme")
    LEDGER.parent.mkdir()
    Path("marked/pier - Acme.png").write_bytes(member.download(result["copies"][0]))
    flags = dict.fromkeys(("keep_gps", "listed", "do_not_train"), "False")
    request = flags | {"preset": "standard", "keep_reference": "True", "recipient": ["Acme"]}
    named = json.dumps([json.dumps([member.id, request], sort_keys=True), "pier.png"])
    task = hashlib.sha256(named.encode() + hashlib.sha256(picture).digest()).hexdigest()
    note = {"asset": result["asset"], "copies": result["copies"], "files": ["pier - Acme.png"]}
    LEDGER.write_text(f"\n{json.dumps({task: note})}")

    assert (mark(["Acme"])["status"], member.user.jobs.count()) == ("skipped", 1)
    assert mark(["Acme", "Globex"])["asset"] == result["asset"]
    assert made(member) == delivered() == ["Acme", "Globex"]


def test_other_options_make_other_copies_and_say_so(mark, member):
    first = mark(["Acme"])

    listed, credited = mark(["Acme"], "--listed"), mark(["Acme"], "--credit", "The desk")

    assert (listed["status"], Asset.objects.get(id=first["asset"]).listed) == ("skipped", True)
    assert credited["copies"][0]["manifest"]["credit"] == "The desk"
    assert [warning["code"] for warning in credited["warnings"]] == ["second_copy", "name_taken"]
    assert mark(["Acme", "Globex"])["asset"] == first["asset"]
    assert mark(["Acme"], "--again")["files"] == ["marked/pier - Acme (3).png"]


def test_a_deleted_asset_is_registered_again_only_if_something_is_missing(mark, member):
    first = mark(["Acme"])
    member.api.delete(f"assets/{first['asset']}/").raise_for_status()
    assert mark(["Acme"])["status"] == "skipped"

    row = mark(["Acme", "Globex"])

    assert row["files"] == ["marked/pier - Acme (2).png", "marked/pier - Globex.png"]
    assert "can no longer be traced" in row["warnings"][0]["detail"]


@pytest.mark.parametrize("option", ["--keep-reference", "--no-reference"])
def test_a_row_is_added_to_an_asset_that_keeps_no_original(mark, member, picture, option):
    asset = mark(["Acme"], option)["asset"]
    member.api.delete(f"assets/{asset}/original/").raise_for_status()

    row = mark(["Acme", "Globex"], option)

    assert made(member) == delivered() == ["Acme", "Globex"]
    (match,) = member.lookup(stripped(Path(row["files"][1]).read_bytes()))["matches"]
    assert (match["asset"], match["recipient"]) == (asset, "Globex")
    assert (row["copies"][1]["expires_at"] is None) == (option == "--keep-reference")
    assert not member.get(f"assets/{asset}/")["has_original"]
    # The lookup's suspect is a JPEG, so a file of the picture's size would be the upload.
    eventually(lambda: not Blob.objects.filter(size=len(picture)).exists())


def test_an_expired_download_is_not_replaced_by_a_second_copy(mark, member):
    lost = Path(mark(["Acme", "Globex"], "--no-reference")["files"][0])
    files = Copy.objects.filter(owner=member.user).values("file")
    Blob.objects.filter(id__in=files).update(expires_at=timezone.now())
    assert mark(["Globex"], "--no-reference")["status"] == "skipped"
    lost.unlink()

    row = mark(["Acme", "Globex"], "--no-reference")

    assert (row["status"], row["error"]["code"]) == ("failed", "gone")
    assert "pier - Acme.png" in row["error"]["detail"]
    assert made(member) == ["Acme", "Globex"]


def test_the_command_names_the_option_that_settles_a_list(command, picture):
    Path("list.csv").write_bytes("Journalist\rJosé".encode("mac-roman"))
    arguments = ["mark", "pier.png", "--recipients", "list.csv"]

    for option, value in (("--heading-row", "1"), ("--encoding", "mac-roman")):
        declined = command(*arguments)
        assert (declined.exit_code, f"Set {option} to" in declined.stderr) == (2, True)
        arguments += [option, value]

    assert command(*arguments).exit_code == 0
    assert delivered() == ["José"]


def test_a_quote_mark_in_a_files_name_arrives_as_it_is(command, picture, member):
    name = '5" x 7" at 100%25.png'
    Path("pier.png").rename(name)

    command("mark", name)
    command("lookup", name)
    member.lookup(picture, name="two\r\nlines.png")

    assert member.user.assets.get().name == name
    names = member.user.jobs.order_by("created_at").values_list("name", flat=True)
    assert list(names) == [name, name, "two lines.png"]
