"""Searching the audit log, and exporting what is found."""

import heapq
import json
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any
from uuid import UUID

from django.db.models import Case, Exists, F, Model, OuterRef, Q, QuerySet, TextField, Value, When
from django.db.models.functions import Cast, Concat, Replace, Substr

from registry.infra.database import by_id
from registry.models import Action, Asset, AuditEvent, Copy, User
from registry.models.audit import SEARCHED_DETAILS, Detail
from registry.services import text
from registry.services.audit import audit
from registry.services.visibility import require_admin

# The events that are in any of these sets. Each set can be read from an index of its own.
Events = tuple[QuerySet[AuditEvent], ...]

# From the eight digits that pages show of an id, up to all of it.
START_OF_ID = re.compile("[0-9a-f]{8,32}")
# Version 0.1 recorded a reset link as an invitation, and an event can never be changed.
ONCE_RECORDED_AS: dict[str, Action] = {
    Action.RESET_LINK_MADE: Action.INVITED,
    Action.RESET_LINK_USED: Action.INVITATION_ACCEPTED,
    Action.RESET_LINK_WITHDRAWN: Action.INVITATION_WITHDRAWN,
}


def search(
    admin: User,
    q: str = "",
    action: str = "",
    since: datetime | None = None,
    until: datetime | None = None,
) -> Events:
    """`q` is a username, an id, or the start of an id.

    Each event has a `meaning`, which is the action to show for it, and which `action` filters by.
    """
    require_admin(admin)
    filters = {"meaning": action, "created_at__gte": since, "created_at__lt": until}
    chosen = {name: value for name, value in filters.items() if value}
    events = _log().select_related("actor").annotate(meaning=_meaning()).filter(**chosen)
    # `meaning` has no index, but the actions that it can be stored as do.
    kinds = [Q(action=one) for one in (action, ONCE_RECORDED_AS.get(action)) if one] or [Q()]
    if not (q := q.strip()):
        return tuple(map(events.filter, kinds))
    ids = {user.id for user in User.objects.named(q)} | _ids_starting_with(q)
    # A profile's number and a master key's id are targets too.
    mentions = [Q(target=q.lower()), *(mention for id in ids for mention in _mentions(id))]
    return (
        *(events.filter(mention, kind) for mention in mentions for kind in kinds),
        # Given a kind too, SQLite would read through every event of that kind.
        *(events.filter(target__in=targets) for id in ids for targets in _belongings(id)),
    )


def usernames(events: Iterable[AuditEvent]) -> dict[str, str]:
    """The names of the users whom these events are about, by id."""
    mentioned = {one for event in events for one in (event.target, event.details.get("user", ""))}
    users = User.objects.filter(id__in=[id for id in mentioned if text.as_uuid(str(id))])
    return {str(id): name for id, name in users.values_list("id", "username")}


def export_csv(admin: User, events: Events) -> Iterator[str]:
    audit.record(admin, Action.AUDIT_EXPORTED)
    columns = ("id", "created_at", "actor", "actor__username", "meaning", "target", "details")
    runs = (by_id(part.values_list(*columns, named=True), descending=True) for part in events)
    found = (row for row, _ in groupby(heapq.merge(*runs, key=itemgetter(0), reverse=True)))
    rows = (
        (id, time.isoformat(), actor or "", username or "", action, target, json.dumps(details))
        for id, time, actor, username, action, target, details in found
    )
    return text.csv_lines(("id", "time", "actor", "username", "action", "target", "details"), rows)


def _log() -> QuerySet[AuditEvent]:
    return AuditEvent.objects.alias(**{name: Detail(name) for name in SEARCHED_DETAILS})


def _meaning() -> Case:
    made = _log().filter(target=OuterRef("target"), action=Action.INVITED)
    was_reset = Exists(made.filter(Q(user__isnull=False)))
    renamed = [
        When(Q(action=stored) & was_reset, then=Value(meant))
        for meant, stored in ONCE_RECORDED_AS.items()
    ]
    return Case(*renamed, default=F("action"))


def _ids_starting_with(q: str) -> set[UUID]:
    digits = q.lower().replace("-", "")
    if not START_OF_ID.fullmatch(digits):
        return set()
    lowest, highest = (str(UUID(digits.ljust(32, filler))) for filler in "0f")
    if lowest == highest:
        return {UUID(lowest)}
    places: list[tuple[QuerySet[Model], str]] = [
        (Asset.objects.all(), "id"),
        (AuditEvent.objects.all(), "target"),
        (AuditEvent.objects.annotate(lookup=Detail("lookup")), "lookup"),
    ]
    found = (
        rows.filter(**{f"{field}__range": (lowest, highest)}).values_list(field, flat=True)
        for rows, field in places
    )
    return {id for ids in found for one in ids.distinct() if (id := text.as_uuid(str(one)))}


def _mentions(id: UUID) -> list[Q]:
    return [Q(actor=id), *(Q(**{field: str(id)}) for field in ("target", *SEARCHED_DETAILS))]


def _belongings(id: UUID) -> list[QuerySet[Any, Any]]:
    """Targets whose events are this record's too: a user's keys and links, an asset's copies."""
    granted = _log().filter(Q(user=str(id)), action__in=[Action.KEY_ISSUED, Action.INVITED])
    return [granted.values("target"), Copy.objects.filter(asset=id).values(target=_id_as_text())]


def _id_as_text() -> Concat:
    """A row's id as events spell it. SQLite stores an id without its hyphens."""
    digits = Replace(Cast("id", TextField()), Value("-"), Value(""), output_field=TextField())
    groups = [Substr(digits, *span) for span in ((1, 8), (9, 4), (13, 4), (17, 4), (21, 12))]
    pieces = [piece for group in groups for piece in (Value("-"), group)]
    return Concat(*pieces[1:], output_field=TextField())
