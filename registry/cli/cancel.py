from uuid import UUID

import click

from registry.cli import batch
from registry.cli.client import ApiError


@click.command()
@batch.connection_options
@click.option("--batch", "batch_id", type=click.UUID, help="Cancel your jobs in this batch.")
@click.option("--all", "everything", is_flag=True, help="Cancel all your jobs.")
@click.argument("ids", nargs=-1, type=click.UUID)
def cancel(
    ids: tuple[UUID, ...],
    batch_id: UUID | None,
    everything: bool,
    server: str | None,
    user: str | None,
) -> None:
    """Cancel the jobs with these IDS. A cancelled job makes none of its copies.

    Exits 4 if one is unknown or has already ended.
    """
    if [bool(ids), bool(batch_id), everything].count(True) != 1:
        raise click.UsageError("Give jobs' ids, or --batch, or --all.")
    faults = []
    with batch.connect(server, user, needs_worker=False) as client:
        for id in ids:
            try:
                client.call("DELETE", f"jobs/{id}/")
            except ApiError as error:
                faults.append(f"{id}: {error}")
        count = len(ids) - len(faults)
        if not ids:
            chosen = {"all": True} if everything else {"batch": str(batch_id)}
            try:
                count = client.call("POST", "jobs/cancel/", json=chosen).json()["cancelled"]
            except ApiError as error:
                faults.append(str(error))
    click.echo(f"{count} cancelled")
    if faults:
        raise batch.Failure("\n".join(faults))
