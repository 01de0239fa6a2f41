"""Backups: a folder that holds one moment's rows, and the files that those rows name.

Everything in it is encrypted. It does not depend on the kind of database or storage, so restoring
is also how a registry moves to PostgreSQL or S3. Its rows have the shape of the tables that they
came from, which may be an earlier release's.
"""

import json
import os
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from itertools import chain, count
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidTag
from django.apps.registry import Apps
from django.core import serializers
from django.db import connection
from django.db.models import Model
from django.utils import timezone

from registry.errors import SetupError
from registry.infra.database import OUTAGES, snapshot, writing
from registry.infra.storage import Bucket, Folder, files
from registry.models import Action, Blob, Site
from registry.services.audit import audit
from registry.services.custody import blobs, vault
from registry.services.site import site
from registry.services.upkeep import upgrades

FORMAT = "nullguard-backup-1"
CONTENTS_FILE = "backup.json"
ROWS_AT_ONCE = 1000
# A part is in memory several times over, and an index entry can be 100 KB.
ENTRIES_AT_ONCE = 100
# How long erasure stays held off after a backup that was killed.
HOLD = timedelta(minutes=5)
RENEW_HOLD_S = 20

Storage = Folder | Bucket


@dataclass(frozen=True)
class Contents:
    """Written last: a folder without it is an unfinished backup."""

    format: str
    made_at: str
    registry: str
    migrations: list[str]
    master_keys: list[str]
    wrapped_key: str
    parts: int

    def purpose(self, part: int) -> str:
        return f"part {part} of the backup of {self.made_at}"


def make(target: Path) -> tuple[Contents, list[str]]:
    """Also returns the files that were missing or damaged, which the backup lacks too."""
    if target.exists() and any(target.iterdir()):
        raise SetupError(f"{target} is not empty. Give each backup a new folder.")
    target.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder, stored = Folder(target), upgrades.models_after(upgrades.applied())
    # Only the release that a registry is on can add to its audit log.
    if not upgrades.outdated():
        audit.record(None, Action.BACKUP_MADE)
    with _files_held():
        contents = _write_rows(folder, stored)
        lost = copy_files(read_rows(folder, contents, stored), files(), Folder(target / "files"))
    folder.write(CONTENTS_FILE, json.dumps(asdict(contents), indent=2).encode())
    return contents, lost


def describe(source: Path) -> Contents:
    """Also checks that this release can read the backup, and has the master keys that it needs."""
    try:
        written = json.loads((source / CONTENTS_FILE).read_bytes())
        if written["format"] != FORMAT or upgrades.from_later_release(written["migrations"]):
            raise SetupError("A later release of NullGuard made this backup. Restore it with that.")
        contents = Contents(**written)
    except (FileNotFoundError, KeyError, TypeError, ValueError):
        raise SetupError(f"{source} is not a finished backup: see its {CONTENTS_FILE}.") from None
    for key_id in contents.master_keys:
        vault.master_key(key_id)
    return contents


def models_kept(stored: Apps) -> list[type[Model]]:
    own = stored.get_app_config("registry").get_models(include_auto_created=True)
    lasting = [model for model in own if model.__name__ not in ("Allowance", "Worker")]
    return [*lasting, stored.get_model("mfa", "Authenticator")]


def read_rows(folder: Folder, contents: Contents, stored: Apps) -> Iterator[list[Model]]:
    """Lists of one model's rows. `stored` has the models of the release that made the backup."""
    key = vault.unwrap(bytes.fromhex(contents.wrapped_key), _purpose(contents.parts))
    for part in range(contents.parts):
        try:
            packed = vault.unseal(key, folder.read(f"rows/{part}"), contents.purpose(part))
        except InvalidTag:
            raise SetupError(f"The backup is damaged, in {folder}/rows/{part}.") from None
        yield [_row(stored, written) for written in json.loads(zlib.decompress(packed))]


def copy_files(rows: Iterable[list[Model]], source: Storage, target: Storage) -> list[str]:
    """Returns the names of the files that are missing or do not decrypt."""
    lost = []
    for blob in _files_named(rows):
        try:
            sealed = source.read(blob.path)
            blobs.decrypt(blob, sealed)
        except (FileNotFoundError, InvalidTag, SetupError):
            lost += [] if blob.expired else [blob.path]
        else:
            target.write(blob.path, sealed)
    return lost


def _purpose(parts: int) -> str:
    return f"key of a backup in {parts} parts"


def _write_rows(folder: Folder, stored: Apps) -> Contents:
    key, made_at, parts = os.urandom(32), timezone.now().isoformat(), count()
    with snapshot():
        master_keys = site.setting("master_keys")
        draft = Contents(
            FORMAT, made_at, site.registry_id(), upgrades.applied(), master_keys, "", 0
        )
        for model in models_kept(stored):
            fields = [field.name for field in model._meta.concrete_fields]
            for rows in _pages(model):
                plain = serializers.serialize("python", rows, fields=fields)
                # Django's own JSON would cut times to the millisecond, and break the audit chain.
                packed, part = zlib.compress(json.dumps(plain, default=str).encode()), next(parts)
                folder.write(f"rows/{part}", vault.seal(key, packed, draft.purpose(part)))
    total = next(parts)
    wrapped = vault.wrap(key, _purpose(total), master_keys[0]).hex()
    return replace(draft, wrapped_key=wrapped, parts=total)


def _pages(model: type[Model]) -> Iterator[list[Model]]:
    ordered = model._default_manager.order_by("pk")
    most = ENTRIES_AT_ONCE if model.__name__ == "IndexEntry" else ROWS_AT_ONCE
    rows = list(ordered[:most])
    while rows:
        yield rows
        rows = list(ordered.filter(pk__gt=rows[-1].pk)[:most])


def _row(stored: Apps, written: dict[str, Any]) -> Model:
    """Django's own deserializer knows only today's models."""
    model = stored.get_model(written["model"])
    values = {model._meta.pk.name: written["pk"], **written["fields"]}
    fields = [field for field in model._meta.concrete_fields if field.name in values]
    return model(**{field.attname: field.to_python(values[field.name]) for field in fields})


def _files_named(pages: Iterable[list[Any]]) -> Iterator[Blob]:
    """A pending file belongs to work that will be done again, and an expired one to nobody."""
    for row in chain.from_iterable(pages):
        if row._meta.label == Blob._meta.label and not row.pending:
            blob = Blob(id=row.id, wrapped_key=row.wrapped_key, expires_at=row.expires_at)
            if not blob.expired:
                yield blob


@contextmanager
def _files_held() -> Iterator[None]:
    """A file that is deleted meanwhile is out of users' reach at once, but is erased only after."""
    done = threading.Event()

    def hold() -> None:
        Site.objects.update(files_held_until=timezone.now() + HOLD)

    def keep_holding() -> None:
        while not done.wait(RENEW_HOLD_S):
            with suppress(*OUTAGES), closing(connection):
                hold()

    with writing():
        if Site.objects.filter(files_held_until__gt=timezone.now()).exists():
            raise SetupError("Another backup is running, or was killed in the last five minutes.")
        hold()
    holder = threading.Thread(target=keep_holding)
    holder.start()
    try:
        yield
    finally:
        done.set()
        holder.join()
        Site.objects.update(files_held_until=None)
