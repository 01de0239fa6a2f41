"""What a batch was meant to hold, which its jobs alone cannot tell."""

from django.db import models

from registry.models.base import Record
from registry.models.people import User


class BatchFile(Record):
    """A file that a page is about to send, or one that was declined before it became a job."""

    user = models.ForeignKey(User, models.PROTECT, related_name="batch_files", db_index=False)
    batch = models.UUIDField()
    # Whether a page listed it beforehand. The page then sends its id as the Idempotency-Key.
    announced = models.BooleanField()
    # Its latest job, which takes the name over, so that deleting the asset erases it.
    job = models.ForeignKey("Job", models.CASCADE, null=True, related_name="+")
    name = models.CharField(max_length=255, blank=True)
    error_detail = models.TextField(blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["user", "batch"], name="batch_file_by_batch"),
            models.Index(
                fields=["user", "created_at"],
                condition=models.Q(job=None),
                name="batch_file_without_job",
            ),
        ]
