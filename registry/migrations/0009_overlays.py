import django.db.models.deletion
from django.db import migrations, models

from registry.models.stored import VersionedJSONField

KINDS = ("mark", "lookup", "comparison", "overlay")


class Migration(migrations.Migration):
    dependencies = [("registry", "0008_delivered_files")]

    operations = [
        migrations.AlterField(
            "job",
            "kind",
            models.CharField(max_length=16, choices=[(one, one.title()) for one in KINDS]),
        ),
        migrations.AddField(
            "job",
            "lookup",
            models.ForeignKey(
                "registry.job",
                django.db.models.deletion.CASCADE,
                null=True,
                related_name="overlays",
            ),
        ),
        migrations.AddField("job", "layout", VersionedJSONField(version=1)),
    ]
