"""The marking job: decode, mark, encode, read back, sign, record."""

import hashlib
from dataclasses import asdict
from uuid import UUID

from registry.credentials.manifests import new_binding
from registry.models import Asset, Copy, Key
from registry.services.accounts import keys
from registry.services.custody import blobs, quotas
from registry.services.marks import drafts, registration
from registry.services.marks.marking import Options
from registry.services.site import site
from watermark_engine.marking.marker import Marker
from watermark_engine.presets import PRESETS
from watermark_engine.reading.suspect import Suspect
from watermark_engine.records import Proof
from watermark_engine.retrieval.descriptors import REFERENCE_PIXELS, Descriptors
from watermark_engine.retrieval.entry import Entry
from workers import confined, diffusion, previews, search
from workers.attempt import Attempt


def run(attempt: Attempt) -> None:
    job = attempt.job
    options = Options(**job.request["options"])
    key = Key.objects.get(id=job.request["key"])
    keys.require_active(key)
    upload = attempt.upload()

    picture = attempt.children.enter_context(confined.Upload(upload))
    view = picture.view(REFERENCE_PIXELS)
    marker = Marker(
        picture,
        preset=options.preset,
        keep_reference=options.keep_reference,
        serial_secret=site.serial_secret(),
        delivery=options.delivery,
        device=attempt.device,
        profile=attempt.profile,
        survey=diffusion.survey(attempt, view) if options.mode == "diffusion" else None,
    )
    signer = attempt.children.enter_context(
        confined.signing(
            site.identity(), site.trust(), upload, options.declarations, options.keep_gps
        )
    )
    asset = job.asset or Asset(
        owner_id=key.user_id,
        name=job.name,
        sha256=job.sha256,
        format=picture.format,
        width=picture.width,
        height=picture.height,
        keep_reference=options.keep_reference,
        listed=job.request["listed"],
        options=asdict(options),
    )
    attempt.pause()
    descriptors = _descriptors(attempt, asset, marker)
    made = _make_copies(attempt, asset, key, options, marker, signer, descriptors)
    copies = [
        Copy(
            id=UUID(id),
            asset=asset,
            owner_id=asset.owner_id,
            key=key,
            job=job,
            requested_by_id=job.user_id,
            recipient=recipient,
            preset=options.preset,
            mode=options.mode,
            **made[id],
        )
        for id, recipient in job.request["copies"]
    ]
    if job.asset:
        registration.record_later_copies(job, asset, copies)
        return

    attempt.pause()
    features = Descriptors.unpack(marker.record.descriptors).features
    as_suspect = Suspect(view, site.serial_secret(), attempt.device, features)
    parents = search.parents(as_suspect, signer.parent, job.sha256)
    if marker.record.reference is not None:
        asset.original = job.upload
        asset.reference = attempt.store(marker.record.reference)
        shown = picture.true_view(REFERENCE_PIXELS)
        asset.thumbnail = attempt.store(previews.jpeg(shown, previews.THUMBNAIL_PIXELS))
    entry = Entry.of(descriptors).pack()
    registration.record_asset(job, asset, entry, parents, copies)


def _descriptors(attempt: Attempt, asset: Asset, marker: Marker) -> bytes:
    """The asset's. A new asset gets those of the attempt that made its first copy."""
    if asset.descriptors is None and attempt.job.attempt > 1:
        asset.descriptors = drafts.descriptors(attempt.job)
    if asset.descriptors or attempt.job.asset:
        return blobs.read(asset.descriptors)
    asset.descriptors = attempt.store(marker.record.descriptors)
    return marker.record.descriptors


def _make_copies(
    attempt: Attempt,
    asset: Asset,
    key: Key,
    options: Options,
    marker: Marker,
    signer: confined.Signing,
    descriptors: bytes,
) -> dict[str, drafts.Fields]:
    """Every copy of the job by its id, those that earlier attempts made included."""
    job, secret = attempt.job, keys.unwrap(key)
    mask = marker.mask_unlike(descriptors)
    mask_id = str(attempt.store(mask).id) if mask else None
    done = drafts.resume(job)
    serials = set(done.values())

    def make(id: str, left: int) -> drafts.Fields:
        serial = (
            registration.new_serial(serials) if PRESETS[options.preset].carries_serial else None
        )
        serials.add(serial)
        marked = marker.mark(Proof(secret, UUID(id).bytes, attempt.profile, mask), serial)
        rendition, binding = marked.rendition, new_binding()
        signed = signer.sign(rendition.data, rendition.media_type, binding)
        # A job that cannot fit ends at its first copy, not when it has used up the space.
        quotas.require(job.user, len(signed.data) * left)
        return {
            "profile": attempt.profile,
            "mask_id": mask_id,
            "serial": serial,
            "psnr": float(rendition.psnr),
            "lpips": float(marked.lpips),
            "meter": marked.meter,
            "z": marked.z,
            "file_id": str(attempt.store(signed.data).id),
            "sha256": hashlib.sha256(signed.data).hexdigest(),
            "format": rendition.format,
            "media_type": rendition.media_type,
            "extension": rendition.extension,
            "dropped": list(rendition.dropped),
            "notes": list(signed.notes),
            "binding": binding,
            "manifest_id": signed.manifest_id,
            "manifest_store_id": str(attempt.store(signed.manifest).id),
            "manifest_summary": signed.summary,
        }

    *others, last = (id for id, _ in job.request["copies"] if id not in done)
    for count, id in enumerate(others, len(done)):
        drafts.save(job, id, make(id, job.steps - count), asset.descriptors_id, count + 1)
        attempt.pause(resumable=True)
    made = {last: make(last, 1)}
    return made | drafts.all_of(job) if job.steps > 1 else made
