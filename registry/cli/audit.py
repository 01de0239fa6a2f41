"""`nullguard audit`."""

from typing import BinaryIO

import click

from registry.cli.bootstrap import explained, open_registry

MOST_SHOWN = 20


@click.group()
def audit() -> None:
    """The audit log's hash chain and its signed checkpoints."""


@audit.command()
def checkpoint() -> None:
    """Print a signed checkpoint. Kept elsewhere, it shows if the log is ever rolled back."""
    open_registry(create=False)
    from registry.services.upkeep import checkpoints

    with explained():
        click.echo(bytes(checkpoints.sign().signed))


@audit.command()
@click.argument("kept", nargs=-1, type=click.File("rb", lazy=True), metavar="[CHECKPOINT]...")
def verify(kept: tuple[BinaryIO, ...]) -> None:
    """Check that no event was changed, moved or removed. Exits 1 if one was."""
    open_registry(create=False, if_outdated="rehearse")
    from registry.services.upkeep import checkpoints

    with explained():
        length, faults = checkpoints.verify([file.read() for file in kept])
    if faults:
        more = [f"...and {len(faults) - MOST_SHOWN} more."] if len(faults) > MOST_SHOWN else []
        lines = ["The audit log could not be verified.", *faults[:MOST_SHOWN], *more]
        raise click.ClickException("\n".join(lines))
    click.echo(f"The audit log is intact: {length} events.")
