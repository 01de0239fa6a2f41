from typing import BinaryIO

import click

from registry.cli.bootstrap import explained, open_registry
from registry.credentials.certificates import describe, import_identity


@click.group()
def certificate() -> None:
    """The certificate that signs copies and reports. Files signed by earlier ones stay ours."""


@certificate.command()
@click.option("--pem", is_flag=True, help="Print the chains themselves, to check reports with.")
def show(pem: bool) -> None:
    """List the certificates, newest first."""
    open_registry(if_outdated="rehearse")
    from registry.services.site import site

    for age, chain in enumerate(site.chains()):
        click.echo(chain.strip() if pem else _describe(chain, "Earlier" if age else "Signing"))


@certificate.command()
def roll() -> None:
    """Make a new certificate, and sign with it from now on."""
    open_registry()
    from registry.services.site import site

    click.echo(_describe(site.roll_certificate().chain, "Signing"))


@certificate.command("import")
@click.argument("chain", type=click.File("rb"))
@click.argument("key", type=click.File("rb"))
@click.option("--ask-password", is_flag=True, help="For a key that is encrypted.")
def import_(chain: BinaryIO, key: BinaryIO, ask_password: bool) -> None:
    """Sign with your own CHAIN (leaf first) and KEY, both PEM, from now on."""
    password = click.prompt("The key's password", hide_input=True) if ask_password else ""
    with explained():
        identity = import_identity(chain.read(), key.read(), password.encode() or None)
    open_registry()
    from registry.services.site import site

    click.echo(_describe(site.add_certificate(identity).chain, "Signing"))


def _describe(chain: str, role: str) -> str:
    return (
        "{role}: {subject}\n"
        "  issued by    {issuer}\n"
        "  valid        {not_before} to {not_after}\n"
        "  fingerprint  {fingerprint}"
    ).format(role=role, **describe(chain))
