"""A lookup's answer, as pages, the API and reports all give it to one viewer."""

from django.db.models import Count, Max, Min

from registry.credentials.manifests import Credentials
from registry.errors import Conflict
from registry.models import Action, Asset, AuditEvent, Copy, Job
from registry.services.lookups import cautions, disclosure, wording
from registry.services.lookups.answer_shapes import (
    Answer,
    Download,
    Match,
    PublicMatch,
    Sighting,
    Verdict,
)
from registry.services.lookups.disclosure import Disclosure, Identified, Seen
from registry.services.lookups.lineage import Lineage
from registry.services.visibility import Sight, Viewer


def answer(viewer: Viewer, job: Job) -> Answer:
    if job.kind != Job.Kind.LOOKUP or job.status != Job.Status.SUCCEEDED:
        raise Conflict("no_answer", "Only a lookup that has succeeded has an answer.")
    shown = disclosure.disclose(viewer, job)
    if viewer:
        disclosure.record(viewer, job, shown)
    lineage = Lineage(viewer, shown.subjects + [asset for asset, _ in shown.recognised])
    credentials = Credentials(**job.finding["credentials"])
    summaries = _summaries(shown, lineage, credentials)
    recognised = [
        _sighting(asset, seen, str(wording.recognised(asset, seen)), lineage)
        for asset, seen in shown.recognised
    ]

    verdict: Verdict
    if summaries:
        verdict, summary = "attributed", wording.headline(list(summaries.values()))
    elif recognised:
        verdict, summary = "recognised", recognised[0]["summary"]
    else:
        verdict, summary = "no_match", wording.NO_MATCH

    named = _named_copy(viewer, credentials)
    at_odds = cautions.disagreement(credentials, shown, named)
    return {
        "verdict": verdict,
        "summary": summary,
        "matches": [_match(one, str(summaries[one.copy]), lineage) for one in shown.known],
        "public_matches": [_public_match(one, str(summaries[one.copy])) for one in shown.public],
        "recognised": recognised,
        "warnings": [
            *cautions.about_marks(viewer, job, shown, lineage),
            *cautions.about_credentials(viewer, named, at_odds),
        ],
        "credentials": {
            "state": credentials.state,
            "reasons": list(credentials.reasons),
            "manifest": credentials.summary,
            "disagreement": at_odds,
        },
    }


def shows_alteration(found: Answer) -> bool:
    """Whether the suspect is altered from any copy that it is attributed to."""
    matches = (*found["matches"], *found["public_matches"])
    return any(match["relation"] == "altered" for match in matches)


def downloads_of(copy: Copy) -> list[Download]:
    events = AuditEvent.objects.filter(target=str(copy.id), action=Action.COPY_DOWNLOADED)
    by_user = events.values_list("actor", "actor__username").annotate(
        times=Count("id"), first_at=Min("created_at"), last_at=Max("created_at")
    )
    return [
        {"user": user, "username": name, "times": times, "first_at": first, "last_at": last}
        for user, name, times, first, last in by_user.order_by("first_at")
    ]


def _summaries(
    shown: Disclosure, lineage: Lineage, credentials: Credentials
) -> dict[Copy, wording.Statement]:
    """Each match's sentence, in the order in which the headline takes them.

    It leads with the copy that the suspect is: the very file, or else the last of a chain of copies
    that were marked again. An altered one comes next, so that no alteration goes unsaid.
    """
    if not (found := shown.identified):
        return {}
    earlier = {link.copy for link in lineage.ancestry(one.copy.asset for one in shown.known)}
    latest = [one for one in found if one.exact_file] or [
        one for one in found if one.copy not in earlier
    ]
    others = sorted(
        (one for one in found if one is not latest[0]),
        key=lambda one: (one.seen["relation"] != "altered", not one.seen["differences"]),
    )
    public = {one.copy for one in shown.public}
    # An intact manifest of ours says which copy the file is, even one that the viewer may not see.
    is_another = credentials.state == "ours" and credentials.binding != latest[0].copy.binding
    sole = latest[0] if len(latest) == 1 and not is_another else None
    return {
        one.copy: wording.match(one, one.copy in public, alone=one is sole)
        for one in [latest[0], *others]
    }


def _named_copy(viewer: Viewer, credentials: Credentials) -> Copy | None:
    if not credentials.signed_here:
        return None
    named = disclosure.visible_copies(viewer, Sight.PUBLIC, binding=credentials.binding)
    return next(iter(named), None)


def _sighting(asset: Asset, seen: Seen, summary: str, lineage: Lineage) -> Sighting:
    return {
        "summary": summary,
        "asset": asset.id,
        "name": asset.name,
        "user": asset.owner_id,
        "username": asset.owner.username,
        "registered_at": asset.created_at,
        "deleted_at": asset.deleted_at,
        "has_reference": asset.keep_reference and asset.deleted_at is None,
        "relation": seen["relation"],
        "corners": seen["corners"],
        "outline": seen["outline"],
        "coverage": seen["coverage"],
        "agreement": seen["agreement"],
        "changed": seen["changed"],
        "differences": seen["differences"],
        "among_other_things": seen["among_other_things"],
        "finest_change": seen["finest_change"],
        "parents": lineage.described(asset),
    }


def _match(found: Identified, summary: str, lineage: Lineage) -> Match:
    copy = found.copy
    return {
        **_sighting(copy.asset, found.seen, summary, lineage),
        "exact_file": found.exact_file,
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
        "z": found.z,
        "log10_false_match": found.log10_false_match,
        "manifest": copy.manifest_summary or None,
    }


def _public_match(found: Identified, summary: str) -> PublicMatch:
    return {
        "summary": summary,
        "relation": found.seen["relation"],
        "differences": found.seen["differences"],
        "manifest": found.copy.manifest_summary,
    }
