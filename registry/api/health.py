from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe

from registry.services.health import live_workers


@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    if live_workers().exists():
        return JsonResponse({"status": "ready"})
    return JsonResponse({"code": "no_worker", "detail": "No worker is ready yet."}, status=503)
