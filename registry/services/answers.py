"""A lookup's finding, cut down to what one viewer may see.

It is worked out at each reading, so it follows later changes to roles, listings and keys. What
the viewer may not see must leave no trace in it: not in the verdict, a count or a warning.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from django.db.models import Count, Max, Min

from registry.credentials.manifests import Credentials, disagreement
from registry.models import Asset, AuditEvent, Copy, Job
from registry.services import wording
from registry.services.answer_shapes import (
    Answer,
    Caution,
    Download,
    Match,
    Parent,
    PublicMatch,
    Sighting,
    Verdict,
)
from registry.services.audit import Action
from registry.services.errors import Conflict
from registry.services.visibility import Sight, Viewer, sight

Found = Mapping[str, Any]


def answer(viewer: Viewer, job: Job) -> Answer:
    if job.kind != Job.Kind.LOOKUP or job.status != Job.Status.SUCCEEDED:
        raise Conflict("no_answer", "Only a lookup that has succeeded has an answer.")
    found = {match["copy"]: match for match in job.finding["matches"]}
    copies = _oldest_first(id__in=found)
    known = [copy for copy in copies if sight(viewer, copy.asset) >= Sight.FULL]
    public = [copy for copy in copies if sight(viewer, copy.asset) == Sight.PUBLIC]
    matches = [_match(viewer, copy, found[str(copy.id)]) for copy in known]
    public_matches = [_public_match(copy, found[str(copy.id)]["sighting"]) for copy in public]
    recognised = _recognised(viewer, job.finding["recognised"])

    verdict: Verdict
    if summaries := [m["summary"] for m in matches] + [m["summary"] for m in public_matches]:
        verdict, summary = "attributed", wording.several(summaries)
    elif recognised:
        verdict, summary = "recognised", recognised[0]["summary"]
    else:
        verdict, summary = "no_match", wording.NO_MATCH

    credentials = Credentials(**job.finding["credentials"])
    named = _named_copy(viewer, credentials)
    at_odds = disagreement(credentials, [copy.binding for copy in known + public])
    return {
        "verdict": verdict,
        "summary": summary,
        "matches": matches,
        "public_matches": public_matches,
        "recognised": recognised,
        "warnings": list(_cautions(viewer, job.finding, matches, named, at_odds)),
        "credentials": {
            "state": credentials.state,
            "reasons": list(credentials.reasons),
            "manifest": credentials.summary,
            "disagreement": at_odds,
        },
    }


def downloads_of(copy: Copy) -> list[Download]:
    events = AuditEvent.objects.filter(target=str(copy.id), action=Action.COPY_DOWNLOADED)
    by_user = events.values_list("actor", "actor__username").annotate(
        times=Count("id"), first_at=Min("created_at"), last_at=Max("created_at")
    )
    return [
        {"user": user, "username": name, "times": times, "first_at": first, "last_at": last}
        for user, name, times, first, last in by_user.order_by("first_at")
    ]


def parents_of(viewer: Viewer, asset: Asset) -> list[Parent]:
    """A re-marker is not told whose copy they marked."""
    return [
        {
            "copy": copy.id,
            "asset": copy.asset_id,
            "user": copy.asset.owner_id,
            "username": copy.asset.owner.username,
            "registered_at": copy.asset.created_at,
            "deleted_at": copy.asset.deleted_at,
        }
        for copy in _oldest_first(children=asset)
        if sight(viewer, copy.asset) >= Sight.FULL
    ]


def _oldest_first(**filters: Any) -> list[Copy]:
    copies = Copy.objects.filter(**filters)
    # There are mostly none, and the joins take longer to compile than this takes to run.
    if not copies.exists():
        return []
    joined = copies.select_related("asset__owner", "key", "requested_by")
    return list(joined.order_by("asset__created_at", "created_at"))


def _named_copy(viewer: Viewer, credentials: Credentials) -> Copy | None:
    named = _oldest_first(binding=credentials.binding) if credentials.signed_here else []
    return next((copy for copy in named if sight(viewer, copy.asset) >= Sight.FULL), None)


def _sighting(viewer: Viewer, asset: Asset, found: Found, summary: str) -> Sighting:
    return {
        "summary": summary,
        "asset": asset.id,
        "name": asset.name,
        "user": asset.owner_id,
        "username": asset.owner.username,
        "registered_at": asset.created_at,
        "deleted_at": asset.deleted_at,
        "has_reference": asset.keep_reference and asset.deleted_at is None,
        "relation": found["relation"],
        "outline": found["outline"],
        "coverage": found["coverage"],
        "agreement": found["agreement"],
        "changed": found["changed"],
        "parents": parents_of(viewer, asset),
    }


def _match(viewer: Viewer, copy: Copy, found: Found) -> Match:
    return {
        **_sighting(viewer, copy.asset, found["sighting"], wording.match(copy, found["sighting"])),
        "copy": copy.id,
        "key": copy.key_id,
        "key_status": copy.key.status,
        "key_revoked_at": copy.key.revoked_at,
        "recipient": copy.recipient or None,
        "marked_at": copy.created_at,
        "requested_by": copy.requested_by_id,
        "requested_by_username": copy.requested_by.username,
        "downloads": downloads_of(copy),
        "preset": copy.preset,
        "profile": copy.profile,
        "z": found["z"],
        "log10_false_match": found["log10_false_match"],
        "manifest": copy.manifest_summary or None,
    }


def _public_match(copy: Copy, found: Found) -> PublicMatch:
    return {
        "summary": wording.public_match(found),
        "relation": found["relation"],
        "manifest": copy.manifest_summary,
    }


def _recognised(viewer: Viewer, sightings: list[Found]) -> list[Sighting]:
    found = {sighting["asset"]: sighting for sighting in sightings}
    assets = Asset.objects.filter(id__in=found).select_related("owner").order_by("created_at")
    return [
        _sighting(viewer, asset, seen, wording.recognised(asset, seen))
        for asset in assets
        if sight(viewer, asset) >= Sight.FULL and (seen := found[str(asset.id)])
    ]


def _cautions(
    viewer: Viewer, finding: Found, matches: list[Match], named: Copy | None, at_odds: str | None
) -> Iterator[Caution]:
    for match in matches:
        if revoked_at := match["key_revoked_at"]:
            detail = (
                f"{match['username']}’s key was revoked on {wording.day(revoked_at)}."
                " Someone else may have been able to use it."
            )
            yield {"code": "revoked_key", "detail": detail, "copy": match["copy"]}
        for parent in match["parents"]:
            deleted = ", and has since deleted" if parent["deleted_at"] else ""
            detail = (
                f"{match['username']} marked a copy of a picture that {parent['username']} had"
                f" registered on {wording.day(parent['registered_at'])}{deleted}."
            )
            yield {"code": "remarked", "detail": detail, "copy": parent["copy"]}
    for copy in _oldest_first(id__in=finding["moved_marks"]):
        if sight(viewer, copy.asset) >= Sight.FULL:
            detail = (
                f"The mark of {wording.copy_phrase(copy)} is here, but on a different picture."
                " Someone may have moved it. This is not an attribution."
            )
            yield {"code": "moved_mark", "detail": detail, "copy": copy.id}
    for asset in Asset.objects.filter(id__in=finding["unchecked"]).select_related("owner"):
        if sight(viewer, asset) >= Sight.FULL:
            detail = (
                f"Asset {asset.id} of {asset.owner.username} could not be checked, because a"
                " stored file of it is missing or damaged. An admin must restore it."
            )
            yield {"code": "unchecked_asset", "detail": detail, "copy": None}
    if named and named.asset.deleted_at:
        detail = (
            f"The file’s credentials name {wording.copy_phrase(named)}."
            f" Its asset was deleted on {wording.day(named.asset.deleted_at)}."
        )
        yield {"code": "deleted_asset", "detail": detail, "copy": named.id}
    if at_odds:
        yield {"code": "disagreement", "detail": at_odds, "copy": named.id if named else None}
