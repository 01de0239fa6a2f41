"""Refold the stored names, so that a search ignores accents and kinds of quote and dash."""

from typing import Any

from django.db import migrations, transaction

from registry.models.folding import folded

ROWS_PER_CHUNK = 2000


def refold(apps: Any, editor: Any) -> None:
    """In plain SQL, since `bulk_update` builds an expression for every row."""
    for table, column in (("registry_asset", "name"), ("registry_copy", "recipient")):
        read = f"SELECT id, {column} FROM {table} WHERE id > %s ORDER BY id LIMIT {ROWS_PER_CHUNK}"
        write = f"UPDATE {table} SET {column}_folded = %s WHERE id = %s"
        last = "0" * 32
        while last:
            with transaction.atomic(), editor.connection.cursor() as cursor:
                cursor.execute(read, [last])
                rows = cursor.fetchall()
                cursor.executemany(write, [(folded(name), id) for id, name in rows])
            last = rows and rows[-1][0]


class Migration(migrations.Migration):
    # Each chunk commits alone. A run that is cut short can simply start again.
    atomic = False

    dependencies = [("registry", "0002_accounts")]

    operations = [migrations.RunPython(refold)]
