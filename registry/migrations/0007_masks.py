import django.db.models.deletion
from django.db import migrations, models

from registry.models.stored import VersionedJSONField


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
        # The table stays as it is: this only changes how its rows are read.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField("job", "finding", VersionedJSONField(version=3))
            ]
        ),
    ]
