"""What belongs to the registry as a whole."""

import uuid

from django.db import models
from django.utils import timezone

from registry.models.base import Record


class Profile(models.Model):
    """An operator's own definition of the mark. Its copies cannot be read without it."""

    number = models.PositiveSmallIntegerField(primary_key=True)
    created_at = models.DateTimeField(default=timezone.now)
    packed = models.BinaryField()
    card = models.JSONField(default=dict)
    # The latest calibration: its figures, and whether it passed.
    figures = models.JSONField(default=dict)
    passed = models.BooleanField(null=True)


class Site(models.Model):
    """The one row of registry-wide state."""

    # Also written in the storage, so that a database is never run with another's files.
    identity = models.UUIDField(default=uuid.uuid4)
    # Ids of the master keys in use. The first wraps; there are more only during a rotation.
    master_keys = models.JSONField()
    wrapped_serial_secret = models.BinaryField()
    wrapped_audit_secret = models.BinaryField()
    # Where a web server last said that it was running, for commands that print links.
    address = models.TextField(blank=True)
    public_lookups = models.BooleanField(default=False)
    # What new copies are made with, if not the newest profile that is shipped.
    profile = models.PositiveSmallIntegerField(null=True)
    # The latest of the assets' revisions.
    revision = models.PositiveBigIntegerField(default=0)
    # How many audit events there are, and the link that the next one continues from.
    audit_length = models.PositiveBigIntegerField(default=0)
    audit_link = models.CharField(max_length=64, blank=True)
    # Until then a backup is copying files, so none is erased.
    files_held_until = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_site")]


class Certificate(Record):
    """The newest one signs. Files signed by any of them are ours."""

    chain = models.TextField()
    wrapped_key = models.BinaryField()

    @property
    def purpose(self) -> str:
        return f"certificate {self.id}"


class Allowance(models.Model):
    """How many requests one caller has made in one period."""

    id = models.CharField(max_length=64, primary_key=True)
    used = models.PositiveIntegerField(default=0)
    expires_at = models.DateTimeField(db_index=True)
