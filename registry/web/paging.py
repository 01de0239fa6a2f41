"""Lists are paged by cursor and never counted, so every page costs one query at any depth."""

from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest
from rest_framework import exceptions
from rest_framework.pagination import CursorPagination
from rest_framework.request import Request

from registry.services.errors import NotFound

NEWEST_FIRST = ("-created_at", "-id")
PAGE_SIZE = 48


@dataclass(frozen=True)
class Page:
    rows: list[Any]
    previous: str | None
    next: str | None


def page_of(
    request: HttpRequest,
    rows: QuerySet[Any],
    order: tuple[str, ...] = NEWEST_FIRST,
    size: int = PAGE_SIZE,
) -> Page:
    cursors = CursorPagination()
    cursors.ordering, cursors.page_size = order, size
    try:
        shown = cursors.paginate_queryset(rows, Request(request))
    except (exceptions.NotFound, ValidationError, OverflowError, ValueError):
        raise NotFound("page") from None
    cursors.base_url = request.get_full_path()
    return Page(shown or [], cursors.get_previous_link(), cursors.get_next_link())
