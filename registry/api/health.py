"""What monitoring asks for."""

from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST
from rest_framework.views import APIView

from registry.models import Scope
from registry.services.jobs import metrics
from registry.services.jobs.health import live_workers


@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    if live_workers().exists():
        return JsonResponse({"status": "ready"})
    return JsonResponse({"code": "no_worker", "detail": "No worker is ready yet."}, status=503)


class Metrics(APIView):
    read_scopes = write_scopes = (Scope.METRICS,)
    schema = None

    def get(self, request: Any) -> HttpResponse:
        return HttpResponse(metrics.exposition(request.user), CONTENT_TYPE_LATEST)
