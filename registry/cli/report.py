import hashlib
import json
from typing import BinaryIO

import click
from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256

from registry import envelope
from registry.credentials.certificates import describe
from registry.services.text import one_line

UNCHECKED_SIGNER = (
    "Anyone can make a certificate. Check that this fingerprint is your registry's,"
    " or pass --certificate or --fingerprint."
)


@click.group()
def report() -> None:
    """Signed evidence reports."""


@report.command()
@click.argument("file", type=click.File("rb"))
@click.option("--certificate", type=click.File("rb"), help="PEM that must hold the signer.")
@click.option("--fingerprint", help="The SHA-256 fingerprint that the signer must have.")
@click.option("--suspect", type=click.File("rb"), help="The picture that it must be about.")
@click.option("--json", "as_json", is_flag=True, help="Print the verified report as JSON.")
def verify(
    file: BinaryIO,
    certificate: BinaryIO | None,
    fingerprint: str | None,
    suspect: BinaryIO | None,
    as_json: bool,
) -> None:
    """Check that the report in FILE is as it was signed. Exits 1 if any check fails."""
    try:
        content, chain = envelope.verify(file.read())
    except envelope.InvalidEnvelope as error:
        raise click.ClickException(str(error)) from None
    signer = describe(chain)
    if certificate and signer["fingerprint"] not in _fingerprints(certificate.read()):
        raise click.ClickException("The report was signed by another certificate.")
    if fingerprint is not None and signer["fingerprint"] != fingerprint.replace(":", "").lower():
        raise click.ClickException("The report was signed by another certificate.")
    if suspect and hashlib.sha256(suspect.read()).hexdigest() != content["suspect"]["sha256"]:
        raise click.ClickException("The report is about another file.")

    checked = bool(certificate or fingerprint)
    if as_json:
        click.echo(json.dumps({"signer": signer, "signer_checked": checked, "report": content}))
        return
    for line in (
        "The report is intact.",
        f"Signed by: {signer['subject']}",
        f"Fingerprint: {signer['fingerprint']}",
        "That is the signer you named." if checked else UNCHECKED_SIGNER,
        f"Suspect's SHA-256: {content['suspect']['sha256']}",
        f"Verdict: {content['answer']['verdict']}. {content['answer']['summary']}",
    ):
        click.echo(one_line(line))


def _fingerprints(pem: bytes) -> set[str]:
    try:
        return {one.fingerprint(SHA256()).hex() for one in x509.load_pem_x509_certificates(pem)}
    except ValueError:
        raise click.BadParameter(
            "It holds no PEM certificate.", param_hint="--certificate"
        ) from None
