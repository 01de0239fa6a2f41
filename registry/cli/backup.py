"""`nullguard backup` and `nullguard restore`."""

from pathlib import Path

import click

from registry.cli.bootstrap import explained, load_settings, open_registry, setting_up


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--verify", is_flag=True, help="Also read the files that FOLDER has, and mend them.")
def backup(folder: Path, verify: bool) -> None:
    """Copy the rows and the files as they are at one moment into FOLDER.

    If FOLDER holds an earlier backup, only what is new is added, and the earlier one stays.
    The registry can go on running. The master key is NOT in the backup, which is useless without
    it. Exits 1 if a stored file is missing or damaged; the rest is still backed up.
    An earlier release's registry is not upgraded, so that release can restore the backup.
    """
    open_registry(create=False, if_outdated="leave")
    from registry.services.upkeep import backups

    with explained():
        contents, lost = backups.make(folder, verify)
    click.echo(f"Backed up to {folder}.")
    click.secho(
        f"THE MASTER KEY IS NOT IN IT. Keep key {', '.join(contents.master_keys)} in another safe"
        " place: without it, this backup cannot be restored and no copy can be traced.",
        bold=True,
    )
    _report(lost)


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
def restore(folder: Path) -> None:
    """Fill an empty registry from the backup in FOLDER. Put its master key in place first.

    For any but the folder's latest backup, name one of the files in FOLDER/earlier.
    The backup may be an earlier release's. If it is cut short, run it again.
    """
    load_settings()
    from registry.services.upkeep import restoring

    with explained(), setting_up():
        contents, lost = restoring.restore(folder)
    click.echo(f"Restored the registry as it was at {contents.made_at}.")
    _report(lost)


def _report(lost: list[str]) -> None:
    if lost:
        raise click.ClickException("\n".join(["These files are missing or damaged:", *lost]))
