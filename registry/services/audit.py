"""The audit log: writing it, searching it and exporting it."""

import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from functools import reduce
from operator import or_
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet, TextChoices, Value
from django.db.models.functions import Lower

from registry.models import AuditEvent, User
from registry.services import chain, text
from registry.services.visibility import Viewer, require_admin

# The events that are in any of these sets.
Events = tuple[QuerySet[AuditEvent], ...]


class Action(TextChoices):
    SIGNED_IN = "user.signed_in"
    USER_CREATED = "user.created"
    USER_CHANGED = "user.changed"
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


def search(
    admin: User,
    q: str = "",
    action: str = "",
    since: datetime | None = None,
    until: datetime | None = None,
) -> Events:
    """`q` is a username, or the id of an actor or a target."""
    require_admin(admin)
    filters = {"action": action, "created_at__gte": since, "created_at__lt": until}
    chosen = {name: value for name, value in filters.items() if value}
    events = AuditEvent.objects.select_related("actor").filter(**chosen)
    if not (q := q.strip()):
        return (events,)
    named = Q(lower=Lower(Value(q))) | Q(id=text.as_uuid(q))
    user = User.objects.alias(lower=Lower("username")).filter(named).first()
    if user is None:
        return (events.filter(target=q.lower()),)
    return events.filter(actor=user), events.filter(target=str(user.id))


def export_csv(admin: User, events: Events) -> Iterator[str]:
    record(admin, Action.AUDIT_EXPORTED)
    rows = (
        (
            event.id,
            event.created_at.isoformat(),
            event.actor_id or "",
            event.actor.username if event.actor else "",
            event.action,
            event.target,
            json.dumps(event.details),
        )
        for event in reduce(or_, events).order_by("-id").iterator()
    )
    return text.csv_lines(("id", "time", "actor", "username", "action", "target", "details"), rows)
