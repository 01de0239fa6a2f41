"""Gives each request an id, which its answer, its log lines and its job all carry."""

import logging
import re
import secrets
import time
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from registry.infra import logs

log = logging.getLogger(__name__)

HEADER = "X-Request-ID"
WELL_FORMED = re.compile(r"[A-Za-z0-9._-]{8,64}")


class RequestIdMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        given = request.headers.get(HEADER, "")
        id = given if WELL_FORMED.fullmatch(given) else secrets.token_hex(12)
        started = time.perf_counter()
        with logs.about(request_id=id):
            response = self.get_response(request)
            # The route's name, since a path or a query may hold a token or a recipient.
            route = request.resolver_match.view_name if request.resolver_match else "-"
            fields = {
                "method": request.method,
                "route": route,
                "status": response.status_code,
                "seconds": round(time.perf_counter() - started, 3),
            }
            level = logging.DEBUG if request.method in ("GET", "HEAD") else logging.INFO
            log.log(level, "%s %s %d in %.2f s", *fields.values(), extra={"fields": fields})
        response[HEADER] = id
        return response
