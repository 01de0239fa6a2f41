"""Backups: a folder that holds the rows as they were at some moments, and the files that they name.

Each backup into a folder adds only what the folder lacks, and removes nothing. Everything in it is
encrypted. It does not depend on the kind of database or storage, so restoring is also how a
registry moves to PostgreSQL or S3. Its rows have the shape of the tables that they came from, which
may be an earlier release's.
"""

import json
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict
from datetime import datetime, timedelta
from itertools import chain
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidTag
from django.db import connection
from django.db.models import Model
from django.utils import timezone

from registry.errors import SetupError, StorageFull
from registry.infra import home
from registry.infra.database import OUTAGES, writing
from registry.infra.storage import Bucket, Folder, Write, files
from registry.models import Action, Blob, Site
from registry.services.audit import audit
from registry.services.custody import blobs, vault
from registry.services.site import site
from registry.services.upkeep import backup_rows, upgrades
from registry.services.upkeep.backup_rows import FIRST_FORMAT, FORMAT, Contents

CONTENTS_FILE, DRAFT_FILE = "backup.json", "backup.json.new"
# Holds each backup.json that a later one has replaced.
EARLIER = "earlier"
# How long erasure stays held off after a backup that was killed.
HOLD = timedelta(minutes=5)
RENEW_HOLD_S = 20

Storage = Folder | Bucket


def make(target: Path, verify: bool = False) -> tuple[Contents, list[str]]:
    """Also returns the files that were missing or damaged, which the backup lacks too.

    With `verify`, the files that earlier backups copied are read again, and replaced if damaged.
    """
    folder, stored = Folder(target), upgrades.models_after(upgrades.applied())
    # Only the release that a registry is on can add to its audit log, or read the newer format.
    outdated = upgrades.outdated()
    try:
        with _files_held():
            last = _last_in(target, outdated)
            target.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not outdated:
                audit.record(None, Action.BACKUP_MADE)
            contents = backup_rows.write(folder, stored, FIRST_FORMAT if outdated else FORMAT, last)
            rows = backup_rows.read(folder, contents, stored)
            known = _copied_before(target) if last and not verify else None
            lost = copy_files(rows, files(), Folder(target / "files"), known)
            _finish(folder, contents, last)
    except StorageFull:
        raise SetupError(f"There is no room for the backup in {target}.") from None
    return contents, lost


def locate(source: Path) -> tuple[Path, Path]:
    """The folder and the contents file, given a backup's folder or one of its earlier backups."""
    if source.is_dir():
        return source, source / CONTENTS_FILE
    source = source.resolve()
    return source.parents[source.name != CONTENTS_FILE], source


def describe(file: Path) -> Contents:
    """Also checks that this release can read the backup."""
    try:
        written = json.loads(file.read_bytes())
        known = written["format"] in (FIRST_FORMAT, FORMAT)
        if not known or upgrades.from_later_release(written["migrations"]):
            raise SetupError("A later release of NullGuard made this backup. Restore it with that.")
        return Contents(**written)
    except (FileNotFoundError, KeyError, TypeError, ValueError):
        raise SetupError(f"{file.parent} is not a finished backup: see its {file.name}.") from None


def copy_files(
    rows: Iterable[list[Model]],
    source: Storage,
    target: Storage,
    known: Callable[[Blob], bool] | None = None,
) -> list[str]:
    """Copy those that the target lacks. Returns the names of those that are missing or damaged.

    A file that is `known` to be in the target is not read.
    """
    lost = []
    for blob in _files_named(rows):
        if known and known(blob):
            continue
        try:
            with suppress(FileNotFoundError, InvalidTag):
                _check(blob, target.pieces(blob.path))
                continue
            with target.writing(blob.path) as write:
                _check(blob, _passing_on(source.pieces(blob.path), write))
        except (FileNotFoundError, InvalidTag):
            target.delete(blob.path, unfinished=True)
            lost += [] if blob.expired else [blob.path]
        except SetupError:
            # It is the row's key that is damaged, so a file that the target has may well be good.
            lost.append(blob.path)
    return lost


def _check(blob: Blob, sealed: Iterable[bytes]) -> None:
    for _ in blobs.decrypt_pieces(blob, sealed):
        pass


def _passing_on(pieces: Iterable[bytes], write: Write) -> Iterator[bytes]:
    for piece in pieces:
        write(piece)
        yield piece


def _last_in(target: Path, must_be_empty: bool) -> Contents | None:
    """The backup to add to. One that was cut short has none, but its files are still of use."""
    present = {path.name for path in target.iterdir()} if target.exists() else set()
    if present and must_be_empty:
        raise SetupError(f"{target} is not empty. Give the backup before an upgrade a new folder.")
    if CONTENTS_FILE not in present:
        # A data folder has `files` too, but never `rows`.
        if present and not ("rows" in present and present <= {"rows", "files", DRAFT_FILE}):
            raise SetupError(f"{target} is not empty, and holds no backup. Choose another folder.")
        return None
    last = describe(target / CONTENTS_FILE)
    if last.registry != site.registry_id():
        raise SetupError(f"{target} holds another registry's backup. Choose another folder.")
    return last


def _copied_before(target: Path) -> Callable[[Blob], bool]:
    """A file that is newer than the last finished backup may have been cut short."""
    finished = (target / CONTENTS_FILE).stat().st_mtime

    def known(blob: Blob) -> bool:
        with suppress(FileNotFoundError):
            file = (target / "files" / blob.path).stat()
            return file.st_size == blob.size + vault.OVERHEAD and file.st_mtime <= finished
        return False

    return known


def _finish(folder: Folder, contents: Contents, last: Contents | None) -> None:
    """Until the last step, the folder's backup is the one before."""
    if last:
        name = f"{datetime.fromisoformat(last.made_at):%Y-%m-%dT%H%M%S.%fZ}.json"
        folder.write(f"{EARLIER}/{name}", folder.read(CONTENTS_FILE))
    folder.write(DRAFT_FILE, json.dumps(asdict(contents), indent=2).encode())
    (folder.root / DRAFT_FILE).replace(folder.root / CONTENTS_FILE)
    home.sync_folder(folder.root)


def _files_named(pages: Iterable[list[Any]]) -> Iterator[Blob]:
    """A pending file belongs to work that will be done again, and an expired one to nobody."""
    for row in chain.from_iterable(pages):
        if row._meta.label == Blob._meta.label and not row.pending:
            blob = Blob(
                id=row.id, wrapped_key=row.wrapped_key, size=row.size, expires_at=row.expires_at
            )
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
