"""How django-allauth is fitted to the registry."""

import base64
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.core import ratelimit
from allauth.mfa import signals
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from django.dispatch import receiver
from django.http import HttpRequest

from registry.models import Action, User
from registry.models.people import caseless
from registry.services.accounts import users
from registry.services.audit import audit
from registry.services.custody import vault


class AccountAdapter(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def authenticate(self, request: HttpRequest, **credentials: str) -> User | None:
        """Every spelling of a name is tried as one, so all share one lock-out, known or not."""
        typed = credentials["username"]
        claimed = next(iter(User.objects.named(typed)), None)
        credentials["username"] = claimed.username if claimed else caseless(typed)
        user = super().authenticate(request, **credentials)
        if user is None:
            audit.record_failed_sign_in(claimed, "wrong password" if claimed else "unknown name")
        elif not user.is_active:
            audit.record_failed_sign_in(user, "disabled")
        return user

    def login(self, request: HttpRequest, user: User) -> None:
        super().login(request, user)
        audit.record(user, Action.SIGNED_IN, user.id)

    def set_password(self, user: User, password: str) -> None:
        users.change_password(user, password)


class MFAAdapter(DefaultMFAAdapter):
    def encrypt(self, text: str) -> str:
        return base64.b64encode(vault.wrap(text.encode(), vault.SECOND_FACTOR)).decode()

    def decrypt(self, encrypted_text: str) -> str:
        return vault.unwrap(base64.b64decode(encrypted_text), vault.SECOND_FACTOR).decode()


def lift_lock_out(request: HttpRequest, user: User) -> None:
    """Forget the user's wrong passwords and wrong codes, which allauth counts under these keys."""
    for key in (f"login:{user.username.lower()}", f"mfa-auth-user-{user.id}"):
        ratelimit.clear(request, action="login_failed", key=key)


@receiver(signals.authenticator_added)
def _factor_added(request: HttpRequest, user: User, authenticator: Authenticator, **_: Any) -> None:
    if authenticator.type == Authenticator.Type.TOTP:
        # This uses up the code that turned it on, which could otherwise sign someone in.
        authenticator.wrap().validate_code(request.POST["code"].strip())
        audit.record(user, Action.TWO_FACTOR_ON, user.id)


@receiver(signals.authenticator_removed)
def _factor_removed(user: User, authenticator: Authenticator, **_: Any) -> None:
    if authenticator.type == Authenticator.Type.TOTP:
        audit.record(user, Action.TWO_FACTOR_OFF, user.id)


@receiver(signals.authenticator_used)
def _factor_used(user: User, authenticator: Authenticator, **_: Any) -> None:
    if authenticator.type == Authenticator.Type.RECOVERY_CODES:
        audit.record(user, Action.RECOVERY_CODE_USED, user.id)


@receiver(signals.authenticator_reset)
def _recovery_codes_replaced(user: User, **_: Any) -> None:
    audit.record(user, Action.RECOVERY_CODES_REPLACED, user.id)


@receiver(signals.authentication_failed)
def _wrong_code(user: User, **_: Any) -> None:
    audit.record_failed_sign_in(user, "wrong code")
