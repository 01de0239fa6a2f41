"""Work for the workers. A job's row is the truth, and its message only a nudge."""

from django.db import models
from django.utils import timezone

from registry.models.assets import Asset
from registry.models.base import Record
from registry.models.blobs import Blob
from registry.models.people import User


class Job(Record):
    class Kind(models.TextChoices):
        MARK = "mark"
        LOOKUP = "lookup"
        COMPARISON = "comparison"

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        SUCCEEDED = "succeeded"
        # The input was at fault.
        REFUSED = "refused"
        FAILED = "failed"

    UNFINISHED = (Status.QUEUED, Status.RUNNING)

    kind = models.CharField(max_length=16, choices=Kind)
    status = models.CharField(max_length=16, choices=Status, default=Status.QUEUED)
    # Nobody, for a lookup by the public.
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="jobs")
    # Chosen by the caller, to group jobs that were sent together.
    batch = models.UUIDField(null=True, db_index=True)
    idempotency_key = models.CharField(max_length=255, blank=True)
    # A digest of the request, which a repeat under the same idempotency key must equal.
    fingerprint = models.CharField(max_length=64, blank=True)

    name = models.CharField(max_length=255, blank=True)
    sha256 = models.CharField(max_length=64, blank=True)
    upload = models.OneToOneField(Blob, models.SET_NULL, null=True, related_name="+")
    asset = models.ForeignKey(Asset, models.PROTECT, null=True, related_name="jobs")
    request = models.JSONField(default=dict)

    attempt = models.PositiveSmallIntegerField(default=0)
    # While queued, when the sweeper may next send a message; while running, the lease's end.
    due_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    steps_done = models.PositiveIntegerField(default=0)
    steps = models.PositiveIntegerField(default=1)

    # All that the worker found, before it is cut down to what a viewer may see.
    finding = models.JSONField(default=dict)
    # Blob ids of the pictures made for pages, by name.
    pictures = models.JSONField(default=dict)
    error_code = models.CharField(max_length=64, blank=True)
    error_detail = models.TextField(blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["status", "due_at"]),
            models.Index(fields=["user", "created_at"]),
            models.Index(fields=["user", "kind", "created_at"]),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["user", "idempotency_key"],
                condition=~models.Q(idempotency_key=""),
                name="one_job_per_idempotency_key",
            )
        ]

    @property
    def finished(self) -> bool:
        return self.status not in self.UNFINISHED


class Worker(Record):
    """A worker process that is ready for jobs."""

    host = models.CharField(max_length=255)
    pid = models.PositiveIntegerField()
    device = models.CharField(max_length=32)
    seen_at = models.DateTimeField(default=timezone.now)
