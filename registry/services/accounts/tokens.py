"""API tokens: scoped, expiring, and stored only as hashes."""

from collections.abc import Collection
from datetime import timedelta
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from registry.errors import Declined, Forbidden
from registry.infra.database import writing
from registry.models import Action, ApiToken, Scope, User
from registry.services import text
from registry.services.accounts import access, users
from registry.services.audit import audit
from registry.services.custody import vault
from registry.services.visibility import find, require_admin

DEFAULT_DAYS = 90
MOST_DAYS = 3650
PREFIX_LENGTH = 10
# Trades the precision of "last used" against a write for every request.
USE_RESOLUTION = timedelta(minutes=5)


def scopes_for(user: User) -> list[Scope]:
    return [scope for scope in Scope if scope not in (Scope.ADMIN, Scope.METRICS) or user.is_admin]


@writing()
def create(
    user: User,
    name: str,
    scopes: Collection[str],
    days: int = DEFAULT_DAYS,
    parent: ApiToken | None = None,
) -> tuple[ApiToken, str]:
    """Return the row and the token, which cannot be recovered later.

    A token made with a `parent` token has no scope that the parent lacks, and ends no later.
    """
    if not scopes or not 1 <= days <= MOST_DAYS:
        detail = f"A token needs at least one scope, and lasts from 1 to {MOST_DAYS} days."
        raise Declined("invalid", detail)
    allowed = {scope for scope in scopes_for(user) if not parent or scope in parent.scopes}
    if excess := set(scopes) - allowed:
        raise Forbidden(f"You cannot give a token the scope {', '.join(sorted(excess))}.")
    # Access may have been taken away since the request that asks for this token was let in.
    orphaned = parent and not ApiToken.objects.filter(id=parent.id).exists()
    if orphaned or not User.objects.get(id=user.id).is_active:
        raise Forbidden("Your access has just been ended.")
    expires_at = timezone.now() + timedelta(days=days)
    secret = vault.new_token("ngt_")
    token = ApiToken.objects.create(
        user=user,
        parent=parent,
        name=text.label(name, "name", 100),
        prefix=secret[:PREFIX_LENGTH],
        digest=vault.digest(secret),
        scopes=sorted(set(scopes)),
        expires_at=min(expires_at, parent.expires_at) if parent else expires_at,
    )
    audit.record(user, Action.TOKEN_CREATED, token.id, scopes=token.scopes)
    return token, secret


def of(user: User) -> QuerySet[ApiToken]:
    return user.tokens.order_by("-created_at")


def search(admin: User, q: str = "") -> QuerySet[ApiToken]:
    """Everyone's tokens. `q` is part of a username, a user's id, or the start of a token."""
    require_admin(admin)
    tokens = _within_reach(admin)
    if not (q := q.strip()):
        return tokens
    owner = Q(user__in=users.containing(q)) | Q(user__id=text.as_uuid(q))
    return tokens.filter(owner | Q(prefix__startswith=q[:PREFIX_LENGTH]))


def get(actor: User, id: UUID | str) -> ApiToken:
    return find(_within_reach(actor), id, "token")


def _within_reach(actor: User) -> QuerySet[ApiToken]:
    tokens = ApiToken.objects.select_related("user").order_by("-created_at")
    return tokens if actor.is_admin else tokens.filter(user=actor)


@writing()
def revoke(actor: User, id: UUID | str) -> None:
    """Revoke the token, and all that were made with it or with one of those."""
    token = get(actor, id)
    family = {token.id}
    for other, parent in token.user.tokens.order_by("created_at").values_list("id", "parent"):
        if parent in family:
            family.add(other)
    access.end_tokens(actor, ApiToken.objects.filter(id__in=family))


def authenticate(secret: str) -> ApiToken | None:
    now = timezone.now()
    live = ApiToken.objects.filter(expires_at__gt=now, user__is_active=True)
    token = live.select_related("user").filter(digest=vault.digest(secret)).first()
    if token and (token.last_used_at is None or now - token.last_used_at > USE_RESOLUTION):
        ApiToken.objects.filter(id=token.id).update(last_used_at=now)
    return token
