from django.db import models
from django.utils import timezone

from registry.models.base import Record


class Blob(Record):
    """An encrypted file in storage.

    The row is made, with an expiry, before the file is written. The expiry is lifted in the
    transaction that records the file's use, so a crash at any point leaves no orphan for long.
    """

    wrapped_key = models.BinaryField()
    size = models.PositiveBigIntegerField()
    expires_at = models.DateTimeField(null=True, db_index=True)

    @property
    def path(self) -> str:
        return f"{self.id.hex[:2]}/{self.id.hex}"

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()
