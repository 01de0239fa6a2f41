"""A lookup's findings in plain words. Each sentence is true whatever its reader may not see."""

from collections.abc import Sequence
from datetime import datetime

from django.utils import dateformat, timezone

from registry.models import Asset, Copy, Parent
from registry.services.lookups.disclosure import Identified, Seen
from watermark_engine.evidence import WHOLE

NO_MATCH = (
    "No copy that you may see was found in this picture."
    " That does not mean that the picture is authentic."
)
# What an upload bore, where that does not show it to be the copy.
UNPROVEN_EVIDENCE = {
    Parent.Evidence.SERIAL: "the serial",
    Parent.Evidence.MANIFEST: "the credentials",
    Parent.Evidence.UNRECORDED: "the mark, the serial or the credentials",
}


def day(moment: datetime) -> str:
    return dateformat.format(timezone.localtime(moment), "j F Y")


def copy_phrase(copy: Copy) -> str:
    recipient = f" for {copy.recipient}" if copy.recipient else ""
    owner = copy.asset.owner.username
    return f"the copy made{recipient} on {day(copy.created_at)} with {owner}’s key"


def match(found: Identified, public: bool, alone: bool) -> str:
    """A suspect is said to be a copy only if that one `alone` accounts for the marks in it."""
    if public:
        subject, seen = "a copy issued by this registry", {**found.seen, "coverage": 0}
    else:
        subject, seen = copy_phrase(found.copy), dict(found.seen)
    if found.exact_file:
        return f"This is {subject}. The file is exactly as it was issued."
    if seen["relation"] == "whole" and not alone:
        return f"This derives from {subject}."
    return _relate(subject, seen)


def recognised(asset: Asset, seen: Seen) -> str:
    # Of this upload alone: the suspect may well carry the mark of another upload's copy.
    unproven = "No copy made from that upload was identified in it."
    if seen["relation"] == "unchecked":
        return f"This looks like {_picture_phrase(asset)}. {unproven}"
    return f"{_relate(_picture_phrase(asset), seen)} {unproven}"


def headline(summaries: Sequence[str]) -> str:
    """The first two matches in full, and how many more there are."""
    first, *others = summaries
    sentences = [first, *(other.replace("This", "It", 1) for other in others[:1])]
    if more := len(others[1:]):
        marks = "mark of one more copy" if more == 1 else f"marks of {more:,} more copies"
        sentences.append(f"It also carries the {marks}.")
    return " ".join(sentences)


def parentage(parent: Parent) -> str:
    child, earlier = f"{parent.asset.owner.username}’s", parent.copy.asset
    copy = f"a copy of {_picture_phrase(earlier)}"
    if earlier.deleted_at:
        copy += ", which has since been deleted"
    if parent.proven:
        return f"{child} asset was made from {copy}."
    return (
        f"When it was uploaded, {child} picture bore"
        f" {UNPROVEN_EVIDENCE[Parent.Evidence(parent.evidence)]} of {copy}."
        " That can be moved from one picture to another, so it does not prove where this came from."
    )


def _picture_phrase(asset: Asset) -> str:
    # "To", since an admin may have marked it with the owner's key.
    return f"a picture registered to {asset.owner.username} on {day(asset.created_at)}"


def _relate(subject: str, seen: Seen) -> str:
    match seen["relation"]:
        case "whole":
            return f"This is {subject}."
        case "part" if seen["coverage"] >= WHOLE:
            return f"This contains {subject}, among other things."
        case "part":
            return f"This contains part of {subject}."
        case "altered":
            return f"This is altered from {subject}."
    return (
        f"This carries the mark of {subject}."
        " Alteration was not checked, because no reference was kept."
    )
