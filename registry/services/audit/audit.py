"""Writing the audit log."""

import json
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import TextChoices
from django.utils import timezone

from registry.infra.database import writing
from registry.models import AuditEvent, User
from registry.services.audit import chain
from registry.services.visibility import Viewer

# Anyone can fail to sign in, and no event can be removed. This many are kept of each cause, for
# each account and for all unknown names together.
FAILED_SIGN_INS_PER_HOUR = 5


class Action(TextChoices):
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


def record(actor: Viewer, action: Action, target: UUID | str = "", **details: Any) -> None:
    record_all(actor, action, [(target, details)])


def record_all(
    actor: Viewer, action: Action, entries: Iterable[tuple[UUID | str, Mapping[str, Any]]]
) -> None:
    """One event for each target and its details."""
    chain.append(
        [
            AuditEvent(
                actor=actor,
                action=action,
                target=str(target),
                details=json.loads(json.dumps(details, default=str)),
            )
            for target, details in entries
        ]
    )


@writing()
def record_failed_sign_in(user: User | None, cause: str) -> None:
    """Nothing that was typed is kept: an unknown name is often a password in the wrong box."""
    target, action = str(user.id) if user else "", Action.SIGN_IN_FAILED
    since = timezone.now() - timedelta(hours=1)
    recent = AuditEvent.objects.filter(target=target, action=action, created_at__gt=since)
    if recent.filter(details__cause=cause).count() < FAILED_SIGN_INS_PER_HOUR:
        record(None, action, target, cause=cause)
