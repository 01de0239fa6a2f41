"""Which release's tables the database holds, and bringing them up to this release's."""

import sqlite3
import time
from collections.abc import Iterable
from contextlib import closing

from django.apps.registry import Apps
from django.core.management import call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from registry.errors import SetupError
from registry.infra.database import SETUP_APPLICATION

# Trades how soon a refusal comes against the time that a stopped process has to disconnect.
PATIENCE_S = 3


def applied() -> list[str]:
    """The registry's own migrations that the database has had, oldest first."""
    recorded = MigrationRecorder(connection).applied_migrations()
    return sorted(name for app, name in recorded if app == "registry")


def from_later_release(migrations: Iterable[str]) -> bool:
    known = MigrationLoader(None).graph.nodes
    return any(("registry", name) not in known for name in migrations)


def outdated() -> bool:
    loader = MigrationLoader(connection)
    return not loader.graph.nodes.keys() <= loader.applied_migrations.keys()


def require_not_later() -> None:
    if from_later_release(migrations := applied()):
        raise SetupError(
            f"A later release of NullGuard has upgraded this database, to {migrations[-1]}."
            " Install that release again, or restore the backup made before the upgrade."
        )


def require_current() -> None:
    require_not_later()
    if outdated():
        raise SetupError(
            "This registry is an earlier release's. To upgrade it, stop all its processes, run"
            " `nullguard backup`, and then start `nullguard up`, `web` or `worker`."
        )


def models_after(migrations: Iterable[str]) -> Apps:
    """The models of the release that had these migrations, beside today's of other apps."""
    graph = MigrationLoader(None).graph
    others = [node for node in graph.leaf_nodes() if node[0] != "registry"]
    return graph.make_state([*(("registry", name) for name in migrations), *others]).apps


def migrate(*target: str) -> None:
    """To an app's latest migration, or a named one of its own. With no target, to the end."""
    call_command("createcachetable", verbosity=0)
    call_command("migrate", *target, verbosity=0, skip_checks=True)


def require_sole_use() -> None:
    """A process of the earlier release would misread the new tables, and write unfit rows.

    Every server and worker has a sweeper, which stays connected for as long as it runs.
    """
    find = _others_on_postgres if connection.vendor == "postgresql" else _others_on_sqlite
    deadline = time.monotonic() + PATIENCE_S
    while others := find():
        if time.monotonic() > deadline:
            raise SetupError(
                f"This registry is an earlier release's, and is in use by {others}. It cannot be"
                " upgraded until all its servers, workers and commands have stopped."
            )
        time.sleep(0.2)


def rehearse() -> None:
    """Upgrade a copy of a SQLite database, and use that copy until this process ends."""
    connection.ensure_connection()
    stored, connection.connection = connection.connection, None
    # With no name, SQLite keeps a database in a temporary file that nothing else can open.
    connection.settings_dict["NAME"] = "file:"
    connection.ensure_connection()
    with closing(stored):
        stored.backup(connection.connection)
    migrate()


def _others_on_sqlite() -> str:
    """In WAL mode, even an idle connection keeps another from locking the whole file."""
    connection.close()
    with closing(sqlite3.connect(connection.settings_dict["NAME"], timeout=0)) as probe:
        try:
            probe.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK")
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise SetupError(f"The database cannot be used: {error}") from None
            return "another process"
    return ""


def _others_on_postgres() -> str:
    """A process that waits for its turn to open the registry is no user of it yet."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT pid, coalesce(host(client_addr), 'a local socket') FROM pg_stat_activity"
            " WHERE datname = current_database() AND usename = session_user"
            " AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
            " AND application_name <> %s ORDER BY pid",
            [SETUP_APPLICATION],
        )
        return ", ".join(f"connection {pid} from {address}" for pid, address in cursor.fetchall())
