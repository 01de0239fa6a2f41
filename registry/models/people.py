"""Users, and the secrets that stand for them."""

import unicodedata
from collections.abc import Iterator

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.db.models.lookups import Exact
from django.utils import timezone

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


def caseless(username: str) -> str:
    """A username as it is compared. No database ignores case in every script by itself."""
    # By way of capitals, and without the dot that the Turkish capital I leaves, all four i's meet.
    lowered = unicodedata.normalize("NFKC", username).upper().casefold()
    return unicodedata.normalize("NFKC", lowered.replace("i\N{COMBINING DOT ABOVE}", "i"))


class CaselessUsernameField(models.TextField):
    def pre_save(self, model_instance: models.Model, add: bool) -> str:
        setattr(
            model_instance, self.attname, caseless(model_instance.serializable_value("username"))
        )
        return super().pre_save(model_instance, add)


class UserManager(BaseUserManager["User"]):
    def named(self, username: str) -> list["User"]:
        """The user with this name, in any case. Of namesakes, the one spelt so, or else all."""
        users = list(self.filter(username_caseless=caseless(username)).order_by("namesake"))
        exact = self.model.normalize_username(username)
        return [user for user in users if user.username == exact] or users


class User(Record, AbstractBaseUser):
    username = models.CharField(
        max_length=150, unique=True, validators=[UnicodeUsernameValidator()]
    )
    username_caseless = CaselessUsernameField(editable=False)
    # Numbers the users whom version 0.1 let differ only in case. For everyone else it is 0.
    namesake = models.PositiveSmallIntegerField(default=0)
    role = models.CharField(max_length=16, choices=Role, default=Role.MEMBER)
    is_active = models.BooleanField(default=True)
    # Gives the public answer for every one of this user's assets, whatever each one says.
    list_all = models.BooleanField(default=False)
    # The stored bytes that they may hold, if not the registry's default.
    quota_bytes = models.PositiveBigIntegerField(null=True, blank=True)
    # A session holds only in the epoch that it began in, so raising this ends them all.
    session_epoch = models.PositiveIntegerField(default=0)

    objects = UserManager()
    USERNAME_FIELD = "username"

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["username_caseless", "namesake"], name="username_unique_in_any_case"
            )
        ]

    @property
    def is_admin(self) -> bool:
        return self.role == Role.ADMIN

    @property
    def investigates(self) -> bool:
        return self.role in (Role.INVESTIGATOR, Role.ADMIN)

    def get_session_auth_hash(self) -> str:
        return self._in_epoch(super().get_session_auth_hash())

    def get_session_auth_fallback_hash(self) -> Iterator[str]:
        return map(self._in_epoch, super().get_session_auth_fallback_hash())

    def _in_epoch(self, session_hash: str) -> str:
        return f"{session_hash} {self.session_epoch}" if self.session_epoch else session_hash


# allauth finds whoever signs in with `iexact`, by which PostgreSQL cannot tell namesakes apart.
# It is given the stored spelling, so an exact match is all that it needs.
User._meta.get_field("username").register_lookup(Exact, "iexact")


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
    # A key made by rotation takes over this date. The active key with the latest is the default.
    first_issued_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [
            newest_by("key", "user"),
            newest_by("key", "status"),
            newest_by("key", "user", "status"),
            models.Index(fields=["user", "status", "first_issued_at"], name="default_key"),
        ]

    @property
    def purpose(self) -> str:
        """What the wrapped key is bound to, so that it opens in no other row."""
        return f"key {self.id} of user {self.user_id}"


class ApiToken(Record):
    user = models.ForeignKey(User, models.PROTECT, related_name="tokens")
    # The token that this one was made with, and is revoked with.
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="+")
    name = models.CharField(max_length=100)
    # The token's first characters, by which its owner can tell it from the others.
    prefix = models.CharField(max_length=12)
    digest = models.CharField(max_length=64, unique=True)
    scopes = models.JSONField()
    expires_at = models.DateTimeField()
    last_used_at = models.DateTimeField(null=True)

    @property
    def expired(self) -> bool:
        return self.expires_at <= timezone.now()


class Invitation(Record):
    """A one-time link that creates a user, or lets an existing one choose a new password."""

    digest = models.CharField(max_length=64, unique=True)
    role = models.CharField(max_length=16, choices=Role)
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="invitations")
    # Nobody invites the first admin.
    invited_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    note = models.CharField(max_length=100, blank=True)
    expires_at = models.DateTimeField()
