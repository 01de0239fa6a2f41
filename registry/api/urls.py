from csp.decorators import csp_update
from django.urls import include, path
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView
from rest_framework.routers import SimpleRouter

from registry.api import library, oversight, people, work

app_name = "api"

router = SimpleRouter(use_regex_path=False)
router.register("marks", work.Marks, "mark")
router.register("lookups", work.Lookups, "lookup")
router.register("jobs", work.Jobs, "job")
router.register("public/lookups", work.PublicLookups, "public-lookup")
router.register("assets", library.Assets, "asset")
router.register("copies", library.Copies, "copy")
router.register("users", people.Users, "user")
router.register("invitations", people.Invitations, "invitation")
router.register("keys", people.Keys, "key")
router.register("tokens", people.Tokens, "token")
router.register("audit", oversight.Audit, "audit")
router.register("site", oversight.Site, "site")

# Swagger UI sets styles inline. Its scripts are files, so they stay under the strict policy.
inline_styles = csp_update({"style-src": ["'self'", "'unsafe-inline'"]})

urlpatterns = [
    path("schema/", SpectacularJSONAPIView.as_view(), name="schema"),
    path(
        "docs/",
        inline_styles(SpectacularSwaggerSplitView.as_view(url_name="api:schema")),
        name="docs",
    ),
    path("v1/c2pa/", include("registry.api.soft_binding")),
    path("v1/", include(router.urls)),
]
