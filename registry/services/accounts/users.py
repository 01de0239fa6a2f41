"""Users and their roles."""

from uuid import UUID

from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils import timezone

from registry.errors import Conflict, Declined, NotFound
from registry.infra.database import writing
from registry.models import Action, ApiToken, Invitation, Job, Role, Scope, User
from registry.models.people import caseless
from registry.services.accounts import access
from registry.services.audit import audit
from registry.services.jobs import leases
from registry.services.visibility import Viewer, find, require_admin


def search(admin: User, q: str = "", role: str = "") -> QuerySet[User]:
    require_admin(admin)
    users = containing(q).select_related("share").order_by("username_caseless")
    return users.filter(role=role) if role else users


def containing(part: str) -> QuerySet[User]:
    return User.objects.filter(username_caseless__contains=caseless(part.strip()))


def get(admin: User, id: UUID | str) -> User:
    return find(search(admin), id, "user")


def create(admin: User, username: str, role: str = Role.MEMBER) -> User:
    """A user with no password. An invitation lets them choose one."""
    require_admin(admin)
    return add(admin, username, role)


@writing()
def add(actor: Viewer, username: str, role: str) -> User:
    user = User(username=User.normalize_username(username.strip()), role=role)
    user.set_unusable_password()
    if User.objects.named(user.username):
        raise Conflict("username_taken", f"The username {user.username} is taken.")
    try:
        user.full_clean(exclude=["last_login"])
    except ValidationError as error:
        raise Declined("invalid", " ".join(error.messages)) from None
    user.save(force_insert=True)
    audit.record(actor, Action.USER_CREATED, user.id, role=role)
    return user


def named(username: str) -> User:
    user = _one_named(username)
    if user is None or not user.is_active:
        raise NotFound(f"active user as {username}")
    return user


def _one_named(username: str) -> User | None:
    found = User.objects.named(username.strip())
    if len(found) > 1:
        names = " and ".join(user.username for user in found)
        raise Conflict("ambiguous_username", f"{names} differ only in case. Type one exactly.")
    return found[0] if found else None


@writing()
def ensure_admin(username: str) -> User:
    """For whoever runs commands on the server, and so holds the master key anyway."""
    user = _one_named(username)
    if user is None:
        return add(None, username, Role.ADMIN)
    if not (user.is_admin and user.is_active):
        detail = f"{user.username} exists and is not an active admin. Choose another name."
        raise Conflict("not_an_admin", detail)
    return user


def admins_who_can_sign_in() -> QuerySet[User]:
    admins = User.objects.filter(role=Role.ADMIN, is_active=True)
    return admins.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX)


@writing()
def change(
    admin: User,
    user: User,
    role: str | None = None,
    is_active: bool | None = None,
    seen_role: str | None = None,
) -> User:
    """Set a user's role, or disable them. Their keys and copies stay, and still attribute.

    With `seen_role`, a new role is declined if the user's is no longer the one that was seen.
    """
    require_admin(admin)
    user.refresh_from_db()
    if role is not None and role not in Role.values:
        raise Declined("invalid", f"The role must be one of {', '.join(Role.values)}.")
    if role and seen_role is not None and user.role not in (seen_role, role):
        detail = f"Nothing was saved: {user.username}’s role has changed since you opened the page."
        raise Conflict("stale", detail)
    role, is_active = role or user.role, user.is_active if is_active is None else is_active
    if (role, is_active) == (user.role, user.is_active):
        return user
    if user.is_admin and user.is_active:
        _require_another_admin(user)
    user.role, user.is_active = role, is_active
    user.save(update_fields=["role", "is_active"])
    audit.record(admin, Action.USER_CHANGED, user.id, role=role, is_active=is_active)
    if is_active:
        # A reset link was made for the old role, and a former admin could return by their own.
        access.end_links(admin, user.invitations.all() | Invitation.objects.filter(invited_by=user))
    else:
        access.end_all(admin, user)
        leases.stop(
            user.jobs.all(), Job.Status.CANCELLED, "user_disabled", "Its user was disabled."
        )
    return user


@writing()
def set_quota(admin: User, user: User, quota_bytes: int | None) -> User:
    """None is the registry's default. Nothing is deleted if they hold more already."""
    require_admin(admin)
    if quota_bytes != user.quota_bytes:
        user.quota_bytes = quota_bytes
        user.save(update_fields=["quota_bytes"])
        audit.record(admin, Action.USER_CHANGED, user.id, quota_bytes=quota_bytes)
    return user


def _require_another_admin(leaving: User) -> None:
    if admins_who_can_sign_in().exclude(id=leaving.id).exists():
        return
    if leaving.has_usable_password():
        detail = "This is the only admin who can sign in. First give another admin a password."
        raise Conflict("last_admin", detail)
    # Nobody signs in to this registry, so an admin with a token for the work can take over.
    tokens = ApiToken.objects.filter(
        user__role=Role.ADMIN, user__is_active=True, expires_at__gt=timezone.now()
    )
    if not any(Scope.ADMIN in token.scopes for token in tokens.exclude(user=leaving)):
        detail = "This is the only admin with a way in. First give another a password or a token."
        raise Conflict("last_admin", detail)


def change_password(user: User, password: str) -> None:
    """Their other sessions end with the old password. Their tokens stay."""
    user.set_password(password)
    with writing():
        user.save(update_fields=["password"])
        audit.record(user, Action.PASSWORD_CHANGED, user.id)
        access.end_links(user, user.invitations.all())


@writing()
def set_list_all(user: User, list_all: bool) -> User:
    user.list_all = list_all
    user.save(update_fields=["list_all"])
    audit.record(user, Action.USER_CHANGED, user.id, list_all=list_all)
    return user
