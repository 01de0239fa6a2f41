"""Lists are paged from a row's place in their order, and never counted.

So every page costs one query at any depth, and new rows shift nothing under a reader.
"""

import heapq
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from django.core import signing
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from registry.errors import NotFound

PAGE_SIZE = 48


@dataclass(frozen=True)
class Page:
    rows: list[Any]
    previous: str | None
    next: str | None


def page_of(
    request: HttpRequest,
    rows: QuerySet[Any] | tuple[QuerySet[Any], ...],
    order: str = "-created_at",
    size: int = PAGE_SIZE,
) -> Page:
    """`order` is one field, as `order_by` takes it. Ids settle its ties.

    Several sets of rows are merged. Each can be read from its own index, which their union cannot.
    """
    parts = rows if isinstance(rows, tuple) else (rows,)
    field, salt = order.lstrip("-"), f"page of {parts[0].model.__name__}"
    backwards, place = False, None
    if cursor := request.GET.get("cursor"):
        try:
            backwards, *place = signing.loads(cursor, salt=salt)
        except signing.BadSignature:
            raise NotFound("page") from None

    sign, beyond = ("-", "lt") if order.startswith("-") != backwards else ("", "gt")
    onwards = Q()
    if place:
        value, id = place
        # The first condition alone is what lets the database start from its index.
        onwards = Q(**{f"{field}__{beyond}e": value})
        onwards &= ~Q(**{field: value}) | Q(**{f"id__{beyond}": id})
    runs = (part.filter(onwards).order_by(sign + field, f"{sign}id")[: size + 1] for part in parts)
    found = list(
        dict.fromkeys(heapq.merge(*runs, key=attrgetter(field, "id"), reverse=sign == "-"))
    )
    shown = found[:size][:: -1 if backwards else 1]

    def link(back: bool) -> str | None:
        more = len(found) > size if back == backwards else bool(place)
        if not (shown and more):
            return None
        edge, query = shown[0 if back else -1], request.GET.copy()
        query["cursor"] = signing.dumps([back, str(getattr(edge, field)), str(edge.id)], salt=salt)
        return f"{request.path}?{query.urlencode()}"

    return Page(shown, link(back=True), link(back=False))
