"""The warnings in an answer: what its reader should know before acting on it."""

from collections.abc import Iterator

from registry.credentials.manifests import Credentials
from registry.models import Asset, Copy, Job
from registry.services.lookups import wording
from registry.services.lookups.answer_shapes import Caution
from registry.services.lookups.disclosure import Disclosure
from registry.services.lookups.lineage import Lineage
from registry.services.visibility import Sight, Viewer, sight


def about_marks(viewer: Viewer, job: Job, shown: Disclosure, lineage: Lineage) -> Iterator[Caution]:
    for copy in (match.copy for match in shown.known):
        if revoked_at := copy.key.revoked_at:
            detail = (
                f"{copy.asset.owner.username}’s key was revoked on {wording.day(revoked_at)}."
                " Someone else may have been able to use it."
            )
            yield {"code": "revoked_key", "detail": detail, "copy": copy.id}
    # Many uploads of one file have the same parents, and need only one warning.
    ancestry = lineage.ancestry(shown.subjects)
    parents = {(wording.parentage(one), one.copy_id): one for one in ancestry}
    for (detail, id), parent in parents.items():
        yield {
            "code": "remarked" if parent.proven else "unproven_parent",
            "detail": detail,
            "copy": id,
        }
    for copy in shown.moved_marks:
        detail = (
            f"The mark of {wording.copy_phrase(copy)} is here, but the registered picture was not"
            " recognised. The mark may have been moved, so this is not an attribution."
        )
        yield {"code": "moved_mark", "detail": detail, "copy": copy.id}
    for asset in Asset.objects.filter(id__in=job.finding["unchecked"]).select_related("owner"):
        if sight(viewer, asset) >= Sight.FULL:
            detail = (
                f"Asset {asset.id} of {asset.owner.username} could not be checked, because a"
                " stored file of it was missing or damaged. An admin must restore it."
            )
            yield {"code": "unchecked_asset", "detail": detail, "copy": None}


def about_credentials(viewer: Viewer, named: Copy | None, at_odds: str | None) -> Iterator[Caution]:
    """`named` is the copy that the suspect's manifest describes."""
    known = named if named and sight(viewer, named.asset) >= Sight.FULL else None
    if known and known.asset.deleted_at:
        detail = (
            f"The file’s credentials name {wording.copy_phrase(known)}."
            f" Its asset was deleted on {wording.day(known.asset.deleted_at)}."
        )
        yield {"code": "deleted_asset", "detail": detail, "copy": known.id}
    if at_odds:
        yield {"code": "disagreement", "detail": at_odds, "copy": known.id if known else None}


def disagreement(credentials: Credentials, shown: Disclosure, named: Copy | None) -> str | None:
    """How the file's manifest departs from the copies that its watermark proves, if it does."""
    found = shown.identified
    proven = [match.copy.binding for match in found]
    # A file that is still as this registry signed it is what its manifest says. Any other mark in
    # it was there when it was uploaded.
    as_signed = credentials.state == "ours" or any(match.exact_file for match in found)
    if not proven or credentials.summary is None or as_signed:
        return None
    if credentials.binding in proven:
        if credentials.signed_here:
            return None
        return "The file's manifest names this copy, but could not be verified as this registry's."
    # A copy that is hidden from this viewer, or deleted, may have left its mark too.
    if named and not named.asset.deleted_at:
        return "The file's manifest describes one copy, but the mark that was found is another's."
    if any(earlier["binding"] in proven for earlier in credentials.summary["history"]):
        return None
    return "The watermark is that of a registered copy, which the file's manifest does not mention."
