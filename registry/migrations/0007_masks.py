import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("registry", "0006_earlier_records")]

    operations = [
        migrations.AddField(
            "copy",
            "mask",
            models.ForeignKey(
                "registry.blob", django.db.models.deletion.SET_NULL, null=True, related_name="+"
            ),
        ),
        # A shipped profile has no row to point to.
        migrations.AlterField("site", "profile", models.PositiveSmallIntegerField(null=True)),
    ]
