"""The certificates that the registry signs with."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from registry.errors import CredentialsError

# A file without a time-stamp turns invalid on the day that its certificate expires.
LIFETIME = timedelta(days=30 * 365)
# A verifier's clock may be behind ours.
_BACKDATING = timedelta(days=1)
_CLAIM_SIGNING = x509.ObjectIdentifier("1.3.6.1.4.1.62558.2.1")
_DOCUMENT_SIGNING = x509.ObjectIdentifier("1.3.6.1.5.5.7.3.36")
_PURPOSES = (ExtendedKeyUsageOID.EMAIL_PROTECTION, _CLAIM_SIGNING, _DOCUMENT_SIGNING)
_CURVES: dict[str, tuple[str, hashes.HashAlgorithm]] = {
    "secp256r1": ("ES256", hashes.SHA256()),
    "secp384r1": ("ES384", hashes.SHA384()),
    "secp521r1": ("ES512", hashes.SHA512()),
}
_PSS = padding.PSS(padding.MGF1(hashes.SHA256()), padding.PSS.DIGEST_LENGTH)


@dataclass(frozen=True)
class Identity:
    # PEM, with the signer's own certificate first.
    chain: str
    # PKCS#8 DER, in the clear: whoever stores it wraps it.
    private_key: bytes = field(repr=False)

    def sign(self, data: bytes) -> bytes:
        return sign_detached(self, data)


def leaf(chain: str) -> x509.Certificate:
    return x509.load_pem_x509_certificate(chain.encode())


def pem(*certificates: x509.Certificate) -> str:
    return b"".join(each.public_bytes(serialization.Encoding.PEM) for each in certificates).decode()


def without_root(chain: str) -> str:
    """What a manifest carries. A verifier that trusts the root has it already."""
    signer, *issuers = x509.load_pem_x509_certificates(chain.encode())
    return pem(signer, *(each for each in issuers if each.issuer != each.subject))


def create_identity(organisation: str = "NullGuard registry") -> Identity:
    """A new root and a signing certificate under it. The root's key is not kept."""
    root_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    now = datetime.now(UTC)

    def name(common_name: str) -> x509.Name:
        parts = {NameOID.ORGANIZATION_NAME: organisation, NameOID.COMMON_NAME: common_name}
        return x509.Name([x509.NameAttribute(oid, text) for oid, text in parts.items()])

    def draft(common_name: str, own: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        is_root, public = own is root_key, own.public_key()
        usage = x509.KeyUsage(
            not is_root, False, False, False, False, is_root, is_root, False, False
        )
        authority = x509.AuthorityKeyIdentifier.from_issuer_public_key(root_key.public_key())
        return (
            x509.CertificateBuilder(name("NullGuard root"), name(common_name), public)
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - _BACKDATING)
            .not_valid_after(now + LIFETIME)
            .add_extension(x509.BasicConstraints(is_root, None), critical=True)
            .add_extension(usage, critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)
            .add_extension(authority, critical=False)
        )

    root = draft("NullGuard root", root_key).sign(root_key, hashes.SHA256())
    signer = draft("NullGuard signer", key).add_extension(
        x509.ExtendedKeyUsage(_PURPOSES[:2]), False
    )
    return Identity(pem(signer.sign(root_key, hashes.SHA256()), root), _der(key))


def import_identity(chain_pem: bytes, key_pem: bytes, password: bytes | None = None) -> Identity:
    """An operator's own chain, in any order, and its key, if C2PA allows signing with them."""
    certificates = _load(chain_pem, "certificate chain")
    try:
        key = serialization.load_pem_private_key(key_pem, password)
    except (ValueError, TypeError, UnsupportedAlgorithm) as error:
        raise CredentialsError(
            "The private key cannot be read. Give it as PEM, with its password if it has one."
        ) from error
    chain = [each for each in certificates if each.public_key() == key.public_key()][:1]
    if not chain:
        raise CredentialsError("The private key belongs to no certificate in the chain.")
    by_subject = {each.subject: each for each in certificates}
    while (issuer := by_subject.get(chain[-1].issuer)) and issuer not in chain:
        chain.append(issuer)
    for subject, issuer in pairwise(chain):
        try:
            subject.verify_directly_issued_by(issuer)
        except (InvalidSignature, ValueError) as error:
            raise CredentialsError(f"The chain is broken at {_common(subject.subject)}.") from error
    _check_profile(chain[0])
    identity = Identity(pem(*chain), _der(key))
    algorithm(identity.chain)
    check_dates(identity.chain)
    return identity


def _check_profile(signer: x509.Certificate) -> None:
    found = {type(extension.value): extension.value for extension in signer.extensions}
    usage = found.get(x509.KeyUsage)
    purposes = set(found.get(x509.ExtendedKeyUsage, ()))
    needs = {
        "an issuer other than itself": signer.issuer != signer.subject,
        "CA:FALSE": not _is_authority(signer),
        "an organisation (O=)": signer.subject.get_attributes_for_oid(NameOID.ORGANIZATION_NAME),
        "the key usage digitalSignature": usage and usage.digital_signature,
        "an authority key identifier": x509.AuthorityKeyIdentifier in found,
        "an extended key usage for C2PA claims, documents or email, and not for any purpose": (
            purposes & set(_PURPOSES) and ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE not in purposes
        ),
    }
    if missing := [need for need, is_met in needs.items() if not is_met]:
        raise CredentialsError(f"For C2PA, the signing certificate needs: {'; '.join(missing)}.")


def check_dates(chain: str) -> None:
    signer = leaf(chain)
    start, end = signer.not_valid_before_utc, signer.not_valid_after_utc
    if not start <= datetime.now(UTC) <= end:
        raise CredentialsError(
            f"The signing certificate is valid only from {start:%Y-%m-%d} to {end:%Y-%m-%d}. "
            "Import or roll a new one."
        )


def read_anchors(anchors_pem: bytes) -> str:
    return pem(*_load(anchors_pem, "trust anchors file"))


def signer_fingerprints(certificates_pem: bytes) -> set[str]:
    """Of the certificates in a file that are not an authority's."""
    return {
        each.fingerprint(hashes.SHA256()).hex()
        for each in _load(certificates_pem, "file")
        if not _is_authority(each)
    }


def _is_authority(certificate: x509.Certificate) -> bool:
    values = (extension.value for extension in certificate.extensions)
    return any(isinstance(value, x509.BasicConstraints) and value.ca for value in values)


def describe(chain: str) -> dict[str, Any]:
    signer = leaf(chain)
    return {
        "subject": signer.subject.rfc4514_string(),
        "issuer": signer.issuer.rfc4514_string(),
        "not_before": signer.not_valid_before_utc.isoformat(),
        "not_after": signer.not_valid_after_utc.isoformat(),
        "fingerprint": signer.fingerprint(hashes.SHA256()).hex(),
        "self_issued": _common(signer.issuer) == "NullGuard root",
    }


def algorithm(chain: str) -> str:
    """COSE's name for how this chain's key signs."""
    return _scheme(leaf(chain).public_key())[0]


def sign_detached(identity: Identity, data: bytes) -> bytes:
    """A signature in the form that `openssl dgst -verify` takes."""
    key: Any = serialization.load_der_private_key(identity.private_key, None)
    return bytes(key.sign(data, *_scheme(key.public_key())[1]))


def verify_detached(chain: str, data: bytes, signature: bytes) -> bool:
    key: Any = leaf(chain).public_key()
    try:
        key.verify(signature, data, *_scheme(key)[1])
    except InvalidSignature:
        return False
    return True


def _scheme(key: object) -> tuple[str, tuple[object, ...]]:
    """The algorithm's name, and the further arguments of its `sign` and `verify`."""
    if isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name in _CURVES:
        name, digest = _CURVES[key.curve.name]
        return name, (ec.ECDSA(digest),)
    if isinstance(key, rsa.RSAPublicKey) and key.key_size >= 2048:
        return "PS256", (_PSS, hashes.SHA256())
    if isinstance(key, ed25519.Ed25519PublicKey):
        return "ED25519", ()
    raise CredentialsError("C2PA needs a P-256, P-384, P-521, Ed25519 or RSA (2048 bits up) key.")


def _load(data: bytes, what: str) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(data)
    except ValueError as error:
        raise CredentialsError(f"The {what} holds no readable PEM certificate.") from error


def _common(name: x509.Name) -> str:
    return "".join(str(part.value) for part in name.get_attributes_for_oid(NameOID.COMMON_NAME))


def _der(key: Any) -> bytes:
    encoding, layout = serialization.Encoding.DER, serialization.PrivateFormat.PKCS8
    return bytes(key.private_bytes(encoding, layout, serialization.NoEncryption()))
