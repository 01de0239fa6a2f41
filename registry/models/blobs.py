from django.db import models
from django.utils import timezone

from registry.models.base import Record


class Blob(Record):
    """An encrypted file in storage.

    The row is made before the file is written, and is pending until the transaction that records
    the file's use. The sweeper erases what stays pending, so a crash leaves no orphan for long.
    """

    wrapped_key = models.BinaryField()
    size = models.PositiveBigIntegerField()
    # Whose quota it counts against. Nobody's, for the public.
    owner = models.ForeignKey("User", models.PROTECT, null=True, related_name="+", db_index=False)
    expires_at = models.DateTimeField(null=True, db_index=True)
    pending = models.BooleanField(default=True)
    # While pending, the attempt that is writing it, or 0 if it lasts as long as the job.
    # An upload has an expiry instead.
    job = models.ForeignKey("Job", models.SET_NULL, null=True, related_name="+")
    attempt = models.PositiveIntegerField(default=0)

    class Meta:
        indexes = [
            models.Index(fields=["owner"], condition=models.Q(pending=True), name="blob_pending")
        ]

    @property
    def purpose(self) -> str:
        return f"file {self.id}"

    @property
    def path(self) -> str:
        return f"{self.id.hex[:2]}/{self.id.hex}"

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()
