"""Opens the local registry, setting it up on first use. Models can be imported only after this."""

import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import click
import django
from django.core.management import call_command

from registry import home
from registry.credentials.errors import CredentialsError
from registry.services.errors import SetupError
from watermark_engine.errors import Refusal


@contextmanager
def explained() -> Iterator[None]:
    """Errors that speak for themselves are shown without a traceback."""
    try:
        yield
    except (CredentialsError, OSError, Refusal, SetupError) as error:
        raise click.ClickException(str(error)) from None


def open_registry() -> None:
    with explained():
        home.data_dir().mkdir(mode=0o700, parents=True, exist_ok=True)
        # Two commands may start together on an empty folder.
        with (home.data_dir() / "setup.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            _ensure_secrets()
            # In a folder that others can read, the database is still its owner's alone.
            (home.data_dir() / "registry.sqlite3").touch(mode=0o600)
            os.environ["DJANGO_SETTINGS_MODULE"] = "registry.settings"
            django.setup()
            _prepare_database()


def _ensure_secrets() -> None:
    if not home.read_secret("MASTER_KEY"):
        if (home.data_dir() / "registry.sqlite3").exists():
            raise SetupError(
                f"{home.data_dir()} holds a registry, but its master key is missing. Restore"
                f" {home.secret_file('MASTER_KEY')}, or set NULLGUARD_MASTER_KEY. A new key could"
                " open none of the existing keys and pictures."
            )
        home.create_secret("MASTER_KEY")
    if not re.fullmatch(r"([0-9a-fA-F]{64}([,\s]+|$))+", home.read_secret("MASTER_KEY")):
        raise SetupError("A master key is 64 hexadecimal digits. Separate several with commas.")
    if not home.read_secret("SECRET_KEY"):
        home.create_secret("SECRET_KEY")


def _prepare_database() -> None:
    from registry.services import site

    call_command("migrate", verbosity=0, skip_checks=True)
    call_command("createcachetable", verbosity=0)
    site.prepare()
