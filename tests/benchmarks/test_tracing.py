"""The tracing benchmark counts what a real registry answers, and fails on a wrong key."""

import pytest
from click.testing import CliRunner

from benchmarks.speed.inputs import encoded
from benchmarks.tracing import __main__ as tracing
from benchmarks.tracing import runs
from benchmarks.tracing.edits import QUICK
from tests.pictures import photo
from tests.registry.support import encode


@pytest.fixture
def pictures(tmp_path):
    for seed in (7101, 7102):
        (tmp_path / f"{seed}.png").write_bytes(encode(photo(seed), compress_level=1))
    (tmp_path / "too small.png").write_bytes(encode(photo(0, 100, 100)))
    return tmp_path


def test_each_edit_is_its_own_and_follows_from_the_seed():
    pixels = photo(0, 200, 160)
    edits = [edit for group in QUICK.values() for edit in group.values()]

    first, again = ([encoded(edit(pixels, 1), "TIFF") for edit in edits] for _ in range(2))

    assert first == again
    assert len(set(first)) == 33


def test_it_traces_copies_and_no_decoys_in_a_registry_of_its_own(pictures, monkeypatch):
    monkeypatch.setattr(tracing, "QUICK", {"Sharing": {"slanted": QUICK["Sharing"]["slanted"]}})
    unused = pictures / "the operator's"

    result = CliRunner().invoke(
        tracing.main, [str(pictures)], env={"NULLGUARD_DATA_DIR": str(unused)}
    )

    assert result.exit_code == 0, result.output
    assert "| `standard` | 2 | 100% | 0 in 10 |" in result.stdout
    assert "| `standard` | 50." in result.stdout
    assert not unused.exists()


def test_misses_and_wrong_keys_are_counted_and_the_assets_deleted(
    pictures, server, admin, monkeypatch
):
    edits = {"kept": lambda pixels, seed: pixels, "replaced": lambda pixels, seed: photo(seed)}
    monkeypatch.setattr(tracing, "QUICK", {"Edits": edits})
    # The registry is right to name this decoy, which the benchmark must take for a wrong key.
    monkeypatch.setattr(runs, "decoys", lambda original, copy, other: {"decoy": copy})

    arguments = [str(pictures), "--server", server.url]
    result = CliRunner().invoke(tracing.main, arguments, env={"NULLGUARD_TOKEN": admin.token})

    assert result.exit_code == 1
    assert "| `standard` | 2 | 50% | 2 in 6 |" in result.stdout
    assert "| Replaced | 0% |" in result.stdout
    assert "Kept" not in result.stdout
    assert "WRONG KEY: 7101.png, decoy" in result.stderr
    assert admin.api.get("assets/", params={"q": "7101.png"}).json()["results"] == []
