"""How django-allauth is fitted to the registry."""

import base64

from allauth.account.adapter import DefaultAccountAdapter
from allauth.mfa.adapter import DefaultMFAAdapter
from django.http import HttpRequest

from registry.models import User
from registry.services import audit, vault


class AccountAdapter(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def login(self, request: HttpRequest, user: User) -> None:
        super().login(request, user)
        audit.record(user, audit.Action.SIGNED_IN, user.id)


class MFAAdapter(DefaultMFAAdapter):
    def encrypt(self, text: str) -> str:
        return base64.b64encode(vault.wrap(text.encode(), vault.SECOND_FACTOR)).decode()

    def decrypt(self, encrypted_text: str) -> str:
        return vault.unwrap(base64.b64decode(encrypted_text), vault.SECOND_FACTOR).decode()
