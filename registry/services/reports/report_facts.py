"""The rows of an evidence report's tables. A figure is never rounded to a stronger claim."""

import math
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from django.utils import dateformat, timezone

from registry.credentials.ai_use import COMPOSITE
from registry.services.lookups import wording
from registry.services.lookups.answer_shapes import Manifest, Match, Sighting
from registry.services.reports.report_figures import in_words

# A label, a value, and a note below the value. A row with no value is left out.
Fact = tuple[str, object, str]
MOST_AREAS = 6
SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def of_lookup(report: Mapping[str, Any]) -> Iterator[Fact]:
    term = "This report calls it the suspect."
    yield "File looked up", report["suspect"]["name"] or "Its name is not recorded", term
    yield "Its SHA-256", report["suspect"]["sha256"] or "Not recorded", ""
    zone = f"All dates and times are in the registry’s time zone, {report['time_zone']}."
    yield "Looked up", moment(report["looked_up_at"]), zone
    named = "The asset that the asker chose to search closely. Choosing it proves nothing."
    yield "Compared with", report.get("named_asset"), named
    yield "Report issued", f"{moment(report['issued_at'])}, to {report['issued_to']}", ""
    yield "Registry", report["registry"], ""


def of_copy(match: Match) -> Iterator[Fact]:
    if match["recipient"]:
        yield "Recipient", match["recipient"], "As typed when the copy was requested."
    else:
        yield "Recipient", "Not on record" if match["deleted_at"] else "None named", ""
    yield "Requested by", match["requested_by_username"], moment(match["marked_at"])
    for one in match["downloads"]:
        times = f"{one['times']:,} times, first on " if one["times"] > 1 else "Once, on "
        yield "Downloaded by", one["username"], times + moment(one["first_at"])
    if not match["downloads"]:
        yield "Downloads", "None is recorded", ""
    yield "Score", f"z = {math.floor(10 * match['z']) / 10:.1f}", "By chance alone it is near 0."
    chance = "The chance of so high a score, if the suspect did not derive from this copy."
    yield "False-match bound", f"At most {one_in(match['log10_false_match'])}", chance


def of_sighting(seen: Sighting) -> Iterator[Fact]:
    yield "Owner", seen["username"], f"Registered {moment(seen['registered_at'])}"
    deleted = f"Deleted {moment(seen['deleted_at'])}" if seen["deleted_at"] else ""
    yield "Registered picture", seen["name"] or "Its name is not recorded", deleted
    for label, value in wording.comparison(seen):
        yield label, value, ""
    for area in seen["changed"][:MOST_AREAS]:
        yield "Changed area", in_words(area), ""
    if more := len(seen["changed"][MOST_AREAS:]):
        yield "Changed areas", f"{more} more, which the signed report lists", ""


def identifiers(seen: Mapping[str, Any]) -> Iterator[Fact]:
    if "copy" in seen:
        yield "Copy id", seen["copy"], f"Mark: {seen['preset']}, profile {seen['profile']}"
        yield "Key id", f"{seen['key']} ({seen['key_status']})", ""
    yield "Asset id", seen["asset"], ""
    yield "Owner id", seen["user"], ""


def of_manifest(manifest: Manifest) -> Iterator[Fact]:
    yield "Manifest id", manifest.get("id"), ""
    yield "Signer’s name", manifest.get("signer"), ""
    yield "Stated credit", manifest.get("credit"), ""
    in_history = [earlier for earlier in manifest.get("history", ()) if earlier["ai"]]
    if manifest.get("ai"):
        yield _ai_use(manifest, manifest.get("ai_inherited", False))
    elif in_history:
        yield _ai_use(in_history[0], is_earlier=True)
    yield "Its source", " ".join(manifest.get("parent_problems", ())), ""


def _ai_use(manifest: Manifest, is_earlier: bool) -> Fact:
    use = "partly generated" if manifest.get("ai_source_type") == COMPOSITE else manifest["ai"]
    where = " in an earlier manifest" if is_earlier else ""
    declared = f"Declared{where} as {use} by {manifest['ai_system'] or 'AI'}"
    return "Use of AI", declared, " ".join(manifest.get("problems", ()))


def moment(when: datetime) -> str:
    """The zone's short name tells apart the two hours that share a number each autumn."""
    return dateformat.format(timezone.localtime(when), "j F Y, H:i:s T")


def one_in(log10_chance: float) -> str:
    power = math.floor(-log10_chance)
    if power <= 9:
        return f"1 in {10**power:,}"
    return f"1 in 10{str(power).translate(SUPERSCRIPTS)} (a 1 followed by {power:,} zeros)"
