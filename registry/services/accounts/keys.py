"""Users' 256-bit keys. Only workers unwrap one, and it is never shown."""

import os
from uuid import UUID

from django.db.models import OuterRef, QuerySet, Subquery
from django.utils import timezone

from registry.errors import Conflict, Declined, NotFound
from registry.infra.database import few, writing
from registry.models import Action, Job, Key, User
from registry.models.people import caseless
from registry.services import text
from registry.services.accounts import users
from registry.services.audit import audit
from registry.services.custody import vault
from registry.services.jobs import leases
from registry.services.visibility import Viewer, find, require_admin
from watermark_engine.presets import KEY_BYTES


def search(viewer: User, user: UUID | None = None, status: str = "", q: str = "") -> QuerySet[Key]:
    """The viewer's own keys; for an admin, everyone's. `q` is part of a username.

    A user's default key comes first among their active ones. Each key has its id as `default_id`.
    """
    ranked = Key.objects.order_by("-first_issued_at")
    default = ranked.filter(user=OuterRef("user"), status=Key.Status.ACTIVE).values("id")[:1]
    keys = ranked.select_related("user").annotate(default_id=Subquery(default))
    if not viewer.is_admin:
        keys = keys.filter(user=viewer)
    if user:
        keys = keys.filter(user=user)
    if status:
        keys = keys.filter(status=status)
    if not (q := q.strip()):
        return keys
    if (owners := few(users.containing(q).values_list("id", flat=True))) is None:
        return keys.filter(user__username_caseless__contains=caseless(q))
    return keys.filter(user__in=owners)


def get(viewer: User, id: UUID | str) -> Key:
    return find(search(viewer), id, "key")


def for_marking(actor: User, id: UUID | str | None, owner: UUID | None = None) -> Key:
    """The named key; or, with no id, the default key of the `owner`, or else of the actor."""
    key = _default(owner or actor.id) if id is None else named(actor, id)
    if key is None:
        raise Declined("no_key", "There is no active key to mark with. Ask an admin for one.")
    require_active(key)
    return key


def named(actor: User, id: UUID | str) -> Key:
    try:
        return get(actor, id)
    except NotFound:
        raise Declined("unknown_key", "That is not the id of a key that you may use.") from None


def _default(user: UUID) -> Key | None:
    return (
        Key.objects.filter(user=user, status=Key.Status.ACTIVE).order_by("first_issued_at").last()
    )


def require_active(key: Key) -> None:
    if key.status != Key.Status.ACTIVE:
        raise Declined(*_inactive(key))


def _inactive(key: Key) -> tuple[str, str]:
    return "key_inactive", f"This key is {key.status}, so it marks nothing new."


def issue(admin: User, user: User, label: str = "") -> Key:
    """The new key becomes the user's default."""
    require_admin(admin)
    return get(admin, add(admin, user, label).id)


@writing()
def add(actor: Viewer, user: User, label: str = "") -> Key:
    key = Key(user=user, label=text.label(label, "label", 100))
    key.wrapped = vault.wrap(os.urandom(KEY_BYTES), key.purpose)
    key.save(force_insert=True)
    audit.record(actor, Action.KEY_ISSUED, key.id, user=user.id)
    return key


@writing()
def retire(admin: User, key: Key) -> Key:
    return _settle_jobs(_end(admin, key, Key.Status.RETIRED, "retired_at", Action.KEY_RETIRED))


@writing()
def revoke(admin: User, key: Key) -> Key:
    return _settle_jobs(_end(admin, key, Key.Status.REVOKED, "revoked_at", Action.KEY_REVOKED))


def _end(admin: User, key: Key, status: Key.Status, date_field: str, action: Action) -> Key:
    """A retired key can still be revoked, but a revoked one stays as it is."""
    require_admin(admin)
    key.refresh_from_db()
    if key.status in (status, Key.Status.REVOKED):
        raise Conflict("key_inactive", f"This key is already {key.status}.")
    key.status = status
    setattr(key, date_field, timezone.now())
    key.save(update_fields=["status", date_field])
    audit.record(admin, action, key.id)
    return get(admin, key.id)


def _settle_jobs(key: Key) -> Key:
    """Stop its marks. If it is only retired, those that named no key go to the default one."""
    marks = Job.objects.filter(status__in=Job.UNFINISHED, request__key=str(key.id))
    if key.status == Key.Status.RETIRED and (default := _default(key.user_id)):
        for job in marks.filter(request__default_key=True):
            job.request["key"] = str(default.id)
            leases.start_afresh(job)
    leases.stop(marks, Job.Status.REFUSED, *_inactive(key))
    return key


@writing()
def rotate(admin: User, key: Key) -> Key:
    """Retire the key, and return the one issued in its place: the default only if it was."""
    retired = _end(admin, key, Key.Status.RETIRED, "retired_at", Action.KEY_RETIRED)
    successor = add(admin, key.user, key.label)
    Key.objects.filter(id=successor.id).update(first_issued_at=key.first_issued_at)
    _settle_jobs(retired)
    return get(admin, successor.id)


def unwrap(key: Key) -> bytes:
    return vault.unwrap(key.wrapped, key.purpose)
