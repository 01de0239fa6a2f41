"""Marking a file again without repeating what earlier uploads of it have made."""

from dataclasses import asdict
from typing import Any

from django.utils import timezone

from registry.credentials.manifests import Declarations
from registry.errors import Throttled
from registry.models import Asset, Copy, Job, User
from registry.services.custody.uploads import Sent
from registry.services.jobs import jobs
from registry.services.library import assets
from registry.services.marks import marking
from registry.services.marks.holdings import Holdings
from registry.services.marks.marking import Options
from registry.services.marks.recipients import identity
from watermark_engine.imaging.metadata.dropped import GPS


class StillMarking(Throttled):
    """What is missing cannot be known until the `job`, if there is one, has ended."""

    def __init__(self, job: Job | None) -> None:
        super().__init__("This picture is still being marked. Try again.", 1, "still_marking")
        self.job = job


def mark(
    actor: User, upload: Sent, options: Options, *, second_copies: bool = True, **asked: Any
) -> tuple[Job, list[Copy]]:
    """As `marking.mark`, but on the asset that has this file, name and options, if there is one.

    Returns a job for the recipients who have no copy yet, and the copies that the others have.
    """
    with marking.drafted(actor, upload, options, **asked) as (job, picture):
        known, wanted = picture.copies().count(), job.request["copies"]
        job.asset, alike = _made_alike(picture, job.name, Options(**job.request["options"]))
        if asked.get("key"):
            alike = [copy for copy in alike if str(copy.key_id) == job.request["key"]]
        existing = _share_out([name for _, name in wanted], alike)
        job.request["copies"] = [(id, name) for id, name in wanted if name not in existing]
        job.steps = len(job.request["copies"])
        if job.idempotency_key:
            job.fingerprint += " only missing"
        if not job.steps:
            job.asset = max(existing.values(), key=lambda copy: copy.created_at).asset
            job.status, job.finished_at, job.request = Job.Status.SUCCEEDED, timezone.now(), {}

        def check() -> None:
            unfinished = picture.unfinished_jobs(actor.id).first()
            if unfinished or picture.copies().count() != known:
                raise StillMarking(unfinished)
            if job.steps and not second_copies:
                picture.require_first_copies(job, actor.id)

        submitted = marking.submit(job, picture, upload, check)
    if asked.get("listed") and submitted is job and job.asset and not job.asset.listed:
        assets.set_listed(actor, job.asset, True)
    return submitted, [copy for copy in existing.values() if copy.job_id != submitted.id]


def _made_alike(picture: Holdings, name: str, options: Options) -> tuple[Asset | None, list[Copy]]:
    """The newest asset with this name and these options, and such assets' copies, oldest first."""
    alike = [
        asset
        for asset in picture.assets().order_by("created_at")
        if jobs.unescaped(asset.name) == name and Options(**asset.options) == options
    ]
    rows = Copy.objects.filter(asset__in=alike).select_related("asset", "file", "job")
    copies = list(rows.order_by("created_at"))
    # Copies that were asked for with no upload may have had options of their own.
    usual = {_traits(copy) for copy in copies if copy.job.sha256}
    return (alike[-1] if alike else None), [copy for copy in copies if _traits(copy) in usual]


def _traits(copy: Copy) -> tuple[object, ...]:
    declared = (copy.manifest_summary.get(name) for name in asdict(Declarations()))
    return copy.preset, copy.mode, copy.format, GPS in copy.dropped, *declared


def _share_out(names: list[str], copies: list[Copy]) -> dict[str, Copy]:
    """The last of the copies for each name that has one. A name spelt exactly has first claim."""
    exact = {copy.recipient: copy for copy in copies}
    found = {name: exact.pop(name) for name in names if name in exact}
    spare = {identity(name): copy for name, copy in exact.items()}
    for name in names:
        if name not in found and identity(name) in spare:
            found[name] = spare.pop(identity(name))
    return {name: found[name] for name in names if name in found}
