"""Whose signature `nullguard report verify` accepts."""

import json
import sqlite3
import ssl
from contextlib import closing

import pytest
from click.testing import CliRunner

from registry.cli import main
from registry.credentials import envelope
from registry.credentials.certificates import Identity, create_identity, describe
from registry.services.site import site
from registry.services.upkeep import checkpoints
from tests.registry.support import nullguard

REPORT = {
    "issued_at": "2025-03-01T10:00:00Z",
    "suspect": {"sha256": "ab" * 32},
    "answer": {
        "verdict": "attributed",
        "summary": "This is the copy made for Acme.",
        "warnings": [{"detail": "The key was revoked."}],
    },
}


@pytest.fixture
def write(tmp_path):
    def written(name, data):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path / name

    return written


@pytest.fixture
def genuine(write):
    return write("genuine.json", envelope.seal(REPORT, site.identity()))


@pytest.fixture
def forged(write):
    """Signed under the registry's name, with the registry's certificates after the forger's."""
    forger = create_identity()
    identity = Identity(forger.chain + site.identity().chain, forger.private_key)
    return write("forged.json", envelope.seal(REPORT, identity))


def verify(*arguments):
    return CliRunner().invoke(main, ["report", "verify", *map(str, arguments)])


def fails(run, cause):
    return run.exit_code != 0 and cause in run.output and "Acme" not in run.output


def test_this_machines_registry_is_the_signer_unless_one_is_named(genuine, forged):
    site.roll_certificate()

    run = verify(genuine)

    assert run.exit_code == 0 and "That is this machine's registry." in run.output
    assert "Warning: The key was revoked." in run.output
    assert fails(verify(forged), "did not sign")
    assert fails(verify(forged, "--json"), "did not sign")


def test_with_no_registry_and_no_signer_nothing_is_verified(genuine, tmp_path):
    run = nullguard("report", "verify", genuine, NULLGUARD_DATA_DIR=tmp_path / "none")

    assert (run.returncode, run.stdout) == (1, "")
    assert "certificate show --pem" in run.stderr
    assert not (tmp_path / "none").exists()


def test_a_registry_of_another_version_is_read_and_not_migrated(genuine, tmp_path):
    def tables():
        return database.execute("SELECT name FROM sqlite_master").fetchall()

    with closing(sqlite3.connect(tmp_path / "registry.sqlite3", isolation_level=None)) as database:
        database.execute("CREATE TABLE registry_site AS SELECT 1 AS id")
        database.execute(
            "CREATE TABLE registry_certificate AS SELECT ? AS chain, 0 AS created_at",
            [site.identity().chain],
        )
        before = tables()

        run = nullguard("report", "verify", genuine, NULLGUARD_DATA_DIR=tmp_path)

        assert run.returncode == 0, run.stderr
        assert tables() == before and not (tmp_path / "master-key.txt").exists()


def test_a_named_signer_is_the_only_one_accepted(genuine, forged, write):
    chain, other = site.identity().chain, describe(create_identity().chain)["fingerprint"]
    fingerprint, pem = describe(chain)["fingerprint"], write("registry.pem", chain)
    with_colons = bytes.fromhex(fingerprint).hex(":").upper()

    for named in (("--certificate", pem), ("--fingerprint", with_colons)):
        assert json.loads(verify(genuine, *named, "--json").output)["report"] == REPORT
        assert fails(verify(forged, *named), "another certificate")
    assert fails(verify(genuine, "--fingerprint", other), "another certificate")
    assert fails(verify(genuine, "--certificate", pem, "--fingerprint", other), "another")


def test_an_empty_value_or_an_authority_names_no_signer(genuine, write):
    root = site.identity().chain.partition(ssl.PEM_FOOTER)[2]

    assert fails(verify(genuine, "--fingerprint", ""), "64 hexadecimal digits")
    assert fails(verify(genuine, "--certificate", write("empty.pem", "")), "no readable PEM")
    assert fails(verify(genuine, "--certificate", write("root.pem", root)), "only an authority")


def test_a_report_about_another_file_or_an_erased_one_fails(genuine, write):
    erased = envelope.seal(REPORT | {"suspect": {"sha256": ""}}, site.identity())

    assert fails(verify(genuine, "--suspect", genuine), "about another file")
    assert fails(verify(write("erased.json", erased), "--suspect", genuine), "does not record")


def test_a_checkpoint_is_not_a_report(write):
    checkpoint = write("checkpoint.json", bytes(checkpoints.sign().signed))

    assert fails(verify(checkpoint, "--json"), "not an evidence report")


def test_a_report_or_a_forgery_is_not_a_checkpoint(genuine):
    statement, _ = envelope.verify(bytes(checkpoints.sign().signed))

    for file in (genuine.read_bytes(), envelope.seal(statement, create_identity())):
        assert (
            "A file is not a checkpoint that this registry signed." in checkpoints.verify([file])[1]
        )
