"""One-time links. The registry sends no mail: an admin passes a link on."""

from datetime import timedelta
from uuid import UUID

from allauth.mfa.models import Authenticator
from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from registry.errors import Conflict, Declined, Gone
from registry.infra.database import writing
from registry.models import Action, Invitation, Role, User
from registry.services import text
from registry.services.accounts import access, keys, users
from registry.services.audit import audit
from registry.services.custody import vault
from registry.services.visibility import Viewer, find, require_admin

LIFETIME = timedelta(days=7)


def invite(
    admin: User, role: str = Role.MEMBER, note: str = "", user: User | None = None
) -> tuple[Invitation, str]:
    """Return the invitation and its link's path, which cannot be recovered later.

    For an existing `user`, the link resets their sign-in: see `accept`.
    """
    require_admin(admin)
    return create(admin, role, note, user)


@writing()
def invite_first_admin() -> str | None:
    """A new link's path, for as long as no admin can sign in."""
    _first_admin_links().delete()
    if users.admins_who_can_sign_in().exists():
        return None
    return create(None, Role.ADMIN, "First admin", None)[1]


@writing()
def create(actor: Viewer, role: str, note: str, user: User | None) -> tuple[Invitation, str]:
    if user:
        user.refresh_from_db()
        if not user.is_active:
            raise Conflict("user_disabled", f"{user.username} is disabled. Enable them first.")
        access.end_links(actor, user.invitations.all())
    token = vault.new_token("ngi_")
    invitation = Invitation.objects.create(
        digest=vault.digest(token),
        role=Role(user.role if user else role),
        user=user,
        invited_by=actor,
        note=text.label(note, "note", 100),
        expires_at=timezone.now() + LIFETIME,
    )
    action = Action.RESET_LINK_MADE if user else Action.INVITED
    audit.record(actor, action, invitation.id, role=invitation.role, user=user and user.id)
    return invitation, reverse("join", args=[token])


def pending(admin: User) -> QuerySet[Invitation]:
    require_admin(admin)
    return _open().order_by("-created_at")


@writing()
def withdraw(admin: User, id: UUID | str) -> None:
    link = find(pending(admin), id, "invitation")
    access.end_links(admin, Invitation.objects.filter(id=link.id))


def by_token(token: str) -> Invitation:
    invitation = _open().filter(digest=vault.digest(token)).first()
    if invitation is None:
        detail = "This link has been used or withdrawn, or has expired. Ask for a new one."
        raise Gone("link_used", detail)
    return invitation


def accept(token: str, username: str, password: str) -> User:
    """Use the link up. A new user also gets a first key.

    An existing one keeps their name, and loses their second factor and every other way in.
    """
    try:
        validate_password(password, by_token(token).user or User(username=username))
    except ValidationError as error:
        raise Declined("weak_password", " ".join(error.messages)) from None
    hashed = make_password(password)
    with writing():
        invitation = by_token(token)
        Invitation.objects.filter(id=invitation.id).delete()
        if user := invitation.user:
            audit.record(user, Action.RESET_LINK_USED, invitation.id, user=user.id)
            access.end_all(user, user)
            if Authenticator.objects.filter(user=user).delete()[0]:
                audit.record(user, Action.TWO_FACTOR_OFF, user.id)
        else:
            user = users.add(invitation.invited_by, username, invitation.role)
            keys.add(invitation.invited_by, user)
            audit.record(user, Action.INVITATION_ACCEPTED, invitation.id)
        user.password = hashed
        user.save(update_fields=["password"])
        if user.is_admin:
            _first_admin_links().delete()
    return user


def _first_admin_links() -> QuerySet[Invitation]:
    return Invitation.objects.filter(invited_by=None, user=None)


def _open() -> QuerySet[Invitation]:
    return Invitation.objects.filter(expires_at__gt=timezone.now()).select_related("user")
