"""Users, and the secrets that stand for them."""

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.db.models.functions import Lower

from registry.models.base import Record, newest_by


class Role(models.TextChoices):
    MEMBER = "member"
    INVESTIGATOR = "investigator"
    ADMIN = "admin"


class Scope(models.TextChoices):
    """What a token may do. It never allows more than its user's role does."""

    READ = "read", "Read records and download files"
    MARK = "mark", "Mark pictures and download the copies"
    LOOKUP = "lookup", "Look pictures up"
    MANAGE = "manage", "List, discard and delete assets; manage tokens"
    ADMIN = "admin", "Manage users, keys and the registry"
    METRICS = "metrics", "Read the Prometheus metrics"


class User(Record, AbstractBaseUser):
    username = models.CharField(
        max_length=150, unique=True, validators=[UnicodeUsernameValidator()]
    )
    role = models.CharField(max_length=16, choices=Role, default=Role.MEMBER)
    is_active = models.BooleanField(default=True)
    # Gives the public answer for every one of this user's assets, whatever each one says.
    list_all = models.BooleanField(default=False)

    objects = BaseUserManager()
    USERNAME_FIELD = "username"

    class Meta:
        constraints = [
            models.UniqueConstraint(
                Lower("username"),
                name="username_unique_in_any_case",
                violation_error_message="That username is taken.",
            )
        ]

    @property
    def is_admin(self) -> bool:
        return self.role == Role.ADMIN

    @property
    def investigates(self) -> bool:
        return self.role in (Role.INVESTIGATOR, Role.ADMIN)


class Key(Record):
    class Status(models.TextChoices):
        ACTIVE = "active"
        # Marks nothing new, and still attributes.
        RETIRED = "retired"
        # Still matches, flagged with the date: someone else may have held it.
        REVOKED = "revoked"

    user = models.ForeignKey(User, models.PROTECT, related_name="keys", db_index=False)
    label = models.CharField(max_length=100, blank=True)
    wrapped = models.BinaryField()
    status = models.CharField(max_length=16, choices=Status, default=Status.ACTIVE)
    retired_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            newest_by("key", "user"),
            newest_by("key", "status"),
            newest_by("key", "user", "status"),
        ]

    @property
    def purpose(self) -> str:
        """What the wrapped key is bound to, so that it opens in no other row."""
        return f"key {self.id} of user {self.user_id}"


class ApiToken(Record):
    user = models.ForeignKey(User, models.PROTECT, related_name="tokens")
    name = models.CharField(max_length=100)
    # The token's first characters, by which its owner can tell it from the others.
    prefix = models.CharField(max_length=12)
    digest = models.CharField(max_length=64, unique=True)
    scopes = models.JSONField()
    expires_at = models.DateTimeField()
    last_used_at = models.DateTimeField(null=True)


class Invitation(Record):
    """A one-time link that creates a user, or lets an existing one choose a new password."""

    digest = models.CharField(max_length=64, unique=True)
    role = models.CharField(max_length=16, choices=Role)
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="invitations")
    # Nobody invites the first admin.
    invited_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    note = models.CharField(max_length=100, blank=True)
    expires_at = models.DateTimeField()
