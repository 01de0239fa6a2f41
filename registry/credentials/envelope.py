"""Signed JSON that can be checked with no registry at hand."""

import base64
import json
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder

from registry.credentials.certificates import Identity, sign_detached, verify_detached
from registry.errors import CredentialsError

FORMAT = "nullguard-signed-1"
FIELDS = {"format", "report", "certificate_chain", "signature"}


class InvalidEnvelope(Exception):
    """The file is not a signed report, or is not as it was signed."""


def seal(report: dict[str, Any], identity: Identity) -> bytes:
    plain = json.loads(json.dumps(report, cls=DjangoJSONEncoder))
    envelope = {
        "format": FORMAT,
        "report": plain,
        "certificate_chain": identity.chain,
        "signature": base64.b64encode(sign_detached(identity, _canonical(plain))).decode(),
    }
    return json.dumps(envelope, indent=2, ensure_ascii=False).encode()


def verify(data: bytes) -> tuple[dict[str, Any], str]:
    """The report, and the chain whose key signed it. Whose chain that is, the caller must check."""
    try:
        envelope = json.loads(data, object_pairs_hook=_without_repeats)
        if envelope.keys() != FIELDS or envelope["format"] != FORMAT:
            raise ValueError
        report, chain = envelope["report"], envelope["certificate_chain"]
        signature = base64.b64decode(envelope["signature"], validate=True)
        intact = verify_detached(chain, _canonical(report), signature)
    except (ValueError, TypeError, AttributeError, RecursionError, CredentialsError):
        raise InvalidEnvelope("This is not a signed NullGuard report in JSON.") from None
    if not intact:
        raise InvalidEnvelope("The signature does not match: the report has been changed.")
    return report, chain


def _canonical(report: Any) -> bytes:
    """Re-indenting a file does not change these bytes."""
    return f"{FORMAT}\n{json.dumps(report, sort_keys=True, separators=(',', ':'))}".encode()


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """With a repeated name, a person could read one value while the signature covers another."""
    if len(fields := dict(pairs)) != len(pairs):
        raise InvalidEnvelope("A field appears twice: the report has been changed.")
    return fields
