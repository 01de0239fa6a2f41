"""What makes SQLite and PostgreSQL behave alike."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any, TypeVar

from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import QuerySet

from registry.errors import DatabaseUnreachable, StorageFull, Unavailable

# What a database raises when it is down, restarting or full.
OUTAGES = (InterfaceError, OperationalError)
WRITERS_LOCK, SETUP_LOCK = 0x4E470001, 0x4E470002
SETUP_APPLICATION = "nullguard set-up"
_TRY_LOCK = (
    "SELECT pg_try_advisory_xact_lock(%s),"
    " set_config('idle_in_transaction_session_timeout', '0', true)"
)
FEW, PAGE = 400, 2000
# SQLite limits how many values one statement may hold.
IDS_PER_QUERY = 500
CHECKPOINT_WAIT_S = 0.2

T = TypeVar("T")


def explain(outage: Exception) -> Unavailable:
    # SQLite's code for a full disk, and PostgreSQL's.
    codes = {getattr(outage.__cause__, name, None) for name in ("sqlite_errorname", "sqlstate")}
    return StorageFull() if codes & {"SQLITE_FULL", "53100"} else DatabaseUnreachable()


def few(values: QuerySet[Any, T]) -> list[T] | None:
    """All of them, or None if they are many.

    No index finds a part of a text. A rare one is best found in one pass over its column, and a
    common one by reading the newest rows until a page is full.
    """
    found = list(values[: FEW + 1])
    return found if len(found) <= FEW else None


def by_id(rows: QuerySet[Any, Any], descending: bool = False) -> Iterator[Any]:
    """Any number of rows that have an `id`, read a page at a time."""
    rest = ordered = rows.order_by("-id" if descending else "id")
    while page := list(rest[:PAGE]):
        yield from page
        rest = ordered.filter(**{"id__lt" if descending else "id__gt": page[-1].id})


def chunked(ids: Iterable[T | None]) -> Iterator[list[T]]:
    """As many at a time as one query can name, with None left out."""
    given = (id for id in ids if id is not None)
    while chunk := list(islice(given, IDS_PER_QUERY)):
        yield chunk


@contextmanager
def writing() -> Iterator[None]:
    """A transaction that runs alone among its kind, so what it has read stays true until it ends.

    SQLite has one writer anyway. On PostgreSQL the audit chain needs the same, and taking that
    one lock before any other rules out deadlocks. Keep slow work outside.
    """
    with transaction.atomic():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                # The timeout frees the lock from a machine that vanishes while it holds it.
                cursor.execute(
                    "SELECT set_config('idle_in_transaction_session_timeout', '120s', true),"
                    " pg_advisory_xact_lock(%s)",
                    [WRITERS_LOCK],
                )
        yield


@contextmanager
def snapshot() -> Iterator[None]:
    """Reads inside all see one moment, and hold up no writer."""
    postgres = connection.vendor == "postgresql"
    with connection.cursor() as cursor:
        cursor.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" if postgres else "BEGIN")
        try:
            yield
        finally:
            cursor.execute("COMMIT")


def erase_old_pages(rebuilding: Iterable[str] = ()) -> bool:
    """Make SQLite forget what was deleted. False if a long read, such as a backup's, prevents it.

    SQLite writes changes to a log. Until that is moved into the main file and emptied, both still
    hold the rows as they were. An index also keeps a stray copy of about one entry in a thousand,
    left when its pages were split, until it is rebuilt.
    """
    if connection.vendor != "sqlite":
        return True
    with connection.cursor() as cursor:
        for index in rebuilding:
            cursor.execute(f"REINDEX {index}")
    path = connection.settings_dict["NAME"]
    # A connection of its own, since writers wait for as long as this waits for readers.
    with closing(sqlite3.connect(path, timeout=CHECKPOINT_WAIT_S)) as database:
        blocked, _, _ = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not blocked


@contextmanager
def setting_up() -> Iterator[None]:
    """Several machines may start together on an empty PostgreSQL database.

    The lock is a transaction's, on a connection of its own, since a pooler such as PgBouncer keeps
    nothing else on one of its connections. Waiting for it would use up the pool, so it is polled.
    """
    if connection.vendor != "postgresql":
        yield
        return
    holder = connection.copy()
    holder.settings_dict["OPTIONS"]["application_name"] = SETUP_APPLICATION
    with closing(holder), closing(connection):
        holder.set_autocommit(False)
        with holder.cursor() as cursor:
            while not cursor.execute(_TRY_LOCK, [SETUP_LOCK]).fetchone()[0]:
                holder.rollback()
                time.sleep(0.1)
        yield
