"""Work for the workers. A job's row is the truth, and its message only a nudge."""

from django.db import models
from django.utils import timezone

from registry.infra.queue import LOOKUPS_QUEUE
from registry.models.assets import Asset
from registry.models.base import Record
from registry.models.blobs import Blob
from registry.models.people import User
from registry.models.stored import VersionedJSONField


class Job(Record):
    class Kind(models.TextChoices):
        MARK = "mark"
        LOOKUP = "lookup"
        COMPARISON = "comparison"
        OVERLAY = "overlay"

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        SUCCEEDED = "succeeded"
        # The input was at fault.
        REFUSED = "refused"
        FAILED = "failed"
        CANCELLED = "cancelled"

    UNFINISHED = (Status.QUEUED, Status.RUNNING)

    kind = models.CharField(max_length=16, choices=Kind)
    status = models.CharField(max_length=16, choices=Status, default=Status.QUEUED)
    queue = models.CharField(max_length=16, default=LOOKUPS_QUEUE)
    # Of the HTTP request that made it, for the logs.
    request_id = models.CharField(max_length=64, blank=True)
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
    # For an overlay, the lookup whose suspect it shows.
    lookup = models.ForeignKey("self", models.CASCADE, null=True, related_name="overlays")
    request = VersionedJSONField(version=2)

    attempt = models.PositiveIntegerField(default=0)
    # The attempts that broke off while this was their worker's job in hand.
    failures = models.PositiveSmallIntegerField(default=0)
    worker = models.CharField(max_length=280, blank=True)
    # While queued, when the sweeper may next send a message; while running, the lease's end.
    due_at = models.DateTimeField(default=timezone.now)
    # After it broke off, when it may be tried again.
    ready_at = models.DateTimeField(null=True)
    # Whether a caller has waited for it while it was queued.
    awaited = models.BooleanField(default=False)
    started_at = models.DateTimeField(null=True)
    # When its worker last began a step of it. The time limit runs from here.
    step_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)
    steps_done = models.PositiveIntegerField(default=0)
    steps = models.PositiveIntegerField(default=1)

    # All that the worker found, before it is cut down to what a viewer may see.
    finding = VersionedJSONField(version=3)
    # The assets that a lookup's answer was about, for its user. Its suspect is erased with them.
    subjects = models.ManyToManyField(Asset, related_name="lookups")
    # Blob ids of the pictures made for pages, by name.
    pictures = models.JSONField(default=dict)
    # An overlay's size, and where the changed areas lie on it.
    layout = VersionedJSONField(version=1)
    error_code = models.CharField(max_length=64, blank=True)
    error_detail = models.TextField(blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["status", "queue", "created_at"]),
            models.Index(fields=["user", "status"]),
            models.Index(fields=["user", "created_at"]),
            models.Index(fields=["user", "kind", "created_at"]),
            models.Index(fields=["user", "batch", "kind", "created_at"]),
            # Choosing the next job reads this in place of the rows.
            models.Index(
                fields=["status", "queue", "user", "awaited", "created_at", "ready_at", "steps"],
                condition=models.Q(status="queued"),
                name="job_waiting",
            ),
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


class Draft(models.Model):
    """A copy that is made, and is recorded once its job has made all the others."""

    # The copy's own.
    id = models.UUIDField(primary_key=True)
    job = models.ForeignKey(Job, models.CASCADE, related_name="drafts")
    serial = models.PositiveBigIntegerField(null=True)
    # The id of the blob that a new asset is to have as its descriptors.
    descriptors = models.UUIDField(null=True)
    fields = VersionedJSONField(version=1)


class Worker(models.Model):
    """A worker process that is ready for jobs."""

    # Its host and its process id.
    name = models.CharField(max_length=280, primary_key=True)
    device = models.CharField(max_length=32)
    queues = models.JSONField()
    # Whether it takes diffusion jobs, or has a process started for them when some are waiting.
    diffusion = models.BooleanField()
    # Ids of the master keys that it is given.
    master_keys = models.JSONField(default=list)
    # The `step_at` of a job that was taken from it while it ran, until it has noticed.
    lost_step_at = models.DateTimeField(null=True)
    seen_at = models.DateTimeField(default=timezone.now)


class Tally(models.Model):
    """One bar of the histogram of ended jobs."""

    kind = models.CharField(max_length=16)
    status = models.CharField(max_length=16)
    bucket = models.PositiveSmallIntegerField()
    jobs = models.PositiveBigIntegerField()
    seconds = models.FloatField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["kind", "status", "bucket"], name="one_tally_per_bar")
        ]
