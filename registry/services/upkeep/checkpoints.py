"""Signed checkpoints of the audit log, and checking the log against them and against itself."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from django.utils import timezone

from registry.credentials import envelope
from registry.infra.database import by_id, snapshot
from registry.models import AuditEvent, Checkpoint, Site
from registry.services.audit import chain
from registry.services.site import site

INTERVAL = timedelta(minutes=10)


def sign() -> Checkpoint:
    """A checkpoint of the log as it stands."""
    last = AuditEvent.objects.latest("id")
    statement = {
        "audit_log_of": Site.objects.get().identity,
        "length": last.id,
        "digest": last.digest,
        "signed_at": timezone.now(),
    }
    signed = envelope.seal(statement, site.identity())
    return Checkpoint.objects.get_or_create(length=last.id, defaults={"signed": signed})[0]


def sign_if_due() -> None:
    latest = Checkpoint.objects.defer("signed").order_by("length").last()
    if latest is None or (
        timezone.now() - latest.created_at > INTERVAL
        and AuditEvent.objects.filter(id__gt=latest.length).exists()
    ):
        sign()


def verify(kept_elsewhere: Sequence[bytes] = ()) -> tuple[int, list[str]]:
    """How many events there are, and what is wrong with them."""
    with snapshot():
        stored = [bytes(signed) for signed in Checkpoint.objects.values_list("signed", flat=True)]
        faults = [*_breaks(), *_contradictions([*stored, *kept_elsewhere])]
        return AuditEvent.objects.count(), faults


def _breaks() -> Iterator[str]:
    head = Site.objects.get()
    secret, link, length = chain.secret_of(head), "", 0
    for event in by_id(AuditEvent.objects.all()):
        if event.id > length + 1:
            yield _missing(length + 1, event.id - 1)
        elif event.digest != chain.digest_of(secret, link, event):
            yield f"Event {event.id} was changed or moved, or events just before it were removed."
        link, length = chain.link_after(secret, event.digest), event.id
    if length < head.audit_length:
        yield _missing(length + 1, head.audit_length)
    elif (length, link) != (head.audit_length, head.audit_link) or not length:
        yield f"The log does not end at event {length}: later ones were removed, or it was added."


def _missing(first: int, last: int) -> str:
    return f"Event {first} is missing." if first == last else f"Events {first}–{last} are missing."


def _contradictions(checkpoints: Sequence[bytes]) -> Iterator[str]:
    ours = site.chains()
    for signed in checkpoints:
        try:
            statement, signer = envelope.verify(signed)
        except envelope.InvalidEnvelope:
            yield "A checkpoint is not as it was signed."
            continue
        if signer not in ours or "audit_log_of" not in statement:
            yield "A file is not a checkpoint that this registry signed."
        elif not AuditEvent.objects.filter(id=statement["length"], digest=statement["digest"]):
            yield (
                f"Event {statement['length']} is not the one that the checkpoint of"
                f" {statement['signed_at']} vouches for: the log was changed or rolled back."
            )
