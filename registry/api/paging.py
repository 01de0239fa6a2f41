from typing import Any

from rest_framework.pagination import CursorPagination
from rest_framework.request import Request

from registry.http.paging import page_of


class NewestFirst(CursorPagination):
    """DRF's parameters and schema, on our own cursors: DRF's misplace rows with equal times."""

    page_size = 50
    page_size_query_param = "page_size"
    max_page_size = 500

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        page = page_of(request, queryset, size=self.get_page_size(request) or self.page_size)
        self._next, self._previous = (
            link and request.build_absolute_uri(link) for link in (page.next, page.previous)
        )
        return page.rows

    def get_next_link(self) -> str | None:
        return self._next

    def get_previous_link(self) -> str | None:
        return self._previous
