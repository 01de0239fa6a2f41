import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import registry.models.base
import registry.models.stored


class Migration(migrations.Migration):
    dependencies = [
        ("registry", "0011_owners_of_files"),
    ]

    operations = [
        migrations.CreateModel(
            name="Draft",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("serial", models.PositiveBigIntegerField(null=True)),
                ("descriptors", models.UUIDField(null=True)),
                (
                    "fields",
                    registry.models.stored.VersionedJSONField(
                        default=dict, encoder=registry.models.base.ForeignTextEncoder, version=1
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="job",
            name="awaited",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="job",
            name="ready_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="share",
            name="worked_at",
            field=models.DateTimeField(default=django.utils.timezone.now),
        ),
        migrations.AddField(
            model_name="share",
            name="worked_s",
            field=models.FloatField(default=0),
        ),
        migrations.AddField(
            model_name="worker",
            name="lost_step_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AlterField(
            model_name="job",
            name="request",
            field=registry.models.stored.VersionedJSONField(
                default=dict, encoder=registry.models.base.ForeignTextEncoder, version=2
            ),
        ),
        migrations.AlterField(
            model_name="job",
            name="status",
            field=models.CharField(
                choices=[
                    ("queued", "Queued"),
                    ("running", "Running"),
                    ("succeeded", "Succeeded"),
                    ("refused", "Refused"),
                    ("failed", "Failed"),
                    ("cancelled", "Cancelled"),
                ],
                default="queued",
                max_length=16,
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("status", "queued")),
                fields=["status", "queue", "user", "awaited", "created_at", "ready_at", "steps"],
                name="job_waiting",
            ),
        ),
        migrations.AddField(
            model_name="draft",
            name="job",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="drafts",
                to="registry.job",
            ),
        ),
    ]
