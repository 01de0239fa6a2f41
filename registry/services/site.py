"""The registry's own secrets, certificates and switches."""

import os
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.db.models import F

from registry.credentials.certificates import Identity, create_identity, read_anchors
from registry.credentials.manifests import Trust
from registry.models import Certificate, Site, User
from registry.services import audit, vault
from registry.services.audit import Action
from registry.services.errors import SetupError
from registry.services.visibility import require_admin

SERIAL_SECRET = "registry's serial secret"


@transaction.atomic
def prepare() -> None:
    """Create what a first run needs, and check that the configuration fits what exists."""
    if not Site.objects.exists():
        Site.objects.create(id=1, wrapped_serial_secret=vault.wrap(os.urandom(32), SERIAL_SECRET))
        roll_certificate()
    serial_secret()
    trust()


def serial_secret() -> bytes:
    return vault.unwrap(Site.objects.get().wrapped_serial_secret, SERIAL_SECRET)


def next_revision() -> int:
    """Call it in a transaction: the row's lock then makes revisions commit in order."""
    Site.objects.update(revision=F("revision") + 1)
    return Site.objects.get().revision


def public_lookups() -> bool:
    return Site.objects.get().public_lookups


@transaction.atomic
def set_public_lookups(admin: User, enabled: bool) -> None:
    require_admin(admin)
    Site.objects.update(public_lookups=enabled)
    audit.record(admin, Action.SITE_CHANGED, public_lookups=enabled)


def roll_certificate() -> Certificate:
    return add_certificate(create_identity(settings.ORGANISATION))


@transaction.atomic
def add_certificate(identity: Identity) -> Certificate:
    """Sign with this identity from now on."""
    certificate = Certificate(chain=identity.chain)
    certificate.wrapped_key = vault.wrap(identity.private_key, f"certificate {certificate.id}")
    certificate.save(force_insert=True)
    audit.record(None, Action.CERTIFICATE_ADDED, certificate.id)
    return certificate


def identity() -> Identity:
    newest = Certificate.objects.latest("created_at")
    return Identity(newest.chain, vault.unwrap(newest.wrapped_key, f"certificate {newest.id}"))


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
