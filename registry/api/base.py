"""What the views share."""

import re
from collections.abc import Mapping
from typing import Any, cast

from django.urls import reverse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.fields import empty
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from registry.models import Scope, User

ID = OpenApiParameter("id", OpenApiTypes.UUID, "path")
PREFER = OpenApiParameter(
    "Prefer", str, "header", description="`wait=N` holds the answer until the job ends, up to 60 s."
)
# Fields that belong to paging and to browsers' forms, not to any one request.
COMMON_FIELDS = {"cursor", "page_size", "csrfmiddlewaretoken"}


class Input(serializers.Serializer):
    """Declines a field that it does not know: a misspelt `keep_reference` must not pass."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := set(data) - {*self.fields, *COMMON_FIELDS}):
            known = f"Unknown field. The fields are {', '.join(self.fields) or 'none'}."
            raise serializers.ValidationError({ascii(name)[1:-1]: [known] for name in unknown})
        return super().to_internal_value(data)

    @classmethod
    def read(cls, data: Any) -> dict[str, Any]:
        serializer = cls(data=data)
        serializer.is_valid(raise_exception=True)
        return dict(serializer.validated_data)


class Flag(serializers.BooleanField):
    """An optional boolean. DRF's own reads one that a form leaves out as false."""

    default_empty_html: Any = empty

    def __init__(self, help_text: str | None = None) -> None:
        super().__init__(required=False, help_text=help_text)


def optional_text(help_text: str | None = None) -> serializers.CharField:
    return serializers.CharField(
        required=False, allow_blank=True, max_length=1000, help_text=help_text
    )


class Resource(GenericViewSet):
    read_scopes: tuple[Scope, ...] = (Scope.READ,)
    write_scopes: tuple[Scope, ...] = (Scope.ADMIN,)
    filters: type[Input]
    # No HEAD, which would be audited as a download that never took place.
    http_method_names = ["get", "post", "patch", "delete"]
    lookup_url_kwarg = "id"
    lookup_value_converter = "uuid"

    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    def chosen(self) -> dict[str, Any]:
        return self.filters.read(self.request.query_params)

    def page(self, rows: Any) -> Response:
        serializer = self.get_serializer(self.paginate_queryset(rows), many=True)
        return self.get_paginated_response(serializer.data)

    def one(self, row: object, status: int = 200) -> Response:
        return Response(self.get_serializer(row).data, status)


def returns_file(media_type: str = "*/*", **schema: Any) -> Any:
    return extend_schema(responses={(200, media_type): OpenApiTypes.BINARY}, **schema)


def link(context: Mapping[str, Any], name: str, *args: object) -> str:
    return context["request"].build_absolute_uri(reverse(f"api:{name}", args=args))


def preferred_wait(request: Request) -> float:
    asked = re.search(r'\bwait\s*=\s*"?([0-9]+)', request.headers.get("Prefer", ""), re.IGNORECASE)
    return float(asked[1]) if asked else 0
