"""The audit log. Triggers make the database refuse to change or delete these rows."""

from typing import Any

from django.db import models
from django.db.models.lookups import IsNull
from django.utils import timezone

from registry.models.base import newest_by
from registry.models.people import User

# The details that hold an id by which events can be found.
SEARCHED_DETAILS = ("user", "key", "lookup")


class Detail(models.Func):
    """One of an event's details, as text.

    Django's own JSON lookups send the name as a parameter, which no index of SQLite's can match.
    """

    template = "(%(expressions)s ->> '%(name)s')"
    output_field = models.TextField()

    def __init__(self, name: str) -> None:
        super().__init__("details", name=name)

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template = "JSON_EXTRACT(%(expressions)s, '$.%(name)s')"
        return self.as_sql(compiler, connection, template=template, **context)


def newest_by_detail(name: str, *fields: str) -> models.Index:
    return models.Index(
        Detail(name),
        *fields,
        "created_at",
        name="_".join(["event_by", name, *fields]),
        condition=models.Q(IsNull(Detail(name), False)),
    )


class Action(models.TextChoices):
    SIGNED_IN = "user.signed_in"
    SIGN_IN_FAILED = "user.sign_in_failed", "Sign-in failed"
    USER_CREATED = "user.created"
    USER_CHANGED = "user.changed"
    PASSWORD_CHANGED = "user.password_changed"
    TWO_FACTOR_ON = "user.two_factor_on", "Two-factor turned on"
    TWO_FACTOR_OFF = "user.two_factor_off", "Two-factor turned off"
    RECOVERY_CODE_USED = "user.recovery_code_used"
    RECOVERY_CODES_REPLACED = "user.recovery_codes_replaced"
    RESET_LINK_MADE = "reset_link.created"
    RESET_LINK_USED = "reset_link.used"
    RESET_LINK_WITHDRAWN = "reset_link.withdrawn"
    INVITED = "invitation.created"
    INVITATION_ACCEPTED = "invitation.accepted"
    INVITATION_WITHDRAWN = "invitation.withdrawn"
    TOKEN_CREATED = "token.created"
    TOKEN_REVOKED = "token.revoked"
    KEY_ISSUED = "key.issued"
    KEY_RETIRED = "key.retired"
    KEY_REVOKED = "key.revoked"
    ASSET_LISTED = "asset.listed"
    ASSET_UNLISTED = "asset.unlisted"
    ASSET_RECOGNISED = "asset.recognised"
    ASSET_DELETED = "asset.deleted"
    ORIGINAL_DOWNLOADED = "original.downloaded"
    ORIGINAL_DISCARDED = "original.discarded"
    COPY_MARKED = "copy.marked"
    COPY_DOWNLOADED = "copy.downloaded"
    COPY_IDENTIFIED = "copy.identified"
    JOB_CANCELLED = "job.cancelled"
    REPORT_DOWNLOADED = "report.downloaded"
    AUDIT_EXPORTED = "audit.exported"
    SITE_CHANGED = "site.changed"
    CERTIFICATE_ADDED = "certificate.added"
    PROFILE_ADDED = "profile.added"
    PROFILE_CALIBRATED = "profile.calibrated"
    PROFILE_ACTIVATED = "profile.activated"
    MASTER_KEY_CHANGED = "master_key.changed"
    BACKUP_MADE = "backup.made"
    BACKUP_RESTORED = "backup.restored"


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
            *(newest_by_detail(name) for name in SEARCHED_DETAILS),
            *(newest_by_detail(name, "action") for name in SEARCHED_DETAILS),
        ]


class Checkpoint(models.Model):
    """A signed statement of the digest that the log had at some length."""

    length = models.BigIntegerField(primary_key=True)
    created_at = models.DateTimeField(default=timezone.now)
    signed = models.BinaryField()
