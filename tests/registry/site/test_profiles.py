"""An operator takes a profile of their own into use."""

import hashlib
import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from registry.cli import main
from registry.services.site import profiles
from tests.pictures import photo
from tests.registry.support import encode, stripped
from watermark_engine.presets import PROFILE
from watermark_engine.profiles import load_profile


def run(*arguments):
    return CliRunner().invoke(main, ["profile", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def basis(tmp_path):
    """Writes a variant of the shipped basis, with its card."""

    def write(number, change=lambda kernels: -kernels):
        shipped = load_profile(PROFILE)
        packed = replace(shipped, kernels=change(shipped.kernels)).pack()
        card = {"profile": number, "sha256": hashlib.sha256(packed).hexdigest()}
        (tmp_path / f"{number}.json").write_text(json.dumps(card))
        (path := tmp_path / f"{number}.safetensors").write_bytes(packed)
        return path

    yield write
    profiles.activate(PROFILE)


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for seed in range(10):
        (folder / f"{seed}.png").write_bytes(encode(photo(seed), compress_level=1))
    return folder


def test_a_calibrated_profile_marks_new_copies_and_all_are_still_read(
    member, new_picture, basis, pictures
):
    (older,) = member.mark(new_picture())["copies"]

    assert run("add", basis(1000)).exit_code == 0
    assert "has not passed calibration" in run("activate", 1000).stderr
    assert "passed" in run("calibrate", 1000, pictures).stdout
    assert run("activate", 1000).exit_code == 0
    (newer,) = member.mark(new_picture())["copies"]
    later = member.api.post(f"assets/{older['asset']}/copies/", json={}).json()["result"]["copies"]

    assert [copy["profile"] for copy in (older, newer, *later)] == [PROFILE, 1000, 1000]
    assert "1000  passed calibration  copies: 2  active" in run("list").stdout
    for active in (1000, PROFILE):
        assert run("activate", active).exit_code == 0
        for copy in (older, newer, *later):
            answer = member.lookup(stripped(member.download(copy)))
            assert [match["copy"] for match in answer["matches"]] == [copy["id"]]


@pytest.mark.parametrize("number", range(1, PROFILE + 1))
def test_every_shipped_profile_can_mark_new_copies(member, new_picture, basis, number):
    assert run("activate", number).exit_code == 0

    (copy,) = member.mark(new_picture())["copies"]

    assert copy["profile"] == number
    (active,) = (line for line in run("list").stdout.splitlines() if line.endswith("active"))
    assert active.split()[:2] == [str(number), "shipped"]
    assert run("activate", PROFILE + 1).exit_code == 1


def test_a_later_releases_profile_takes_over_unless_an_earlier_one_is_chosen(basis, monkeypatch):
    run("activate", PROFILE)
    with monkeypatch.context() as later_release:
        later_release.setattr(profiles, "PROFILE", PROFILE + 1)
        later_release.setattr(profiles, "SHIPPED", range(1, PROFILE + 2))

        assert profiles.active() == PROFILE + 1
        run("activate", PROFILE)
        assert profiles.active() == PROFILE


def test_a_profile_that_fails_calibration_cannot_be_activated(basis, pictures, tmp_path):
    run("add", basis(1001))
    (tmp_path / "few").mkdir()
    (tmp_path / "few" / "only.png").write_bytes((pictures / "0.png").read_bytes())

    calibrated = run("calibrate", 1001, tmp_path / "few")

    assert (calibrated.exit_code, run("activate", 1001).exit_code) == (1, 1)
    assert "at least 10 pictures" in calibrated.stderr
    assert profiles.active() == PROFILE


def test_a_number_never_changes_its_meaning(basis):
    assert run("add", basis(1002)).exit_code == run("add", basis(1002)).exit_code == 0

    assert "another profile 1002" in run("add", basis(1002, lambda k: k.flip(-1))).stderr
    assert "numbered from 1000" in run("add", basis(2)).stderr
    (damaged := basis(1003)).write_bytes(b"cut short")
    assert "not the basis that its card describes" in run("add", damaged).stderr
