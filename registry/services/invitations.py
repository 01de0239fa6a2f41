"""One-time links. The registry sends no mail: an admin passes a link on."""

from datetime import timedelta
from uuid import UUID

from allauth.mfa.models import Authenticator
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX, make_password
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from registry.models import Invitation, Role, User
from registry.services import audit, keys, text, users, vault
from registry.services.audit import Action
from registry.services.database import writing
from registry.services.errors import Declined, Gone
from registry.services.visibility import Viewer, find, require_admin

LIFETIME = timedelta(days=7)


def invite(
    admin: User, role: str = Role.MEMBER, note: str = "", user: User | None = None
) -> tuple[Invitation, str]:
    """Return the invitation and its link's path, which cannot be recovered later.

    For an existing `user`, the link replaces their password and their second factor.
    """
    require_admin(admin)
    return create(admin, user.role if user else role, note, user)


@writing()
def invite_first_admin() -> str | None:
    """A new link's path, for as long as no admin can sign in."""
    _first_admin_links().delete()
    admins = User.objects.filter(role=Role.ADMIN, is_active=True)
    if admins.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX).exists():
        return None
    return create(None, Role.ADMIN, "First admin", None)[1]


@writing()
def create(actor: Viewer, role: str, note: str, user: User | None) -> tuple[Invitation, str]:
    if user:
        user.invitations.all().delete()
    token = vault.new_token("ngi_")
    invitation = Invitation.objects.create(
        digest=vault.digest(token),
        role=Role(role),
        user=user,
        invited_by=actor,
        note=text.label(note, "note", 100),
        expires_at=timezone.now() + LIFETIME,
    )
    audit.record(actor, Action.INVITED, invitation.id, role=role, user=user and user.id)
    return invitation, reverse("join", args=[token])


def pending(admin: User) -> QuerySet[Invitation]:
    require_admin(admin)
    return _open().order_by("-created_at")


@writing()
def withdraw(admin: User, id: UUID | str) -> None:
    find(pending(admin), id, "invitation").delete()
    audit.record(admin, Action.INVITATION_WITHDRAWN, id)


def by_token(token: str) -> Invitation:
    invitation = _open().filter(digest=vault.digest(token)).first()
    if invitation is None:
        raise Gone("link_used", "This link has been used or has expired. Ask for a new one.")
    return invitation


def accept(token: str, username: str, password: str) -> User:
    """Use the link up. A new user also gets a first key; an existing one keeps their name."""
    try:
        validate_password(password, by_token(token).user or User(username=username))
    except ValidationError as error:
        raise Declined("weak_password", " ".join(error.messages)) from None
    hashed = make_password(password)
    with writing():
        invitation = by_token(token)
        user = invitation.user
        if user is None:
            user = users.add(invitation.invited_by, username, invitation.role)
            keys.add(invitation.invited_by, user)
        user.password = hashed
        user.save(update_fields=["password"])
        Authenticator.objects.filter(user=user).delete()
        audit.record(user, Action.INVITATION_ACCEPTED, invitation.id)
        invitation.delete()
        if user.is_admin:
            _first_admin_links().delete()
    return user


def _first_admin_links() -> QuerySet[Invitation]:
    return Invitation.objects.filter(invited_by=None, user=None)


def _open() -> QuerySet[Invitation]:
    return Invitation.objects.filter(expires_at__gt=timezone.now()).select_related("user")
