"""Writing the audit log."""

import json
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.utils import timezone

from registry.infra.database import writing
from registry.models import Action, AuditEvent, User
from registry.services.audit import chain
from registry.services.visibility import Viewer

# Anyone can fail to sign in, and no event can be removed. This many are kept of each cause, for
# each account and for all unknown names together.
FAILED_SIGN_INS_PER_HOUR = 5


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
