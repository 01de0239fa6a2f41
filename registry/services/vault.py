"""AES-256-GCM under the master key. Everything sealed is bound to a note of what it is for."""

import hashlib
import os
import secrets
from contextlib import suppress

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.conf import settings

from registry.services.errors import SetupError

VERSION = b"\x01"
NONCE_BYTES = 12


def seal(key: bytes, secret: bytes, purpose: str) -> bytes:
    nonce = os.urandom(NONCE_BYTES)
    return VERSION + nonce + AESGCM(key).encrypt(nonce, secret, VERSION + purpose.encode())


def unseal(key: bytes, sealed: bytes | memoryview, purpose: str) -> bytes:
    view = memoryview(sealed)
    version, nonce, body = view[:1], view[1 : 1 + NONCE_BYTES], view[1 + NONCE_BYTES :]
    return AESGCM(key).decrypt(nonce, body, bytes(version) + purpose.encode())


def wrap(secret: bytes, purpose: str) -> bytes:
    return seal(bytes.fromhex(settings.MASTER_KEYS[0]), secret, purpose)


def unwrap(wrapped: bytes | memoryview, purpose: str) -> bytes:
    for master_key in settings.MASTER_KEYS:
        with suppress(InvalidTag):
            return unseal(bytes.fromhex(master_key), wrapped, purpose)
    raise SetupError(
        f"The master key does not open the {purpose}. Either it is not the key that this registry"
        " was made with, or the record was altered. Restore the right key, or the record."
    )


def new_token(prefix: str) -> str:
    return prefix + secrets.token_urlsafe(32)


def digest(token: str) -> str:
    """A token has 256 random bits, so a fast hash protects it as well as a slow one."""
    return hashlib.sha256(token.encode()).hexdigest()
