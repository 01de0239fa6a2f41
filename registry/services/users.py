"""Users and their roles."""

from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import QuerySet

from registry.models import Invitation, Role, User
from registry.services import audit
from registry.services.audit import Action
from registry.services.database import writing
from registry.services.errors import Conflict, Declined, NotFound
from registry.services.visibility import Viewer, find, require_admin


def search(admin: User, q: str = "", role: str = "") -> QuerySet[User]:
    require_admin(admin)
    users = User.objects.filter(username__icontains=q.strip()).order_by("username")
    return users.filter(role=role) if role else users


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
    if User.objects.filter(username__iexact=user.username).exists():
        raise Conflict("username_taken", f"The username {user.username} is taken.")
    try:
        user.full_clean(exclude=["last_login"])
    except ValidationError as error:
        raise Declined("invalid", " ".join(error.messages)) from None
    user.save(force_insert=True)
    audit.record(actor, Action.USER_CREATED, user.id, role=role)
    return user


def named(username: str) -> User:
    user = User.objects.filter(username__iexact=username, is_active=True).first()
    if user is None:
        raise NotFound(f"active user as {username}")
    return user


@writing()
def ensure_admin(username: str) -> User:
    """For whoever runs commands on the server, and so holds the master key anyway."""
    user = User.objects.filter(username__iexact=username).first()
    if user is None:
        return add(None, username, Role.ADMIN)
    if not (user.is_admin and user.is_active):
        detail = f"{user.username} exists and is not an active admin. Choose another name."
        raise Conflict("not_an_admin", detail)
    return user


@writing()
def change(admin: User, user: User, role: str | None = None, is_active: bool | None = None) -> User:
    """Set a user's role, or disable them. Their keys and copies stay, and still attribute."""
    require_admin(admin)
    user.refresh_from_db()
    if role is not None and role not in Role.values:
        raise Declined("invalid", f"The role must be one of {', '.join(Role.values)}.")
    user.role = role or user.role
    user.is_active = user.is_active if is_active is None else is_active
    user.save(update_fields=["role", "is_active"])
    if not User.objects.filter(role=Role.ADMIN, is_active=True).exists():
        user.role, user.is_active = Role.ADMIN, True
        raise Conflict("last_admin", "This is the only admin. Make someone else an admin first.")
    if not (user.is_admin and user.is_active):
        # Otherwise a former admin could return through a link that they kept.
        Invitation.objects.filter(invited_by=user).delete()
    audit.record(admin, Action.USER_CHANGED, user.id, role=user.role, is_active=user.is_active)
    return user


@writing()
def set_list_all(user: User, list_all: bool) -> User:
    user.list_all = list_all
    user.save(update_fields=["list_all"])
    audit.record(user, Action.USER_CHANGED, user.id, list_all=list_all)
    return user
