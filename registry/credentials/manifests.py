"""What goes into a manifest and what comes out of one, in plain values."""

import base64
import secrets
from dataclasses import dataclass
from typing import Any, Literal

from watermark_engine.imaging.containers.boxes import bodies, box

Json = dict[str, Any]
State = Literal["none", "ours", "trusted", "untrusted", "invalid"]
BINDING_ALG = "org.nullguard.mark.1"
BINDING_BYTES = 16
# Where a parent's own manifests cannot be carried over, this assertion stands in for them.
PARENT_RECORD = "org.nullguard.parent"
SOURCE_TYPES = {
    "generated": "http://cv.iptc.org/newscodes/digitalsourcetype/trainedAlgorithmicMedia",
    "edited": "http://cv.iptc.org/newscodes/digitalsourcetype/compositeWithTrainedAlgorithmicMedia",
}


@dataclass(frozen=True)
class Declarations:
    """What the user states about a picture. The registry signs it, but does not check it."""

    ai: Literal["generated", "edited"] | None = None
    ai_system: str = ""
    credit: str = ""
    do_not_train: bool = False


@dataclass(frozen=True)
class Trust:
    # The chain of every certificate that this registry has signed with.
    ours: tuple[str, ...]
    # PEM certificates of the authorities whose signers the operator trusts.
    anchors: str = ""


@dataclass(frozen=True)
class Credentials:
    """The manifest inside a file."""

    state: State
    reasons: tuple[str, ...] = ()
    # The manifest itself is this registry's and untouched, whatever became of the pixels.
    signed_here: bool = False
    summary: Json | None = None

    @property
    def binding(self) -> str | None:
        """The copy that the manifest claims to describe. Anyone can write such a claim."""
        return self.summary["binding"] if self.summary else None


def new_binding() -> str:
    """A copy's public name. It is random, since a known serial would help to forge others."""
    return base64.b64encode(secrets.token_bytes(BINDING_BYTES)).decode()


def active_manifest(store: bytes) -> bytes:
    """One of our manifest stores, with only its newest manifest."""
    (inside,) = bodies(store, b"jumb")
    description, newest = bodies(inside, b"jumd")[0], bodies(inside, b"jumb")[-1]
    return box(b"jumb", box(b"jumd", description), box(b"jumb", newest))
