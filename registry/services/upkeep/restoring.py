"""Filling an empty registry from a backup that this release or an earlier one made.

The tables are made as that release had them, the rows go in, and then they are upgraded as any
registry's are. Until the last step the database holds a note, so that nothing else opens it and
the same restore can carry on.
"""

from pathlib import Path

from django.apps import apps
from django.apps.registry import Apps
from django.core.management.color import no_style
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from registry.errors import SetupError
from registry.infra.database import writing
from registry.infra.storage import Folder, files
from registry.models import Action, Job, Site
from registry.services.audit import audit
from registry.services.custody import vault
from registry.services.jobs import leases
from registry.services.site import site
from registry.services.upkeep import backup_rows, backups, upgrades
from registry.services.upkeep.backup_rows import Contents

# The note is a row among the applied migrations, whose table is the same in every release.
NOTE = "unfinished restore"
ELSEWHERE = "Choose an empty NULLGUARD_DATA_DIR, or an empty NULLGUARD_DATABASE_URL."


def restore(source: Path) -> tuple[Contents, list[str]]:
    """Also returns the files that were missing from the backup, or damaged."""
    source, contents_file = backups.locate(source)
    folder, contents = Folder(source), backups.describe(contents_file)
    for key_id in contents.master_keys:
        vault.master_key(key_id)
    stored = upgrades.models_after(contents.migrations)
    _require_room_for(contents)
    if not _unfinished():
        MigrationRecorder(connection).record_applied(NOTE, contents.made_at)
    site.claim_storage(contents.registry)
    if not site.exists():
        upgrades.migrate("registry", contents.migrations[-1])
        upgrades.migrate("mfa")
        _load_rows(folder, contents, stored)
    rows = backup_rows.read(folder, contents, stored)
    lost = backups.copy_files(rows, Folder(source / "files"), files())
    upgrades.migrate()
    with writing():
        Site.objects.update(files_held_until=None)
        for job in Job.objects.filter(status=Job.Status.RUNNING):
            leases.put_back(job)
        audit.record(None, Action.BACKUP_RESTORED, made_at=contents.made_at)
        MigrationRecorder(connection).record_unapplied(NOTE, contents.made_at)
    return contents, lost


def require_finished() -> None:
    if made_at := _unfinished():
        raise SetupError(
            f"The backup of {made_at} is only partly restored here. Run `nullguard restore` on it"
            " again, or start afresh in an empty data folder and database."
        )


def _unfinished() -> str | None:
    """When the backup was made whose restore was cut short."""
    recorded = MigrationRecorder(connection).applied_migrations()
    return next((name for app, name in recorded if app == NOTE), None)


def _require_room_for(contents: Contents) -> None:
    upgrades.require_not_later()
    if _unfinished() != contents.made_at:
        require_finished()
        if site.exists():
            raise SetupError(
                f"There is a registry here already, and restore never overwrites one. {ELSEWHERE}"
            )
        if not set(upgrades.applied()) <= set(contents.migrations):
            raise SetupError(f"The database has tables that are newer than the backup. {ELSEWHERE}")
    if site.storage_owner() not in (None, contents.registry) and any(files().sizes()):
        raise SetupError(f"{files()} holds another registry's files.")


def _load_rows(folder: Folder, contents: Contents, stored: Apps) -> None:
    models = backup_rows.models_kept(stored)
    if connection.vendor == "postgresql":
        _drop_former_rules(stored)
    with writing():
        for rows in backup_rows.read(folder, contents, stored):
            type(rows[0])._default_manager.bulk_create(rows)
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_sql(no_style(), models):
                cursor.execute(statement)


def _drop_former_rules(stored: Apps) -> None:
    """Drop the unique expressions that the upgrade is about to drop anyway.

    Rows from SQLite may break them in PostgreSQL, whose `lower` also knows accented letters.
    """
    present = [rule for model in apps.get_models() for rule in model._meta.constraints]
    with connection.schema_editor() as editor:
        for model in stored.get_models():
            for rule in model._meta.constraints:
                if getattr(rule, "contains_expressions", False) and rule not in present:
                    editor.remove_constraint(model, rule)
