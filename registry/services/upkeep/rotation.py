"""Moving every wrapped secret to a new master key, while the registry runs.

Each secret names the key that wraps it, so there is no progress to lose: running it again
carries on with whatever is left.
"""

import base64
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from allauth.mfa.models import Authenticator
from django.db.models import Model

from registry.errors import SetupError
from registry.infra.database import writing
from registry.models import Action, Blob, Certificate, Key, Site
from registry.services.audit import audit
from registry.services.custody import vault
from registry.services.jobs import health

# Trades the rotation's speed against how long other writers wait for it.
ROWS_AT_ONCE = 200


@dataclass(frozen=True)
class Column:
    """A field that holds a wrapped secret."""

    model: type[Model]
    field: str
    purpose: Callable[[Any], str] = lambda row: row.purpose

    def read(self, row: Model) -> bytes:
        return bytes(getattr(row, self.field))

    def write(self, row: Model, wrapped: bytes) -> None:
        setattr(row, self.field, wrapped)

    def after(self, last: Model | None) -> list[Any]:
        rows = self.model._default_manager.order_by("pk")
        return list((rows.filter(pk__gt=last.pk) if last else rows)[:ROWS_AT_ONCE])


class SecondFactors(Column):
    """allauth keeps a one-time-password secret, or the seed of recovery codes, in JSON."""

    def read(self, row: Any) -> bytes:
        return base64.b64decode(row.data.get("secret") or row.data["seed"])

    def write(self, row: Any, wrapped: bytes) -> None:
        row.data["secret" if "secret" in row.data else "seed"] = base64.b64encode(wrapped).decode()


COLUMNS = (
    Column(Site, "wrapped_serial_secret", lambda row: vault.SERIAL_SECRET),
    Column(Site, "wrapped_audit_secret", lambda row: vault.AUDIT_SECRET),
    Column(Certificate, "wrapped_key"),
    Column(Key, "wrapped"),
    Column(Blob, "wrapped_key"),
    SecondFactors(Authenticator, "data", lambda row: vault.SECOND_FACTOR),
)


def keys_in_use() -> list[str]:
    """The first wraps new secrets. There are others while a rotation is unfinished."""
    return Site.objects.get().master_keys


def workers_without(key_id: str) -> list[str]:
    return [worker.name for worker in health.live_workers() if key_id not in worker.master_keys]


@writing()
def begin(key_id: str) -> None:
    """From here on, every process wraps with this key."""
    vault.master_key(key_id)
    if (in_use := keys_in_use())[0] != key_id:
        Site.objects.update(master_keys=list(dict.fromkeys([key_id, *in_use])))
        audit.record(None, Action.MASTER_KEY_CHANGED, key_id)


def finish() -> tuple[int, list[str]]:
    """Wrap everything with the newest key: how many secrets moved, and why any could not."""
    key_id, moved = keys_in_use()[0], 0
    while True:
        faults: list[str] = []
        # A last pass that finds nothing shows that no secret slipped in behind the one before.
        if not (count := sum(_rewrap(column, key_id, faults) for column in COLUMNS)):
            break
        moved += count
    with writing():
        if not faults and keys_in_use()[0] == key_id:
            Site.objects.update(master_keys=[key_id])
    return moved, faults


def unopenable() -> Iterator[str]:
    """A sentence for each secret that does not open where it lies."""
    for column in COLUMNS:
        rows: list[Any] = []
        while rows := column.after(rows[-1] if rows else None):
            for row in rows:
                try:
                    vault.unwrap(column.read(row), column.purpose(row))
                except SetupError as error:
                    yield str(error)


def _rewrap(column: Column, key_id: str, faults: list[str]) -> int:
    moved, last = 0, None
    while True:
        with writing():
            rows, changed = column.after(last), []
            for row in rows:
                wrapped, purpose = column.read(row), column.purpose(row)
                if vault.wrapped_by(wrapped) != key_id:
                    try:
                        secret = vault.unwrap(wrapped, purpose)
                    except SetupError as error:
                        faults.append(str(error))
                        continue
                    column.write(row, vault.wrap(secret, purpose, key_id))
                    changed.append(row)
            column.model._default_manager.bulk_update(changed, [column.field])
        if not rows:
            return moved
        moved, last = moved + len(changed), rows[-1]
