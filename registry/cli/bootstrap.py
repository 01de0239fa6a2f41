"""Opens the registry, setting it up on first use. Models can be imported only after this."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Literal

import click
import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError

from registry.errors import CredentialsError, SetupError
from registry.infra import database, home, reserve
from watermark_engine.errors import Refusal

# What a command does with an earlier release's registry. One that only reads can "rehearse" the
# upgrade on a copy of a SQLite database. One that needs none of today's models can "leave" it.
IfOutdated = Literal["upgrade", "rehearse", "leave", "refuse"]

SERVICE_PACKAGES = {"DATABASE_URL": "psycopg", "S3_BUCKET": "boto3", "BROKER_URL": "redis"}
URL_SCHEMES = {
    "DATABASE_URL": ("postgres://", "postgresql://"),
    "BROKER_URL": ("redis://", "rediss://", "amqp://", "amqps://"),
    "SITE_URL": ("https://", "http://"),
    "S3_ENDPOINT": ("https://", "http://"),
}


@contextmanager
def explained() -> Iterator[None]:
    """Errors that speak for themselves are shown without a traceback."""
    try:
        yield
    except (CredentialsError, ImproperlyConfigured, OSError, Refusal, SetupError) as error:
        raise click.ClickException(str(error)) from None
    except DatabaseError as error:
        raise click.ClickException(f"The database cannot be used: {error}") from None


def load_settings() -> None:
    """Set Django up, and touch no database."""
    with explained():
        _check_variables()
        home.data_dir().mkdir(mode=0o700, parents=True, exist_ok=True)
        os.environ["DJANGO_SETTINGS_MODULE"] = "registry.settings"
        try:
            django.setup()
        except ValueError as error:
            raise SetupError(f"A NULLGUARD_ variable has a bad value: {error}") from None
        reserve.adjust_ballast()
        if not settings.DATABASE_URL:
            # In a folder that others can read, the database is still its owner's alone.
            (home.data_dir() / "registry.sqlite3").touch(mode=0o600)


def open_registry(create: bool = True, if_outdated: IfOutdated | None = None) -> None:
    """By default, a command that would not create a registry does not upgrade one either."""
    load_settings()
    from registry.services.site import site
    from registry.services.upkeep import restoring, upgrades

    with explained(), setting_up():
        upgrades.require_not_later()
        restoring.require_finished()
        exists = site.exists()
        if not (exists or create):
            where = "NULLGUARD_DATABASE_URL" if settings.DATABASE_URL else home.data_dir()
            raise SetupError(f"There is no registry in {where}.")
        if not exists:
            site.require_no_files()
        if not home.master_keys():
            _create_master_key(over_data=exists)
        settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS = home.session_secrets()
        if not exists:
            upgrades.migrate()
            site.create()
        site.check_secrets()
        site.check_storage()
        if upgrades.outdated():
            _catch_up(if_outdated or ("upgrade" if create else "refuse"))


def _catch_up(how: IfOutdated) -> None:
    from registry.services.site import site
    from registry.services.upkeep import upgrades

    if how == "upgrade":
        upgrades.require_sole_use()
        click.echo("Upgrading this registry from an earlier release...", err=True)
        site.claim_storage(site.registry_id())
        upgrades.migrate()
    elif how == "rehearse" and not settings.DATABASE_URL:
        upgrades.require_sole_use()
        click.echo("This registry is not upgraded yet. Reading an upgraded copy of it.", err=True)
        upgrades.rehearse()
    elif how != "leave":
        upgrades.require_current()


@contextmanager
def setting_up() -> Iterator[None]:
    """Two commands may start together on an empty registry."""
    with (home.data_dir() / "setup.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with database.setting_up():
            yield


def _check_variables() -> None:
    for name, schemes in URL_SCHEMES.items():
        if not (os.environ.get(f"NULLGUARD_{name}") or schemes[0]).startswith(schemes):
            raise SetupError(f"NULLGUARD_{name} must start with {' or '.join(schemes)}.")
    for name, package in SERVICE_PACKAGES.items():
        if os.environ.get(f"NULLGUARD_{name}") and not find_spec(package):
            raise SetupError(f'NULLGUARD_{name} needs an extra: pip install ".[services]".')


def _create_master_key(over_data: bool) -> None:
    path = home.master_key_file()
    if over_data or path is None:
        raise SetupError(
            f"The registry's master key is missing. Restore {path or 'it'}, or set"
            " NULLGUARD_MASTER_KEY. A new key could open none of the existing keys and pictures."
        )
    home.write_keys(path, [home.new_master_key()])
