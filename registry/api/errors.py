"""Every error has a `code` and a `detail`. Services' own errors pass on to `http.failures`."""

from collections.abc import Iterator, Mapping
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from rest_framework import exceptions
from rest_framework.settings import api_settings
from rest_framework.views import exception_handler

from registry.http import navigation


def respond(error: Exception, context: dict[str, Any]) -> HttpResponse | None:
    response = exception_handler(error, context)
    if response is None:
        return None
    if isinstance(error, exceptions.ValidationError):
        response.data = {"code": "invalid", "detail": " ".join(_sentences(error.detail))}
    else:
        detail = response.data["detail"]
        response.data = {"code": detail.code, "detail": detail}
    request = context["request"]._request
    if not navigation.by_a_person(request):
        return response
    if isinstance(error, exceptions.NotAuthenticated):
        return navigation.sign_in_first(request)
    return render(request, "declined.html", response.data, status=response.status_code)


def _sentences(detail: Any, field: str = "") -> Iterator[str]:
    if isinstance(detail, Mapping):
        for name, inner in detail.items():
            general = name == api_settings.NON_FIELD_ERRORS_KEY
            yield from _sentences(inner, field or ("" if general else f"{name}: "))
    elif isinstance(detail, list):
        for inner in detail:
            yield from _sentences(inner, field)
    else:
        yield f"{field}{detail}"
