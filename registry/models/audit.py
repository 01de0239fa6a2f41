from django.db import models
from django.utils import timezone

from registry.models.people import User


class AuditEvent(models.Model):
    """Who did what to which record. It holds ids, never a recipient's or a file's name."""

    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    # Nobody, for the public and for commands run on the server.
    actor = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    action = models.CharField(max_length=40, db_index=True)
    target = models.CharField(max_length=40, blank=True, db_index=True)
    details = models.JSONField(default=dict)
