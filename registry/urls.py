from django.urls import include, path

from registry.api.health import Metrics, healthz

urlpatterns = [
    path("healthz", healthz, name="healthz"),
    path("metrics", Metrics.as_view(), name="metrics"),
    path("api/", include("registry.api.urls")),
    path("", include("registry.web.urls")),
]

handler400 = "registry.http.failures.bad_request"
handler404 = "registry.http.failures.not_found"
handler500 = "registry.http.failures.server_error"
