"""A backup's rows, in sealed parts that a later backup can use again if they have not changed."""

import hashlib
import hmac
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from cryptography.exceptions import InvalidTag
from django.apps.registry import Apps
from django.core import serializers
from django.db.models import F, IntegerField, Model, Q
from django.utils import timezone

from registry.errors import SetupError
from registry.infra.database import snapshot
from registry.infra.storage import Folder
from registry.services.custody import vault
from registry.services.site import site
from registry.services.upkeep import upgrades

FIRST_FORMAT, FORMAT = "nullguard-backup-1", "nullguard-backup-2"
ROWS_AT_ONCE = 1000
# A part is in memory several times over, and an index entry can be 100 KB.
ENTRIES_AT_ONCE = 100
# Trades how much a changed row adds to a backup against the number of its parts.
CUTS_PER_PAGE = 4


@dataclass(frozen=True)
class Contents:
    """Written last: a folder without it is an unfinished backup."""

    format: str
    made_at: str
    registry: str
    migrations: list[str]
    master_keys: list[str]
    wrapped_key: str
    # Their names. The first format numbers its parts, and has only their count.
    parts: list[str] | int

    @property
    def names(self) -> list[str]:
        return list(map(str, range(self.parts))) if isinstance(self.parts, int) else self.parts

    @property
    def key_purpose(self) -> str:
        """Binds the key to the list of parts, so that none can be left out or swapped."""
        if isinstance(self.parts, int):
            return f"key of a backup in {self.parts} parts"
        digest = hashlib.sha256(" ".join(self.parts).encode()).hexdigest()
        return f"key of the backup of {self.made_at}, with parts {digest}"

    def key(self) -> bytes:
        return vault.unwrap(bytes.fromhex(self.wrapped_key), self.key_purpose)

    def purpose(self, name: str) -> str:
        whose = f"the backup of {self.made_at}" if self.format == FIRST_FORMAT else "a backup"
        return f"part {name} of {whose}"


def models_kept(stored: Apps) -> list[type[Model]]:
    own = stored.get_app_config("registry").get_models(include_auto_created=True)
    lasting = [model for model in own if model.__name__ not in ("Allowance", "Draft", "Worker")]
    return [*lasting, stored.get_model("mfa", "Authenticator")]


def read(folder: Folder, contents: Contents, stored: Apps) -> Iterator[list[Model]]:
    """Lists of one model's rows. `stored` has the models of the release that made the backup."""
    key = contents.key()
    for name in contents.names:
        if (packed := _part(folder, contents, key, name)) is None:
            raise SetupError(f"The backup is damaged, in {folder}/rows/{name}.")
        yield [_row(stored, written) for written in json.loads(zlib.decompress(packed))]


def write(folder: Folder, stored: Apps, format: str, last: Contents | None) -> Contents:
    names: list[str] = []
    with snapshot():
        master_keys, made_at = site.setting("master_keys"), timezone.now().isoformat()
        draft = Contents(
            format, made_at, site.registry_id(), upgrades.applied(), master_keys, "", 0
        )
        key = _key_to_keep(last, master_keys[0]) or os.urandom(32)
        naming_key = hmac.digest(key, b"names", "sha256")
        for plain in _parts(stored, cut=format == FORMAT):
            digest = hmac.digest(naming_key, plain, "sha256")[:16].hex()
            names.append(name := digest if format == FORMAT else str(len(names)))
            if _part(folder, draft, key, name) is None:
                with folder.writing(f"rows/{name}") as write_part:
                    write_part(vault.seal(key, zlib.compress(plain), draft.purpose(name)))
    draft = replace(draft, parts=names if format == FORMAT else len(names))
    return replace(draft, wrapped_key=vault.wrap(key, draft.key_purpose, master_keys[0]).hex())


def _key_to_keep(last: Contents | None, master_key: str) -> bytes | None:
    """After a rotation there is none, since the old master key must not open new rows."""
    if last and last.format == FORMAT and last.master_keys[0] == master_key:
        return last.key()
    return None


def _part(folder: Folder, contents: Contents, key: bytes, name: str) -> bytes | None:
    with suppress(FileNotFoundError, InvalidTag):
        return vault.unseal(key, folder.read(f"rows/{name}"), contents.purpose(name))
    return None


def _parts(stored: Apps, cut: bool) -> Iterator[bytes]:
    """A row's own id says whether a part ends with it, so that one row's going moves no others."""
    for model in models_kept(stored):
        most = ENTRIES_AT_ONCE if model.__name__ == "IndexEntry" else ROWS_AT_ONCE
        rows: list[Model] = []
        for row in _oldest_first(model, most):
            rows.append(row)
            ends = cut and zlib.crc32(str(row.pk).encode()) % most < CUTS_PER_PAGE
            if ends or len(rows) == most:
                yield _plain(rows)
                rows = []
        if rows:
            yield _plain(rows)


def _plain(rows: list[Model]) -> bytes:
    fields = [field.name for field in rows[0]._meta.concrete_fields]
    # Django's own JSON would cut times to the millisecond, and break the audit chain.
    return json.dumps(serializers.serialize("python", rows, fields=fields), default=str).encode()


def _oldest_first(model: type[Model], at_once: int) -> Iterator[Any]:
    """So that new rows fall in the last parts. Random ids would spread them over all."""
    age = "pk" if isinstance(model._meta.pk, IntegerField) else "created_at"
    if model.__name__ == "IndexEntry":
        age = "asset__revision"
    ordered: Any = model._default_manager.annotate(age=F(age)).order_by("age", "pk")
    rows = list(ordered[:at_once])
    while rows:
        yield from rows
        last = rows[-1]
        onwards = Q(age__gte=last.age) & (Q(age__gt=last.age) | Q(pk__gt=last.pk))
        rows = list(ordered.filter(onwards)[:at_once])


def _row(stored: Apps, written: dict[str, Any]) -> Model:
    """Django's own deserializer knows only today's models."""
    model = stored.get_model(written["model"])
    values = {model._meta.pk.name: written["pk"], **written["fields"]}
    fields = [field for field in model._meta.concrete_fields if field.name in values]
    return model(**{field.attname: field.to_python(values[field.name]) for field in fields})
