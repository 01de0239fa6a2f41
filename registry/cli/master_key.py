"""`nullguard master-key`."""

import fcntl
import time
from pathlib import Path

import click
from django.conf import settings

from registry.cli.bootstrap import explained, open_registry
from registry.infra import home

# A worker reports the keys that it has every five seconds.
WORKER_REPORT_S = 15


@click.group("master-key")
def master_key() -> None:
    """The key that wraps every other secret. Without it, no copy can ever be traced again."""


@master_key.command()
def new() -> None:
    """Print a new random key, and change nothing."""
    click.echo(home.new_master_key().hex())


@master_key.command()
def show() -> None:
    """List the ids of the keys that are given, and say which are needed."""
    open_registry(create=False)
    from registry.services.upkeep import rotation

    current, *earlier = rotation.keys_in_use()
    roles = {current: "in use"} | dict.fromkeys(earlier, "needed until `rotate` has finished")
    for key_id in home.master_keys():
        click.echo(f"{key_id}  {roles.get(key_id, 'not in use')}")


@master_key.command()
def rotate() -> None:
    """Wrap every secret with a new key, while the registry runs. If cut short, run it again.

    The new key is the first of those given. On SQLite with a key file, it is made for you.
    """
    open_registry(create=False)
    from registry.services.upkeep import rotation

    # With PostgreSQL there may be other machines, which a key made here would not reach.
    own_file = None if settings.DATABASE_URL else home.master_key_file()
    with explained(), (home.data_dir() / "rotation.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        keys = home.master_keys()
        if own_file and len(keys) == 1:
            home.write_keys(own_file, [home.new_master_key(), *keys.values()])
            keys = home.master_keys()
        newest, *older = keys
        if not older:
            raise click.ClickException(
                "There is no new key. Make one with `nullguard master-key new`, put it before the"
                " present one on every machine, and run this again."
            )
        _require_everywhere(newest)
        rotation.begin(newest)
        click.echo(f"New secrets are wrapped with key {newest}. Moving the others...")
        moved, faults = rotation.finish()
        if faults:
            raise click.ClickException("\n".join(["Keep every key: some did not move.", *faults]))
        click.echo(f"Moved {moved} secrets. The registry now needs only key {newest}.")
        if own_file:
            _set_aside(own_file, keys)
        else:
            click.echo(f"Take {', '.join(older)} off every machine, and keep it for older backups.")
    click.secho("Back the new key up now, apart from the registry's backups.", bold=True)


def _require_everywhere(key_id: str) -> None:
    from registry.services.upkeep import rotation

    deadline = time.monotonic() + WORKER_REPORT_S
    while lacking := rotation.workers_without(key_id):
        if time.monotonic() > deadline:
            raise click.ClickException(f"Give key {key_id} to {', '.join(lacking)} first.")
        time.sleep(0.25)


def _set_aside(path: Path, keys: dict[str, bytes]) -> None:
    newest, *older = keys
    for key_id in older:
        aside = path.with_name(f"{path.stem}.retired-{key_id}{path.suffix}")
        home.write_keys(aside, [keys[key_id]])
        click.echo(f"The old key is in {aside}. Only older backups need it.")
    home.write_keys(path, [keys[newest]])
