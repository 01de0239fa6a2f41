"""Filling a registry's tables with rows that are like those of one real job, but have no files."""

import hashlib
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import connections, transaction
from django.db.models import Model
from django.utils import timezone

from registry.models import Action, AuditEvent, Job, Key, Role
from registry.models.folding import folded

ROWS_PER_USER = 100
# Rows that a filter must find among all the others. They are the oldest, so a scan meets them last.
RARE = 5
FIRST_DAY = timezone.now() - timedelta(days=360)
ROW_INTERVAL = timedelta(seconds=30)
# Leaves room for the real events' places in the audit log.
OFFSET = 1000


def id_of(kind: str, number: int) -> UUID:
    return UUID(bytes=hashlib.shake_128(f"{kind} {number}".encode()).digest(16))


def _time(number: int) -> datetime:
    return FIRST_DAY + number * ROW_INTERVAL


def _user(number: int) -> UUID:
    """The first user has every second row, and each of the others has some in a run."""
    return id_of("user", number % 2 and 1 + number // ROWS_PER_USER)


def _insert(like: Model, numbers: range, changes: Callable[[int], dict[str, Any]]) -> None:
    """In plain SQL, since models would take many times as long over a million rows."""
    connection = connections["default"]
    fields = {field.attname: field for field in like._meta.fields}
    usual = {
        name: None if field.unique else field.get_db_prep_save(getattr(like, name), connection)
        for name, field in fields.items()
    }

    def row(number: int) -> list[Any]:
        changed = {"id": id_of(like._meta.model_name or "", number), "created_at": _time(number)}
        changed |= changes(number)
        stored = {n: fields[n].get_db_prep_save(value, connection) for n, value in changed.items()}
        return list((usual | stored).values())

    columns = ", ".join(f'"{field.column}"' for field in fields.values())
    places = ", ".join(["%s"] * len(fields))
    insert = f"INSERT INTO {like._meta.db_table} ({columns}) VALUES ({places})"
    with connection.cursor() as cursor:
        cursor.executemany(insert, map(row, numbers))  # type: ignore[arg-type]


def fill(job: Job, numbers: range) -> None:
    """For each number a key, an asset, its job, its copy and an audit event."""
    copy = job.copies.get()
    users = range(
        numbers.start and 1 + numbers.start // ROWS_PER_USER, 1 + numbers.stop // ROWS_PER_USER
    )
    tables: list[tuple[Model, range, Callable[[int], dict[str, Any]]]] = [
        (copy.key.user, users, _member),
        (copy.key, numbers, _key),
        (copy.asset, numbers, _asset),
        (job, numbers, _job),
        (copy, numbers, _copy),
        (AuditEvent.objects.filter(action=Action.COPY_MARKED).earliest("id"), numbers, _event),
    ]
    with transaction.atomic(), connections["default"].cursor() as cursor:
        cursor.execute("PRAGMA cache_size = -3000000")
        for table in tables:
            _insert(*table)
    # The pages are timed with a new connection's usual cache.
    connections.close_all()


def _member(number: int) -> dict[str, Any]:
    name = f"member-{number}-x"
    return {"username": name, "username_caseless": name, "role": Role.MEMBER}


def _key(number: int) -> dict[str, Any]:
    status = Key.Status.REVOKED if number < RARE else Key.Status.ACTIVE
    return {"user_id": _user(number), "status": status}


def _asset(number: int) -> dict[str, Any]:
    name = f"{'harbour' if number < RARE else 'IMG'}_{number:07}.jpg"
    return {
        "owner_id": _user(number),
        "name": name,
        "name_folded": folded(name),
        "sha256": 2 * id_of("file", number).hex,
        "listed": number < RARE,
        "revision": number,
        "deleted_at": None,
    }


def _job(number: int) -> dict[str, Any]:
    return {"user_id": _user(number), "asset_id": id_of("asset", number)}


def _copy(number: int) -> dict[str, Any]:
    return {
        **{f"{kind}_id": id_of(kind, number) for kind in ("asset", "key", "job")},
        "owner_id": _user(number),
        "requested_by_id": _user(number),
        "recipient": f"Client {number % 5000}",
        "recipient_folded": f"client {number % 5000}",
        "binding": id_of("binding", number).hex,
        "manifest_id": id_of("manifest", number).urn,
    }


def _event(number: int) -> dict[str, Any]:
    return {
        "id": OFFSET + number,
        "actor_id": _user(number),
        "action": Action.KEY_REVOKED if number < RARE else Action.COPY_DOWNLOADED,
        "target": str(id_of("copy", number)),
    }
