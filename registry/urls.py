from django.urls import include, path

from registry.api.health import healthz

urlpatterns = [
    path("healthz", healthz, name="healthz"),
    path("api/", include("registry.api.urls")),
    path("", include("registry.web.urls")),
]

handler400 = "registry.failures.bad_request"
handler404 = "registry.failures.not_found"
handler500 = "registry.failures.server_error"
