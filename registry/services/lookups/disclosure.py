"""The part of a lookup's finding that one viewer may see.

It is worked out at each reading, so it follows later changes to roles and listings. What the viewer
may not see must leave no trace in it: not in a verdict, a count, a figure or a warning.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from registry.models import Action, Asset, AuditEvent, Copy, Job, User
from registry.services.audit import audit
from registry.services.lookups.outlines import CORNERS
from registry.services.visibility import Sight, Viewer, sight
from watermark_engine import bound

# One of the engine's `Sighting`s, as a job stores it.
Seen = Mapping[str, Any]
# More tests than a lookup has time for. A bound worked out for these tells nothing of their number.
AMPLE_TESTS = 10**9
# What equal bytes show, which no comparison of pixels can overrule.
DELIVERED_FILE = {
    "relation": "whole",
    "corners": list(map(list, CORNERS)),
    "outline": list(map(list, CORNERS)),
    "coverage": 1.0,
    "agreement": 1.0,
    "changed": [],
    "differences": [],
    "among_other_things": False,
    "finest_change": None,
}


@dataclass(frozen=True)
class Identified:
    """A copy whose proof passed."""

    copy: Copy
    seen: Seen
    z: float
    log10_false_match: float
    # The suspect is the copy's own file, byte for byte.
    exact_file: bool


@dataclass(frozen=True)
class Disclosure:
    known: list[Identified]
    # Those for which the viewer gets only the public answer.
    public: list[Identified]
    recognised: list[tuple[Asset, Seen]]
    moved_marks: list[Copy]

    @property
    def identified(self) -> list[Identified]:
        return self.known + self.public

    @property
    def subjects(self) -> list[Asset]:
        """The assets that the verdict rests on, of those that the viewer may know."""
        matched = dict.fromkeys(match.copy.asset for match in self.known)
        return list(matched) or [asset for asset, _ in self.recognised]


def disclose(viewer: Viewer, job: Job) -> Disclosure:
    """Each list is oldest first."""
    finding = job.finding
    identified = _identified(viewer, job)
    sightings = [match["sighting"] for match in finding["matches"]] + finding["recognised"]
    seen = {sighting["asset"]: sighting for sighting in sightings}
    unproven = seen.keys() - {str(match.copy.asset_id) for match in identified}
    assets = Asset.objects.filter(id__in=unproven).select_related("owner").order_by("created_at")
    return Disclosure(
        [match for match in identified if sight(viewer, match.copy.asset) >= Sight.FULL],
        [match for match in identified if sight(viewer, match.copy.asset) == Sight.PUBLIC],
        [(asset, seen[str(asset.id)]) for asset in assets if sight(viewer, asset) >= Sight.FULL],
        visible_copies(viewer, Sight.FULL, id__in=finding["moved_marks"]),
    )


def visible_copies(viewer: Viewer, needed: Sight, **filters: Any) -> list[Copy]:
    copies = Copy.objects.filter(**filters)
    # There are mostly none, and the joins take longer to compile than this takes to run.
    if not copies.exists():
        return []
    joined = copies.select_related("asset__owner", "key", "requested_by")
    oldest_first = joined.order_by("asset__created_at", "created_at")
    return [copy for copy in oldest_first if sight(viewer, copy.asset) >= needed]


def record(viewer: User, job: Job, shown: Disclosure) -> None:
    """Audit whose identities this viewer learns from this lookup, once however often it is read."""
    copies = [match.copy for match in shown.known] + shown.moved_marks
    of_others = [asset for asset, _ in shown.recognised if asset.owner_id != viewer.id]
    for action, rows in ((Action.COPY_IDENTIFIED, copies), (Action.ASSET_RECOGNISED, of_others)):
        targets = [str(row.id) for row in rows]
        earlier = AuditEvent.objects.filter(
            actor=viewer,
            action=action,
            created_at__gte=job.created_at,
            target__in=targets,
            details__lookup=str(job.id),
        )
        recorded = set(earlier.values_list("target", flat=True))
        if new := [(target, {"lookup": job.id}) for target in targets if target not in recorded]:
            audit.record_all(viewer, action, new)


def _identified(viewer: Viewer, job: Job) -> list[Identified]:
    finding = job.finding
    sees_all = viewer is not None and viewer.investigates
    scored = finding["matches"] + ([] if sees_all else finding["near_misses"])
    scores = {score["copy"]: score for score in scored}
    copies = visible_copies(viewer, Sight.PUBLIC, id__in=scores)
    tests = _tests_by_sight(viewer, finding) if copies and not sees_all else None
    identified = []
    for copy in copies:
        score = scores[str(copy.id)]
        z, false_match = score["z"], score["log10_false_match"]
        if tests is not None:
            # The threshold and the bound both follow the number of tests, and so would give away
            # how many copies others have made. This viewer's own assets and the listed ones are
            # judged apart, each within half of the bound.
            if not bound.passes(z, max(1, 2 * tests[sight(viewer, copy.asset)])):
                continue
            ample = bound.log10_false_match(z, max(AMPLE_TESTS, finding["tests"]))
            false_match = min(bound.LOG10_FALSE_MATCH, ample)
        exact_file = str(copy.id) == finding["exact_copy"]
        seen = score["sighting"] | (DELIVERED_FILE if exact_file else {})
        identified.append(Identified(copy, seen, z, false_match, exact_file))
    return identified


def _tests_by_sight(viewer: Viewer, finding: Mapping[str, Any]) -> Counter[Sight]:
    tests: Counter[Sight] = Counter()
    for asset in Asset.objects.filter(id__in=finding["tests_by_asset"]).select_related("owner"):
        tests[sight(viewer, asset)] += finding["tests_by_asset"][str(asset.id)]
    return tests
