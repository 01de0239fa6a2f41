"""The audit log. Triggers make the database refuse to change or delete these rows."""

from django.db import models
from django.utils import timezone

from registry.models.base import newest_by
from registry.models.people import User


class AuditEvent(models.Model):
    """Who did what to which record. It holds ids, never a recipient's or a file's name."""

    # Its place in the chain: from one, with no gaps.
    id = models.BigIntegerField(primary_key=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    # Nobody, for the public and for commands run on the server.
    actor = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)
    action = models.CharField(max_length=40)
    target = models.CharField(max_length=40, blank=True)
    details = models.JSONField(default=dict)
    # Covers this event and all before it.
    digest = models.CharField(max_length=64)

    class Meta:
        indexes = [
            newest_by("event", "action"),
            newest_by("event", "actor"),
            newest_by("event", "target"),
            newest_by("event", "actor", "action"),
            newest_by("event", "target", "action"),
        ]


class Checkpoint(models.Model):
    """A signed statement of the digest that the log had at some length."""

    length = models.BigIntegerField(primary_key=True)
    created_at = models.DateTimeField(default=timezone.now)
    signed = models.BinaryField()
