import uuid

from django.db import models
from django.utils import timezone


class Record(models.Model):
    """A row whose id can be shown to anyone: it is random, and tells nothing of the others."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        abstract = True
