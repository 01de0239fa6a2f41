"""The marking job: decode, mark, encode, read back, sign, record."""

import hashlib
from dataclasses import asdict
from uuid import UUID

from registry.credentials.manifests import new_binding
from registry.models import Asset, Copy, Key
from registry.services.accounts import keys
from registry.services.custody import blobs
from registry.services.jobs import leases
from registry.services.marks import registration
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
    copies = _make_copies(attempt, asset, key, options, marker, signer)
    if job.asset:
        registration.record_later_copies(job, asset, copies)
        return

    features = Descriptors.unpack(marker.record.descriptors).features
    as_suspect = Suspect(view, site.serial_secret(), attempt.device, features)
    parents = search.parents(as_suspect, signer.parent, job.sha256)
    asset.descriptors = attempt.store(marker.record.descriptors)
    if marker.record.reference is not None:
        asset.original = job.upload
        asset.reference = attempt.store(marker.record.reference)
        shown = picture.true_view(REFERENCE_PIXELS)
        asset.thumbnail = attempt.store(previews.jpeg(shown, previews.THUMBNAIL_PIXELS))
    entry = Entry.of(marker.record.descriptors).pack()
    registration.record_asset(job, asset, entry, parents, copies)


def _make_copies(
    attempt: Attempt,
    asset: Asset,
    key: Key,
    options: Options,
    marker: Marker,
    signer: confined.Signing,
) -> list[Copy]:
    job, secret = attempt.job, keys.unwrap(key)
    mask = marker.mask_unlike(blobs.read(asset.descriptors)) if job.asset else None
    stored_mask = attempt.store(mask) if mask else None
    copies: list[Copy] = []
    serials: set[int | None] = set()
    for id, recipient in job.request["copies"]:
        if copies:
            attempt.pause()
            leases.begin_step(job, len(copies))
        serial = (
            registration.new_serial(serials) if PRESETS[options.preset].carries_serial else None
        )
        serials.add(serial)
        marked = marker.mark(Proof(secret, UUID(id).bytes, attempt.profile, mask), serial)
        rendition, binding = marked.rendition, new_binding()
        signed = signer.sign(rendition.data, rendition.media_type, binding)
        copy = Copy(
            id=UUID(id),
            asset=asset,
            owner_id=asset.owner_id,
            key=key,
            job=job,
            requested_by_id=job.user_id,
            recipient=recipient,
            profile=attempt.profile,
            preset=options.preset,
            mode=options.mode,
            mask=stored_mask,
            serial=serial,
            psnr=rendition.psnr,
            lpips=marked.lpips,
            meter=marked.meter,
            z=marked.z,
            file=attempt.store(signed.data),
            sha256=hashlib.sha256(signed.data).hexdigest(),
            format=rendition.format,
            media_type=rendition.media_type,
            extension=rendition.extension,
            dropped=list(rendition.dropped),
            notes=list(signed.notes),
            binding=binding,
            manifest_id=signed.manifest_id,
            manifest_store=attempt.store(signed.manifest),
            manifest_summary=signed.summary,
        )
        copies.append(copy)
    return copies
