"""`nullguard report`."""

import hashlib
import json
import os
import re
from typing import Any, BinaryIO

import click

from registry.credentials import envelope
from registry.credentials.certificates import describe, signer_fingerprints
from registry.errors import CredentialsError
from registry.infra import home
from registry.services.text import one_line

HOW_TO_NAME = (
    "Name the registry that should have signed it, with --certificate or --fingerprint. Take"
    " either from the registry, never from the report or from whoever sent it: its operator can"
    " run `nullguard certificate show --pem`, and it lists both at /api/v1/site/certificates/."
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
    """Check that the report in FILE is as your registry signed it. Exits 1 if any check fails.

    Anyone can sign a report, so name the registry with --certificate or --fingerprint. With
    neither, the signer must be this machine's own registry.
    """
    try:
        content, chain = envelope.verify(file.read())
    except envelope.InvalidEnvelope as error:
        raise click.ClickException(str(error)) from None
    signer = describe(chain)
    known_as = _check_signer(signer["fingerprint"], certificate, fingerprint)
    if "answer" not in content:
        raise click.ClickException(
            "This is signed, but it is not an evidence report. For a checkpoint of the audit log,"
            " use `nullguard audit verify`."
        )
    if suspect:
        _check_suspect(content, suspect)

    if as_json:
        click.echo(json.dumps({"signer": signer, "signer_checked": True, "report": content}))
        return
    answer = content["answer"]
    for line in (
        "The report is intact.",
        f"Signed by: {signer['subject']}",
        f"Fingerprint: {signer['fingerprint']}",
        f"That is {known_as}.",
        f"Issued: {content['issued_at']}",
        f"Suspect's SHA-256: {content['suspect']['sha256'] or 'erased'}",
        f"Verdict: {answer['verdict']}. {answer['summary']}",
        *(f"Warning: {warning['detail']}" for warning in answer["warnings"]),
    ):
        click.echo(one_line(line))


def _check_signer(signer: str, certificate: BinaryIO | None, fingerprint: str | None) -> str:
    """Returns how the signer is known. An empty option is an error, and never the lack of one."""
    if certificate is None and fingerprint is None:
        if not (own := _own_fingerprints()):
            raise click.ClickException(
                f"Not verified: anyone can sign a report, and no signer was named. {HOW_TO_NAME}"
            )
        if signer not in own:
            raise click.ClickException(
                f"Not verified: this machine's registry did not sign the report. {HOW_TO_NAME}"
            )
        return "this machine's registry"
    if (certificate is not None and signer not in _fingerprints_in(certificate)) or (
        fingerprint is not None and signer != _plain(fingerprint)
    ):
        raise click.ClickException("The report was signed by another certificate.")
    return "the signer you named"


def _own_fingerprints() -> set[str]:
    """Of this machine's registry, if it has one. It is only read: none is made or migrated."""
    has_file = (home.data_dir() / "registry.sqlite3").exists()
    if not (has_file or os.environ.get("NULLGUARD_DATABASE_URL")):
        return set()
    from registry.cli.bootstrap import explained, load_settings

    load_settings()
    from registry.services.site import site

    with explained():
        chains = site.chains() if site.exists() else ()
    return {describe(chain)["fingerprint"] for chain in chains}


def _fingerprints_in(certificate: BinaryIO) -> set[str]:
    try:
        fingerprints = signer_fingerprints(certificate.read())
    except CredentialsError as error:
        raise click.BadParameter(str(error), param_hint="--certificate") from None
    if not fingerprints:
        raise click.ClickException(
            "--certificate holds only an authority, which may vouch for others too. Give the"
            " registry's own certificate, from `nullguard certificate show --pem`."
        )
    return fingerprints


def _plain(fingerprint: str) -> str:
    digits = re.sub(r"[:\s]", "", fingerprint).lower()
    if not re.fullmatch(r"[0-9a-f]{64}", digits):
        raise click.ClickException("--fingerprint must be 64 hexadecimal digits.")
    return digits


def _check_suspect(content: dict[str, Any], suspect: BinaryIO) -> None:
    if not content["suspect"]["sha256"]:
        raise click.ClickException("The report does not record which file it is about.")
    if hashlib.sha256(suspect.read()).hexdigest() != content["suspect"]["sha256"]:
        raise click.ClickException("The report is about another file.")
