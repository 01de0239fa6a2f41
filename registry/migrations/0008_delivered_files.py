"""Notes which earlier lookups were of a delivered file, which was worked out at each reading."""

from typing import Any

from django.db import migrations

ROWS_AT_ONCE = 500


def note_exact_copies(apps: Any, schema_editor: Any) -> None:
    Copy, Job = (apps.get_model("registry", name) for name in ("Copy", "Job"))
    lookups = Job.objects.filter(kind="lookup", status="succeeded").exclude(sha256="")
    ordered = lookups.order_by("id")
    jobs = list(ordered[:ROWS_AT_ONCE])
    while jobs:
        for job in jobs:
            proven = [match["copy"] for match in job.finding["matches"]]
            if exact := Copy.objects.filter(id__in=proven, sha256=job.sha256).first():
                job.finding["exact_copy"] = str(exact.id)
                job.save(update_fields=["finding"])
        jobs = list(ordered.filter(id__gt=jobs[-1].id)[:ROWS_AT_ONCE])


class Migration(migrations.Migration):
    dependencies = [("registry", "0007_masks")]

    operations = [migrations.RunPython(note_exact_copies)]
