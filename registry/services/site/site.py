"""The registry's own secrets, certificates and switches."""

import os
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import connection
from django.db.models import F

from registry.credentials.certificates import Identity, create_identity, read_anchors
from registry.credentials.manifests import Trust
from registry.errors import SetupError
from registry.infra import home
from registry.infra.database import writing
from registry.infra.storage import files
from registry.models import Action, Certificate, Site, User
from registry.services.audit import audit
from registry.services.custody import vault
from registry.services.visibility import require_admin

IDENTITY_FILE = "registry.txt"
# 0.1.0 would run on tables that it does not know, but it refuses a storage with this second line.
NOT_FOR_FIRST_RELEASE = "A later release has used this registry, so NullGuard 0.1.0 must not."


def exists() -> bool:
    return Site._meta.db_table in connection.introspection.table_names() and Site.objects.exists()


def setting(name: str) -> Any:
    """It reads one column, so it also works on a registry that is not upgraded yet."""
    return Site.objects.values_list(name, flat=True).get()


def registry_id() -> str:
    return str(setting("identity"))


def require_no_files() -> None:
    if any(files().sizes()):
        raise SetupError(
            f"{files()} holds a registry's files, but the database is empty. Point"
            " NULLGUARD_DATABASE_URL at the right one, or use `nullguard restore`."
        )


@writing()
def create() -> None:
    key_id = next(iter(home.master_keys()))
    site = Site.objects.create(
        id=1,
        master_keys=[key_id],
        wrapped_serial_secret=vault.wrap(os.urandom(32), vault.SERIAL_SECRET, key_id),
        wrapped_audit_secret=vault.wrap(os.urandom(32), vault.AUDIT_SECRET, key_id),
    )
    roll_certificate()
    claim_storage(str(site.identity))


def check_secrets() -> None:
    for key_id in setting("master_keys"):
        vault.master_key(key_id)
    serial_secret()
    trust()


def check_storage() -> None:
    """With another registry's storage, or an unmounted disk, lookups would find nothing."""
    if storage_owner() != registry_id():
        raise SetupError(
            f"{files()} is not this registry's storage: its {IDENTITY_FILE} is missing or names"
            " another. Every machine needs the same NULLGUARD_S3_BUCKET, or the same data folder."
        )


def claim_storage(registry: str) -> None:
    files().write(IDENTITY_FILE, f"{registry}\n{NOT_FOR_FIRST_RELEASE}\n".encode())


def storage_owner() -> str | None:
    try:
        return files().read(IDENTITY_FILE).decode(errors="replace").partition("\n")[0]
    except FileNotFoundError:
        return None


def serial_secret() -> bytes:
    return vault.unwrap(setting("wrapped_serial_secret"), vault.SERIAL_SECRET)


def next_revision() -> int:
    """Call it while `writing`, which makes revisions commit in order."""
    Site.objects.update(revision=F("revision") + 1)
    return Site.objects.get().revision


def public_lookups() -> bool:
    return Site.objects.get().public_lookups


@writing()
def set_public_lookups(admin: User, enabled: bool) -> None:
    require_admin(admin)
    Site.objects.update(public_lookups=enabled)
    audit.record(admin, Action.SITE_CHANGED, public_lookups=enabled)


def roll_certificate() -> Certificate:
    return add_certificate(create_identity(settings.ORGANISATION))


@writing()
def add_certificate(identity: Identity) -> Certificate:
    """Sign with this identity from now on."""
    certificate = Certificate(chain=identity.chain)
    certificate.wrapped_key = vault.wrap(identity.private_key, certificate.purpose)
    certificate.save(force_insert=True)
    audit.record(None, Action.CERTIFICATE_ADDED, certificate.id)
    return certificate


def identity() -> Identity:
    newest = Certificate.objects.latest("created_at")
    return Identity(newest.chain, vault.unwrap(newest.wrapped_key, newest.purpose))


def chains() -> tuple[str, ...]:
    """Every certificate chain that this registry has signed with, newest first."""
    return tuple(Certificate.objects.order_by("-created_at").values_list("chain", flat=True))


def trust() -> Trust:
    if not settings.TRUST_ANCHORS:
        return Trust(chains())
    try:
        return Trust(chains(), read_anchors(Path(settings.TRUST_ANCHORS).read_bytes()))
    except OSError as error:
        raise SetupError(f"NULLGUARD_TRUST_ANCHORS cannot be read: {error}") from None
