"""Backups: a folder that holds one moment's rows, and the files that those rows name.

Everything in it is encrypted. It does not depend on the kind of database or storage, so restoring
is also how a registry moves to PostgreSQL or S3.
"""

import json
import os
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from itertools import count
from pathlib import Path
from typing import Any

from allauth.mfa.models import Authenticator
from cryptography.exceptions import InvalidTag
from django.apps import apps
from django.core import serializers
from django.core.management.color import no_style
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model
from django.utils import timezone

from registry.models import Allowance, Blob, Job, Site, Worker
from registry.services import audit, blobs, leases, site, vault
from registry.services.audit import Action
from registry.services.database import OUTAGES, snapshot, writing
from registry.services.errors import SetupError
from registry.storage import Bucket, Folder, files

FORMAT = "nullguard-backup-1"
CONTENTS_FILE = "backup.json"
ROWS_AT_ONCE = 1000
# How long erasure stays held off after a backup that was killed.
HOLD = timedelta(minutes=5)
RENEW_HOLD_S = 20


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
    folder, key = Folder(target), os.urandom(32)
    audit.record(None, Action.BACKUP_MADE)
    with _files_held():
        contents = _write_rows(folder, key)
        lost = _copy(_files_named(folder, key, contents), files(), Folder(target / "files"))
    folder.write(CONTENTS_FILE, json.dumps(asdict(contents), indent=2).encode())
    return contents, lost


def describe(source: Path) -> Contents:
    """Also checks that this process has the master keys that the backup needs."""
    try:
        contents = Contents(**json.loads((source / CONTENTS_FILE).read_bytes()))
    except (FileNotFoundError, TypeError, ValueError):
        raise SetupError(f"{source} is not a finished backup: see its {CONTENTS_FILE}.") from None
    for key_id in contents.master_keys:
        vault.master_key(key_id)
    return contents


def restore(source: Path, contents: Contents) -> list[str]:
    """The rows come last, in one transaction, so a restore that is cut short can be run again."""
    if (contents.format, contents.migrations) != (FORMAT, _migrations()):
        raise SetupError("Restore this backup with the version that made it, and then upgrade.")
    if site.storage_owner() not in (None, contents.registry) and any(files().sizes()):
        raise SetupError(f"{files()} holds another registry's files.")
    folder = Folder(source)
    key = vault.unwrap(bytes.fromhex(contents.wrapped_key), _purpose(contents.parts))
    files().write(site.IDENTITY_FILE, contents.registry.encode())
    lost = _copy(_files_named(folder, key, contents), Folder(source / "files"), files())
    with writing():
        for rows in _read_rows(folder, key, contents):
            type(rows[0])._default_manager.bulk_create(rows)
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_sql(no_style(), _models()):
                cursor.execute(statement)
        Site.objects.update(files_held_until=None)
        for job in Job.objects.filter(status=Job.Status.RUNNING):
            leases.put_back(job)
        audit.record(None, Action.BACKUP_RESTORED, made_at=contents.made_at)
    return lost


def _models() -> list[type[Model]]:
    own = apps.get_app_config("registry").get_models(include_auto_created=True)
    return [model for model in (*own, Authenticator) if model not in (Allowance, Worker)]


def _migrations() -> list[str]:
    applied = MigrationRecorder(connection).applied_migrations()
    return sorted(name for app, name in applied if app == "registry")


def _purpose(parts: int) -> str:
    return f"key of a backup in {parts} parts"


def _write_rows(folder: Folder, key: bytes) -> Contents:
    made_at, parts = timezone.now().isoformat(), count()
    with snapshot():
        state = Site.objects.get()
        draft = Contents(FORMAT, made_at, str(state.identity), [], state.master_keys, "", 0)
        for model in _models():
            fields = [field.name for field in model._meta.concrete_fields]
            for rows in _pages(model):
                plain = serializers.serialize("python", rows, fields=fields)
                # Django's own JSON would cut times to the millisecond, and break the audit chain.
                packed, part = zlib.compress(json.dumps(plain, default=str).encode()), next(parts)
                folder.write(f"rows/{part}", vault.seal(key, packed, draft.purpose(part)))
    total = next(parts)
    wrapped = vault.wrap(key, _purpose(total), state.master_keys[0]).hex()
    return replace(draft, migrations=_migrations(), wrapped_key=wrapped, parts=total)


def _pages(model: type[Model]) -> Iterator[list[Model]]:
    ordered = model._default_manager.order_by("pk")
    rows = list(ordered[:ROWS_AT_ONCE])
    while rows:
        yield rows
        rows = list(ordered.filter(pk__gt=rows[-1].pk)[:ROWS_AT_ONCE])


def _read_rows(folder: Folder, key: bytes, contents: Contents) -> Iterator[list[Any]]:
    for part in range(contents.parts):
        try:
            packed = vault.unseal(key, folder.read(f"rows/{part}"), contents.purpose(part))
        except InvalidTag:
            raise SetupError(f"The backup is damaged, in {folder}/rows/{part}.") from None
        plain = json.loads(zlib.decompress(packed))
        yield [row.object for row in serializers.deserialize("python", plain)]


def _files_named(folder: Folder, key: bytes, contents: Contents) -> Iterator[Blob]:
    """A pending file belongs to work that will be done again, and an expired one to nobody."""
    for rows in _read_rows(folder, key, contents):
        for row in rows:
            if isinstance(row, Blob) and not (row.pending or row.expired):
                yield row


def _copy(named: Iterable[Blob], source: Folder | Bucket, target: Folder | Bucket) -> list[str]:
    """Returns the names of the files that are missing or do not decrypt."""
    lost = []
    for blob in named:
        try:
            sealed = source.read(blob.path)
            blobs.decrypt(blob, sealed)
        except (FileNotFoundError, InvalidTag, SetupError):
            lost += [] if blob.expired else [blob.path]
        else:
            target.write(blob.path, sealed)
    return lost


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
