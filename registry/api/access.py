"""Who is calling, and whether their token reaches this far. Services then check their role."""

from collections.abc import Iterable
from typing import Any

from allauth.account.adapter import get_adapter
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from registry.errors import Forbidden
from registry.models import ApiToken, Scope, User
from registry.services.accounts import tokens
from registry.services.jobs import limits


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, ApiToken] | None:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        token = tokens.authenticate(secret.strip())
        if token is None:
            raise AuthenticationFailed("The token is unknown, expired or revoked.", "bad_token")
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class HasScope(BasePermission):
    """A view names its `read_scopes` and `write_scopes`. Any one of them will do."""

    def has_permission(self, request: Request, view: Any) -> bool:
        if not request.user.is_authenticated:
            return False
        reads = request.method in SAFE_METHODS
        require_scope(request, view.read_scopes if reads else view.write_scopes)
        return True


def require_scope(request: Request, scopes: Iterable[Scope]) -> None:
    """A signed-in browser has no token, and so no limit but its user's role."""
    if isinstance(request.auth, ApiToken) and not set(scopes) & set(request.auth.scopes):
        raise Forbidden(f"This needs a token with the scope {' or '.join(scopes)}.", "scope_needed")


class RateLimit(BaseThrottle):
    def allow_request(self, request: Request, view: Any) -> bool:
        if isinstance(request.user, User):
            limits.admit_user(request.user)
        else:
            limits.admit_anonymous(get_adapter().get_client_ip(request))
        return True


class AlwaysAcceptable(DefaultContentNegotiation):
    """Each address has one type of answer, so a picture is served whatever `Accept` says."""

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type
