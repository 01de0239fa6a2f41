"""AES-256-GCM under the master key. Everything sealed is bound to a note of what it is for."""

import hashlib
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from registry.errors import SetupError
from registry.infra import home
from registry.models import Site

VERSION = b"\x01"
NONCE_BYTES, TAG_BYTES = 12, 16
OVERHEAD = len(VERSION) + NONCE_BYTES + TAG_BYTES

# What the registry's own secrets are bound to.
SERIAL_SECRET = "registry's serial secret"
AUDIT_SECRET = "audit log's secret"
SECOND_FACTOR = "second factor"


def seal(key: bytes, secret: bytes, purpose: str) -> bytes:
    nonce = os.urandom(NONCE_BYTES)
    return VERSION + nonce + AESGCM(key).encrypt(nonce, secret, VERSION + purpose.encode())


def unseal(key: bytes, sealed: bytes | memoryview, purpose: str) -> bytes:
    view = memoryview(sealed)
    if len(view) < OVERHEAD:
        raise InvalidTag
    version, nonce, body = view[:1], view[1 : 1 + NONCE_BYTES], view[1 + NONCE_BYTES :]
    return AESGCM(key).decrypt(nonce, body, bytes(version) + purpose.encode())


class Sealer:
    """Gives what `seal` does, piece by piece: the `start`, each `update`, and the `end`."""

    def __init__(self, key: bytes, purpose: str) -> None:
        nonce = os.urandom(NONCE_BYTES)
        self._cipher = Cipher(algorithms.AES(key), modes.GCM(nonce)).encryptor()
        self._cipher.authenticate_additional_data(VERSION + purpose.encode())
        self.start, self.update = VERSION + nonce, self._cipher.update

    def end(self) -> bytes:
        return self._cipher.finalize() + self._cipher.tag


def unseal_pieces(key: bytes, sealed: Iterable[bytes], purpose: str) -> Iterator[bytes]:
    """Only the end shows that the pieces were intact, so the last is held back until then."""
    pieces, held = iter(sealed), b""
    while len(held) < OVERHEAD:
        if not (piece := next(pieces, b"")):
            raise InvalidTag
        held += piece
    version, nonce, held = held[:1], held[1 : 1 + NONCE_BYTES], held[1 + NONCE_BYTES :]
    cipher = Cipher(algorithms.AES(key), modes.GCM(nonce)).decryptor()
    cipher.authenticate_additional_data(version + purpose.encode())
    for piece in pieces:
        if len(piece) > TAG_BYTES:
            yield cipher.update(held)
            held = b""
        held += piece
    last = cipher.update(held[:-TAG_BYTES])
    cipher.finalize_with_tag(held[-TAG_BYTES:])
    yield last


@cache
def master_key(id: str) -> bytes:
    """A key that is not known yet is looked for afresh, so a rotation needs no restart."""
    if key := home.master_keys().get(id):
        return key
    raise SetupError(
        f"The master key does not open this registry, which needs the key with the id {id}."
        f" Put that key in {home.master_key_file() or 'NULLGUARD_MASTER_KEY'}."
    )


def wrap(secret: bytes, purpose: str, key_id: str | None = None) -> bytes:
    """The database names the key to use, so a process never wraps with one that is on its way out.

    Call it in the transaction that stores the result: a rotation then cannot miss it.
    """
    key_id = key_id or Site.objects.values_list("master_keys", flat=True).get()[0]
    return bytes.fromhex(key_id) + seal(master_key(key_id), secret, purpose)


def wrapped_by(wrapped: bytes | memoryview) -> str:
    return wrapped[: home.KEY_ID_BYTES].hex()


def unwrap(wrapped: bytes | memoryview, purpose: str) -> bytes:
    with suppress(InvalidTag):
        return unseal(master_key(wrapped_by(wrapped)), wrapped[home.KEY_ID_BYTES :], purpose)
    raise SetupError(
        f"The master key does not open the {purpose}: its record was altered, or belongs to"
        " another. Restore it from a backup."
    )


def new_token(prefix: str) -> str:
    return prefix + secrets.token_urlsafe(32)


def digest(token: str) -> str:
    """A token has 256 random bits, so a fast hash protects it as well as a slow one."""
    return hashlib.sha256(token.encode()).hexdigest()
