import django.db.models.deletion
from django.db import migrations, models

from registry.models.stored import VersionedJSONField

EVIDENCE = ("proof", "signature", "serial", "manifest", "unrecorded")


def link(to: str, related_name: str) -> models.ForeignKey:
    return models.ForeignKey(to, django.db.models.deletion.CASCADE, related_name=related_name)


class Migration(migrations.Migration):
    dependencies = [("registry", "0004_batches")]

    operations = [
        # The tables stay as they are: these only change how their rows are read.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField("asset", "options", VersionedJSONField(version=1)),
                migrations.AlterField("copy", "manifest_summary", VersionedJSONField(version=1)),
                migrations.AlterField("job", "request", VersionedJSONField(version=1)),
                migrations.AlterField("job", "finding", VersionedJSONField(version=2)),
                migrations.RemoveField("asset", "parents"),
                migrations.CreateModel(
                    "Parent",
                    [
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True,
                                primary_key=True,
                                serialize=False,
                                verbose_name="ID",
                            ),
                        ),
                        ("asset", link("registry.asset", "parents")),
                        ("copy", link("registry.copy", "+")),
                    ],
                    {"db_table": "registry_asset_parents", "unique_together": {("asset", "copy")}},
                ),
            ]
        ),
        migrations.AddField(
            "parent",
            "evidence",
            models.CharField(
                max_length=16,
                choices=[(one, one.title()) for one in EVIDENCE],
                default="unrecorded",
            ),
            preserve_default=False,
        ),
        migrations.AddField(
            "job", "subjects", models.ManyToManyField("registry.asset", related_name="lookups")
        ),
    ]
