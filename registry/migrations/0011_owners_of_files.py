"""Counts each file that is stored already against its owner's quota."""

from typing import Any

from django.db import migrations
from django.db.models import OuterRef, Subquery, Sum


def find_owners(apps: Any, schema_editor: Any) -> None:
    names = ("Asset", "Blob", "Copy", "Job", "Share")
    Asset, Blob, Copy, Job, Share = (apps.get_model("registry", name) for name in names)
    for model, owner, uses in (
        (Job, "user", ["upload"]),
        (Asset, "owner", ["original", "reference", "descriptors", "thumbnail"]),
        (Copy, "owner", ["file", "manifest_store", "mask"]),
    ):
        for use in uses:
            whose = Subquery(model.objects.filter(**{use: OuterRef("id")}).values(owner)[:1])
            Blob.objects.filter(id__in=model.objects.values(use)).update(owner=whose)
    for user, pictures in Job.objects.exclude(pictures={}).values_list("user", "pictures"):
        Blob.objects.filter(id__in=pictures.values()).update(owner=user)
    totals = Blob.objects.values_list("owner").annotate(Sum("size"))
    Share.objects.bulk_create(Share(user_id=user, stored_bytes=size) for user, size in totals)


class Migration(migrations.Migration):
    dependencies = [("registry", "0010_quotas")]

    operations = [migrations.RunPython(find_owners)]
