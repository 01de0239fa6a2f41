"""How a request that fails is answered: one JSON shape for programs, and a page for people."""

import logging
import sys
from collections.abc import Callable

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers
from django.views import defaults

from registry.errors import (
    Declined,
    NotFound,
    SetupError,
    Throttled,
    TooLarge,
    Unavailable,
)
from registry.http import navigation
from registry.infra import database
from registry.services.marks.recipients import MOST_RECIPIENTS

log = logging.getLogger(__name__)


def respond(request: HttpRequest, error: Declined) -> HttpResponse:
    body = {"code": error.code, "detail": error.detail}
    response: HttpResponse
    if _wants_json(request):
        response = JsonResponse(body, status=error.status)
    else:
        response = render(request, "declined.html", body, status=error.status)
        add_never_cache_headers(response)
    if isinstance(error, Throttled):
        response["Retry-After"] = error.retry_after
    return response


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, TooManyFieldsSent):
        detail = (
            f"The request has more than {settings.DATA_UPLOAD_MAX_NUMBER_FIELDS:,} fields."
            f" The limit is {MOST_RECIPIENTS:,} recipients."
        )
        return respond(request, Declined("too_many_recipients", detail))
    if isinstance(exception, RequestDataTooBig):
        most = settings.DATA_UPLOAD_MAX_MEMORY_SIZE // 10**6
        detail = f"Apart from its picture, a request may hold {most} MB at most."
        return respond(request, Declined("bad_request", detail))
    if _wants_json(request):
        return respond(request, Declined("bad_request", "The request is malformed or cut short."))
    return defaults.bad_request(request, exception)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return respond(request, NotFound("address" if _wants_json(request) else "page"))


def server_error(request: HttpRequest) -> HttpResponse:
    """Django has logged the exception, and is still handling it."""
    error = sys.exception()
    if isinstance(error, database.OUTAGES):
        cause = database.explain(error)
    elif isinstance(error, SetupError):
        cause = Unavailable("misconfigured", "The registry is misconfigured. Its log has the fix.")
    elif _wants_json(request):
        detail = "The server could not complete the request. Its log has the cause."
        return JsonResponse({"code": "internal_error", "detail": detail}, status=500)
    else:
        return defaults.server_error(request)
    if _wants_json(request):
        return respond(request, cause)
    # An ordinary page needs the database.
    return HttpResponse(cause.detail, "text/plain; charset=utf-8", cause.status)


class DeclineMiddleware:
    """Declines an oversized request before reading it, and answers for a service that declines."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        length = request.headers.get("Content-Length", "")
        excess = int(length) - settings.DATA_UPLOAD_MAX_MEMORY_SIZE if length.isdecimal() else 0
        if excess > 0 and excess > (limit := _upload_limit(request)):
            return respond(request, TooLarge(limit))
        if not length and "Transfer-Encoding" in request.headers:
            # Django would read such a request as empty.
            return respond(request, Declined("length_required", "Send a Content-Length header."))
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            # PostgreSQL cannot even compare such text.
            response = respond(request, Declined("invalid", "The address holds a null character."))
        else:
            response = self.get_response(request)
            navigation.resume_download(request, response)
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, Unavailable):
            log.error("%s", error)
        return respond(request, error) if isinstance(error, Declined) else None


def _is_api(request: HttpRequest) -> bool:
    return request.path.startswith(("/api/", "/healthz", "/metrics"))


def _wants_json(request: HttpRequest) -> bool:
    return _is_api(request) and not navigation.by_a_person(request)


def _upload_limit(request: HttpRequest) -> int:
    # The API checks a token before it reads the body.
    bears_token = _is_api(request) and "Authorization" in request.headers
    if (request.user.is_authenticated or bears_token) and "/public/" not in request.path:
        return settings.MAX_UPLOAD_BYTES
    return settings.MAX_PUBLIC_UPLOAD_BYTES
