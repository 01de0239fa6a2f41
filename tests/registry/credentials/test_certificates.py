"""The first-run certificate, an operator's own, and time-stamps."""

from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID

from registry.credentials.certificates import (
    describe,
    import_identity,
    pem,
    read_anchors,
    sign_detached,
    verify_detached,
)
from registry.credentials.manifests import Trust
from registry.credentials.reading import read_credentials
from registry.errors import CredentialsError
from tests.registry.credentials.support import OURS, TRUST, Authority, listening, sign, time_stamper
from tests.registry.support import eventually

AUTHORITY = Authority()
KEYS = {
    "P-256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "P-384": lambda: ec.generate_private_key(ec.SECP384R1()),
    "P-521": lambda: ec.generate_private_key(ec.SECP521R1()),
    "RSA": lambda: rsa.generate_private_key(65537, 2048),
    "Ed25519": ed25519.Ed25519PrivateKey.generate,
}


def test_the_first_certificate_is_long_lived():
    described = describe(OURS.chain)
    assert datetime.fromisoformat(described["not_after"]).year - datetime.now(UTC).year >= 29
    assert described["self_issued"]


@pytest.mark.parametrize("kind", KEYS)
def test_an_operators_own_chain_signs(kind):
    chain, key = AUTHORITY.issue(KEYS[kind]())
    identity = import_identity(AUTHORITY.root.encode() + chain, key)
    data = sign(identity=identity).data
    assert identity.chain.encode() == chain
    assert read_credentials(data, Trust((identity.chain,))).state == "ours"
    assert (
        read_credentials(data, Trust((), read_anchors(AUTHORITY.root.encode()))).state == "trusted"
    )
    signature = sign_detached(identity, b"report")
    assert verify_detached(identity.chain, b"report", signature)
    assert not verify_detached(identity.chain, b"retort", signature)


def test_a_manifest_carries_the_signers_certificate_and_not_the_root():
    signer, root = x509.load_pem_x509_certificates(OURS.chain.encode())
    signed = sign()
    assert signer.public_bytes(Encoding.DER) in signed.manifest
    assert root.public_bytes(Encoding.DER) not in signed.manifest
    assert read_credentials(signed.data, Trust((), pem(root))).state == "trusted"


def test_another_customer_of_the_same_authority_is_not_us():
    ours, theirs = (import_identity(*AUTHORITY.issue()) for _ in range(2))
    credentials = read_credentials(sign(identity=theirs).data, Trust((ours.chain,), AUTHORITY.root))
    assert (credentials.state, credentials.signed_here) == ("trusted", False)


@pytest.mark.parametrize(
    ("chain", "key", "cause"),
    [
        (b"junk", AUTHORITY.issue()[1], "no readable PEM"),
        (AUTHORITY.issue()[0], b"junk", "cannot be read"),
        (AUTHORITY.issue()[0], AUTHORITY.issue()[1], "belongs to no certificate"),
        (*AUTHORITY.issue(subject="CN=Desk"), "organisation"),
        (*AUTHORITY.issue(purpose=ExtendedKeyUsageOID.SERVER_AUTH), "extended key usage"),
        (*AUTHORITY.issue(lasts=timedelta(days=-1)), "valid only from"),
        (*AUTHORITY.issue(ec.generate_private_key(ec.SECP256K1())), "P-256"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_chain_that_cannot_sign_is_declined_with_the_cause(chain, key, cause):
    with pytest.raises(CredentialsError, match=cause):
        import_identity(chain, key)


@pytest.fixture
def time_stamp(tmp_path):
    return time_stamper(AUTHORITY, tmp_path)


def test_a_time_stamp_server_dates_the_signature(time_stamp):
    with listening(time_stamp, "application/timestamp-reply") as (url, requests):
        signed = sign(timestamp_url=url)
    credentials = read_credentials(signed.data, TRUST)
    assert (credentials.state, len(requests)) == ("ours", 1)
    assert credentials.summary == signed.summary
    signed_at = datetime.fromisoformat(signed.summary["signed_at"])
    assert abs(datetime.now(UTC) - signed_at) < timedelta(minutes=10)
    assert sign().summary["signed_at"] is None


def test_a_time_stamp_server_that_fails_fails_the_signing():
    with listening() as (url, _), pytest.raises(CredentialsError, match="time-stamp server"):
        sign(timestamp_url=url)


def test_a_time_stamp_keeps_a_file_valid_after_its_certificate_expires(time_stamp):
    identity = import_identity(*AUTHORITY.issue(lasts=timedelta(seconds=4)))
    with listening(time_stamp, "application/timestamp-reply") as (url, _):
        stamped = sign(identity=identity, timestamp_url=url).data
    unstamped, trust = sign(identity=identity).data, Trust((identity.chain, OURS.chain))

    eventually(lambda: read_credentials(unstamped, trust).state == "invalid")

    assert "expired" in read_credentials(unstamped, trust).reasons[0]
    assert read_credentials(stamped, trust).state == "ours"
    assert read_credentials(stamped, Trust((), AUTHORITY.root)).state == "trusted"
    assert read_credentials(stamped, Trust((), OURS.chain)).state == "untrusted"
    assert read_credentials(sign(upload=stamped).data, trust).summary["parent_problems"] == []
    with pytest.raises(CredentialsError, match="Import or roll"):
        sign(identity=identity)
