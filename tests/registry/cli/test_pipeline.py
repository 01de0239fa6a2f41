"""A pipeline's work, through the command line."""

import json
import re
from pathlib import Path

import httpx
import psutil
import pytest

from tests.registry.support import alive, eventually, nullguard, running_server, stripped


@pytest.fixture
def shoot(tmp_path, new_picture):
    folder = tmp_path / "shoot"
    (folder / "day 2").mkdir(parents=True)
    (folder / "harbour.png").write_bytes(new_picture())
    (folder / "day 2" / "café").write_bytes(new_picture())
    (folder / "notes.txt").write_text("Not a picture, and not named like one.")
    (folder / "._harbour.png").write_bytes(b"A file system's own notes.")
    return folder


@pytest.fixture
def run(server, member, tmp_path):
    def command(*arguments):
        remote = {"NULLGUARD_URL": server.url, "NULLGUARD_TOKEN": member.token}
        done = nullguard(*arguments, "--json", cwd=tmp_path, NULLGUARD_DATA_DIR="none", **remote)
        return done.returncode, {Path(row["path"]).name: row for row in json.loads(done.stdout)}

    return command


def statuses(rows):
    return {name: row["status"] for name, row in rows.items()}


def test_a_folder_is_marked_once_and_a_leak_is_traced(run, shoot, member, tmp_path, new_picture):
    (tmp_path / "list.csv").write_bytes("Name;Desk\r\nAcme;1\r\nGlobex;2\r\n".encode("utf-8-sig"))
    (shoot / "broken.jpg").write_bytes(b"<html>Not found</html>")
    marking = ("mark", "shoot", "--recipients", "list.csv", "--out", "shoot/marked")

    code, rows = run(*marking)

    assert code == 3
    assert statuses(rows) == {"broken.jpg": "refused", "harbour.png": "done", "café": "done"}
    assert "web page" in rows["broken.jpg"]["error"]["detail"]
    leaked = shoot / "marked" / "day 2" / "café - Globex.png"
    delivered = leaked.read_bytes()

    (shoot / "broken.jpg").unlink()
    leaked.unlink()
    code, rows = run(*marking)

    assert (code, statuses(rows)) == (0, {"harbour.png": "skipped", "café": "done"})
    assert leaked.read_bytes() == delivered
    assert (
        len(list((shoot / "marked").rglob("*.png"))) == len(member.get("copies/")["results"]) == 4
    )

    (tmp_path / "leak.jpg").write_bytes(stripped(delivered))
    (tmp_path / "other.png").write_bytes(new_picture())
    code, rows = run("lookup", "leak.jpg", "--out", "reports")

    assert (code, rows["leak.jpg"]["matches"][0]["recipient"]) == (0, "Globex")
    assert nullguard("report", "verify", tmp_path / rows["leak.jpg"]["files"][0]).returncode == 0

    code, rows = run("lookup", "leak.jpg", "other.png", "--out", "reports")

    assert (code, statuses(rows)) == (1, {"leak.jpg": "skipped", "other.png": "done"})
    assert not (tmp_path / "none").exists()


def test_an_existing_file_is_never_overwritten(run, shoot, tmp_path):
    precious = tmp_path / "marked" / "harbour - marked.png"
    precious.parent.mkdir()
    precious.write_bytes(b"precious")

    _, rows = run("mark", "shoot/harbour.png")

    assert rows["harbour.png"]["files"] == ["marked/harbour - marked (2).png"]
    assert precious.read_bytes() == b"precious"


def test_a_bad_token_fails_before_any_file_is_sent(server, shoot):
    done = nullguard(
        "mark", shoot, "--server", server.url, NULLGUARD_TOKEN="wrong", cwd=shoot.parent
    )

    assert done.returncode == 4
    assert "token is unknown" in done.stderr


def test_the_local_data_folder_needs_no_server_and_up_then_serves_it(shoot, tmp_path):
    folder = tmp_path / "registry"

    marked = nullguard("mark", "shoot/harbour.png", cwd=tmp_path, NULLGUARD_DATA_DIR=folder)

    assert (marked.returncode, marked.stderr) == (0, "1 done\n")
    assert marked.stdout == "shoot/harbour.png: done. marked/harbour - marked.png\n"

    with running_server(tmp_path / "log.txt", NULLGUARD_DATA_DIR=folder) as server:
        token = nullguard("admin-token", "tester", NULLGUARD_DATA_DIR=folder).stdout
        found = nullguard(
            "lookup", "marked", cwd=tmp_path, NULLGUARD_URL=server.url, NULLGUARD_TOKEN=token
        )
        assert (found.returncode, token.count("\n")) == (0, 1)
        assert "This is the copy made on" in found.stdout
        link = eventually(lambda: re.search(r"one-time link: (\S+)\n", server.log.read_text()))[1]
        assert httpx.get(link, trust_env=False).status_code == 200

        # Killed outright, it still takes its worker and its web server with it.
        children = psutil.Process(server.process.pid).children(recursive=True)
        server.process.kill()
        assert len(children) >= 2
        eventually(lambda: not any(map(alive, children)))
