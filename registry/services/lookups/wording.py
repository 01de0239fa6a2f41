"""A lookup's findings in plain words. Each sentence is true whatever its reader may not see."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.utils import dateformat, timezone

from registry.models import Asset, Copy, Parent
from registry.services.lookups.answer_shapes import Sighting
from registry.services.lookups.disclosure import Identified, Seen
from watermark_engine.evidence import FINEST_CHANGE, WHOLE, Difference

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
DIFFERENCES: dict[Difference, str] = {
    "mirrored": "mirrored",
    "rotated": "rotated",
    "warped": "warped",
    "negative": "made negative",
    "recoloured": "recoloured",
}
AMONG = "among other things"


@dataclass(frozen=True)
class Statement:
    claim: str
    # What the comparison behind the claim could not have seen.
    limit: str = ""

    def __str__(self) -> str:
        return f"{self.claim} {self.limit}".rstrip()


def day(moment: datetime) -> str:
    return dateformat.format(timezone.localtime(moment), "j F Y")


def copy_phrase(copy: Copy) -> str:
    recipient = f" for {copy.recipient}" if copy.recipient else ""
    owner = copy.asset.owner.username
    return f"the copy made{recipient} on {day(copy.created_at)} with {owner}’s key"


def share(fraction: float) -> str:
    """Never rounded to all or to nothing."""
    if 0.99 < fraction < 1:
        return "Over 99%"
    return "Under 1%" if 0 < fraction < 0.01 else f"{fraction:.0%}"


def match(found: Identified, public: bool, alone: bool) -> Statement:
    """A suspect is said to be a copy only if that one `alone` accounts for the marks in it."""
    subject = "a copy issued by this registry" if public else copy_phrase(found.copy)
    if found.exact_file:
        return Statement(f"This is {subject}. The file is exactly as it was issued.")
    claim = _relate(subject, found.seen, "is" if alone else "derives from", "carries the mark of")
    if found.seen["relation"] == "unchecked":
        return Statement(claim, "Alteration was not checked, because no reference was kept.")
    return Statement(claim, _coarseness(found.copy.asset, found.seen))


def recognised(asset: Asset, seen: Seen) -> Statement:
    # Of this upload alone: the suspect may well carry the mark of another upload's copy.
    unproven = "No copy made from that upload was identified in it."
    claim = _relate(_picture_phrase(asset), seen, "is", "looks like")
    return Statement(f"{claim} {unproven}", _coarseness(asset, seen))


def headline(statements: Sequence[Statement]) -> str:
    """The first two matches in full, and how many more there are."""
    first, *others = statements
    sentences = [str(first)]
    for second in others[:1]:
        limit = "" if second.limit == first.limit else second.limit
        # After a limit, "it" would be read as the change or the reference.
        claim = second.claim if first.limit else second.claim.replace("This", "It", 1)
        sentences.append(str(Statement(claim, limit)))
    if more := len(others[1:]):
        marks = "mark of one more copy" if more == 1 else f"marks of {more:,} more copies"
        sentences.append(f"It also carries the {marks}.")
    return " ".join(sentences)


def comparison(seen: Sighting) -> Iterator[tuple[str, str]]:
    """How the suspect compares with the registered picture, as rows of a table."""
    yield "Share shown", f"{share(seen['coverage'])} of the registered picture"
    if seen["agreement"] is None:
        yield "Alteration", "Not checked"
    else:
        yield "Agreement", f"{share(seen['agreement'])} of the suspect agrees with it"
    if seen["differences"]:
        yield "Done to all of it", _differences(seen["differences"]).capitalize()
    elif seen["differences"] is None or seen["agreement"] is None:
        yield "Done to all of it", "Warping and recolouring were not checked"
    else:
        yield "Done to all of it", "No mirroring, rotation, warping or recolouring was found"
    if side := seen["finest_change"]:
        yield (
            "Could be missed",
            f"A faint change, or one under {side:,} pixels wide on the registered picture",
        )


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


def _relate(subject: str, seen: Seen, if_whole: str, if_unchecked: str) -> str:
    """One sentence, so that it cannot be quoted without what was done to the picture."""
    relation, among = seen["relation"], seen["among_other_things"]
    # The other way round, "among other things" would be read as further edits.
    how = [AMONG] if among else []
    how += [_differences(seen["differences"])] if seen["differences"] else []
    if relation in ("altered", "unchecked"):
        verb = "is altered from" if relation == "altered" else if_unchecked
        return f"This {verb} {subject}" + (f", and shows it {', '.join(how)}." if how else ".")
    if among and seen["coverage"] >= WHOLE:
        verb = "contains"
    else:
        verb = if_whole if relation == "whole" else "contains part of"
    return ", ".join([f"This {verb} {subject}", *how]) + "."


def _differences(found: Sequence[Difference]) -> str:
    words = [DIFFERENCES[difference] for difference in found]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _coarseness(asset: Asset, seen: Seen) -> str:
    """Said where the pictures were compared at less than the registered one's own size."""
    if (seen["finest_change"] or 0) <= FINEST_CHANGE:
        return ""
    # As a share, since the public is not told the picture's size. It is rounded up.
    tenths = math.ceil(1000 * seen["finest_change"] / asset.width)
    percent = min(100, math.ceil(tenths / 10)) if tenths >= 20 else tenths / 10
    return f"A change under {percent:g}% of the registered picture’s width could have been missed."
