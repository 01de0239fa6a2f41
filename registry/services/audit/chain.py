"""The audit log's hash chain. It is keyed, so write access to the database cannot forge it."""

import hmac
import json
from collections.abc import Sequence
from datetime import UTC

from registry.infra.database import writing
from registry.models import AuditEvent, Site
from registry.services.custody import vault


def secret_of(site: Site) -> bytes:
    return vault.unwrap(site.wrapped_audit_secret, vault.AUDIT_SECRET)


def digest_of(secret: bytes, link: str, event: AuditEvent) -> str:
    time = event.created_at.astimezone(UTC).isoformat()
    fields = [event.id, time, str(event.actor_id), event.action, event.target, event.details]
    return _mac(secret, f"event {link} {json.dumps(fields, sort_keys=True)}")


def link_after(secret: bytes, digest: str) -> str:
    """What the next event continues from.

    Only the newest link is stored. Whoever cuts the log short cannot work out the one that it
    should then end with, so the cut shows for ever after.
    """
    return _mac(secret, f"link {digest}")


@writing()
def append(events: Sequence[AuditEvent]) -> None:
    site = Site.objects.get()
    secret = secret_of(site)
    for event in events:
        event.id = site.audit_length = site.audit_length + 1
        event.digest = digest_of(secret, site.audit_link, event)
        site.audit_link = link_after(secret, event.digest)
    AuditEvent.objects.bulk_create(events)
    site.save(update_fields=["audit_length", "audit_link"])


def _mac(secret: bytes, text: str) -> str:
    return hmac.digest(secret, text.encode(), "sha256").hex()
