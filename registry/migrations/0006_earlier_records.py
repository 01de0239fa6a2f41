"""Corrects what the first release recorded of lookups and of copies' credentials."""

from typing import Any

from django.db import migrations
from django.db.models import Q
from django.utils import timezone

from registry.models.stored import reworded

ROWS_AT_ONCE = 500


def link_lookups(apps: Any, schema_editor: Any) -> None:
    """Tie each lookup to its assets, and erase what deleted assets left behind in it."""
    Asset, Blob, Job = (apps.get_model("registry", name) for name in ("Asset", "Blob", "Job"))
    lookups = Job.objects.filter(kind="lookup", status="succeeded").exclude(user=None)
    ordered = lookups.select_related("user").order_by("id")
    jobs = list(ordered[:ROWS_AT_ONCE])
    while jobs:
        for job in jobs:
            assets = Asset.objects.all()
            if job.user.role == "member":
                assets = assets.filter(owner=job.user)
            matched = [match["sighting"]["asset"] for match in job.finding["matches"]]
            recognised = [sighting["asset"] for sighting in job.finding["recognised"]]
            subjects = list(assets.filter(id__in=matched) or assets.filter(id__in=recognised))
            job.subjects.add(*subjects)
            if subjects and all(asset.deleted_at for asset in subjects):
                files = [job.upload_id, *job.pictures.values()]
                Blob.objects.filter(id__in=files).update(expires_at=timezone.now())
                job.name, job.sha256, job.pictures = "", "", {}
                job.finding["credentials"]["summary"] = None
                job.save(update_fields=["name", "sha256", "pictures", "finding"])
        jobs = list(ordered.filter(id__gt=jobs[-1].id)[:ROWS_AT_ONCE])


def reword_copies(apps: Any, schema_editor: Any) -> None:
    words = "changed since it was signed"
    Copy = apps.get_model("registry", "Copy")
    affected = Copy.objects.filter(Q(notes__icontains=words) | Q(manifest_summary__icontains=words))
    for id, notes, summary in list(affected.values_list("id", "notes", "manifest_summary")):
        Copy.objects.filter(id=id).update(notes=reworded(notes), manifest_summary=reworded(summary))


class Migration(migrations.Migration):
    dependencies = [("registry", "0005_evidence")]

    operations = [migrations.RunPython(link_lookups), migrations.RunPython(reword_copies)]
