"""A lookup's findings in plain words."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django.utils import dateformat, timezone

from registry.models import Asset, Copy

NO_MATCH = (
    "No copy that you may see was found in this picture."
    " That does not mean that the picture is authentic."
)
# A picture that shows less of the registered one than this "contains part of" it.
WHOLE_COVERAGE = 0.95


def day(moment: datetime) -> str:
    return dateformat.format(timezone.localtime(moment), "j F Y")


def copy_phrase(copy: Copy) -> str:
    recipient = f" for {copy.recipient}" if copy.recipient else ""
    owner = copy.asset.owner.username
    return f"the copy made{recipient} on {day(copy.created_at)} with {owner}’s key"


def match(copy: Copy, sighting: Mapping[str, Any]) -> str:
    return _relate(copy_phrase(copy), sighting)


def public_match(sighting: Mapping[str, Any]) -> str:
    return _relate("a copy issued by this registry", {**sighting, "coverage": 0})


def recognised(asset: Asset, sighting: Mapping[str, Any]) -> str:
    picture = f"a picture that {asset.owner.username} registered on {day(asset.created_at)}"
    if sighting["relation"] == "unchecked":
        return f"This looks like {picture}, but no copy’s mark was found in it."
    return f"{_relate(picture, sighting)} No copy’s mark was found in it."


def several(summaries: list[str]) -> str:
    if len(summaries) == 1:
        return summaries[0]
    return f"{summaries[0]} It carries the marks of {len(summaries)} copies in all."


def _relate(subject: str, sighting: Mapping[str, Any]) -> str:
    match sighting["relation"]:
        case "whole":
            return f"This is {subject}."
        case "part" if sighting["coverage"] >= WHOLE_COVERAGE:
            return f"This contains {subject}, among other things."
        case "part":
            return f"This contains part of {subject}."
        case "altered":
            return f"This is altered from {subject}."
    return (
        f"This carries the mark of {subject}."
        " Alteration was not checked, because no reference was kept."
    )
