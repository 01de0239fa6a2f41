"""Requests for copies: of a new upload, or later ones of an asset."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Literal, cast
from uuid import UUID, uuid4

from registry.credentials.manifests import Declarations
from registry.errors import Declined, declining
from registry.infra.queue import GPU_QUEUE, MARKS_QUEUE
from registry.models import Asset, Job, User
from registry.services import text
from registry.services.accounts import keys
from registry.services.custody.uploads import Sent
from registry.services.jobs import batches, jobs
from registry.services.library.assets import require_original
from registry.services.marks import modes
from registry.services.marks.holdings import Holdings
from registry.services.marks.recipients import tidy
from registry.services.visibility import Sight, require
from watermark_engine.imaging.formats import OUTPUT_FORMATS, Delivery
from watermark_engine.presets import DEFAULT_PRESET, PRESETS

MODES = ("fast", "diffusion")
AI_USES = ("generated", "edited")
LONGEST_DECLARATION = 200


@dataclass(frozen=True)
class Options:
    preset: str = DEFAULT_PRESET
    mode: str = "fast"
    keep_reference: bool = True
    format: str | None = None
    keep_gps: bool = False
    ai: Literal["generated", "edited"] | None = None
    ai_system: str = ""
    credit: str = ""
    do_not_train: bool = False

    @property
    def delivery(self) -> Delivery:
        return Delivery(self.format, self.keep_gps)

    @property
    def declarations(self) -> Declarations:
        return Declarations(self.ai, self.ai_system, self.credit, self.do_not_train)


def mark(
    actor: User, upload: Sent, options: Options, *, second_copies: bool = True, **asked: Any
) -> Job:
    """Register a picture, with one copy for each recipient, or one for nobody in particular.

    Without `second_copies` it is declined if a recipient has a copy. `drafted` takes the rest.
    """
    with drafted(actor, upload, options, **asked) as (job, picture):
        check = partial(picture.require_first_copies, job, actor.id)
        return submit(job, picture, upload, None if second_copies else check)


@contextmanager
def drafted(
    actor: User,
    upload: Sent,
    options: Options,
    *,
    key: UUID | str | None = None,
    recipients: Sequence[str] = (),
    listed: bool = False,
    batch: UUID | None = None,
    idempotency_key: str = "",
) -> Iterator[tuple[Job, Holdings]]:
    """An upload's job, for the block to submit, and the copies that its picture has so far."""
    job = Job(user=actor, batch=batch, idempotency_key=idempotency_key)
    jobs.identify_upload(job, upload)
    with batches.noting_refusal(job):
        owner = keys.named(actor, key).user_id if key else actor.id
        job.request = {"listed": listed}
        _describe(job, options, recipients, key, listed)
        yield job, Holdings(owner, job.sha256)


def submit(
    job: Job, picture: Holdings, upload: Sent | None, check: Callable[[], None] | None
) -> Job:
    """What may have changed since an earlier request is checked only if this is no repeat of it."""

    def admit() -> None:
        if not job.finished:
            named = None if job.request["default_key"] else job.request["key"]
            job.request["key"] = str(
                keys.for_marking(cast(User, job.user), named, picture.owner).id
            )
            if job.request["options"]["mode"] == "diffusion" and not modes.diffusion_runs_on():
                raise Declined("mode_unavailable", modes.MISSING)
            if job.asset and upload is None:
                require_original(job.asset)
        if check:
            check()

    return jobs.submit(job, upload, admit)


def mark_again(
    actor: User,
    asset: Asset,
    changes: Mapping[str, Any] | None = None,
    *,
    key: UUID | str | None = None,
    recipients: Sequence[str] = (),
    second_copies: bool = True,
    batch: UUID | None = None,
    idempotency_key: str = "",
) -> Job:
    """More copies, made as the first were but for `changes` to their `Options`."""
    require(actor, asset, Sight.CONTROL)
    if key and keys.named(actor, key).user_id != asset.owner_id:
        raise Declined("unknown_key", "Later copies need a key of the asset's owner.")
    job = Job(
        user=actor, asset=asset, name=asset.name, batch=batch, idempotency_key=idempotency_key
    )
    options = Options(**{**asset.options, **(changes or {}), "keep_reference": True})
    _describe(job, options, recipients, key, str(asset.id))
    picture = Holdings.of(asset)
    check = partial(picture.require_first_copies, job, actor.id)
    return submit(job, picture, None, None if second_copies else check)


def _describe(
    job: Job,
    options: Options,
    recipients: Sequence[str],
    key: UUID | str | None,
    *also_asked: object,
) -> None:
    names = tidy(recipients) or [""]
    job.kind, job.steps = Job.Kind.MARK, len(names)
    job.queue = GPU_QUEUE if options.mode == "diffusion" else MARKS_QUEUE
    job.request |= {"key": str(key), "default_key": not key}
    job.request["options"] = asdict(_checked(options))
    if job.idempotency_key:
        job.fingerprint = json.dumps([job.request["options"], names, str(key), *also_asked])
    # Drawn once, after the upload is fixed: no picture can be fitted to its chips, and no retry
    # can look for better ones.
    job.request["copies"] = [(str(uuid4()), name) for name in names]


def _checked(options: Options) -> Options:
    for name, value, choices in (
        ("preset", options.preset, PRESETS),
        ("mode", options.mode, MODES),
        ("format", options.format, OUTPUT_FORMATS),
        ("use of AI", options.ai, AI_USES),
    ):
        if value and value not in choices:
            raise Declined("invalid", f"The {name} must be one of {', '.join(choices)}.")
    with declining():
        PRESETS[options.preset].budgets(options.keep_reference)
    if options.ai_system and not options.ai:
        raise Declined("invalid", "Say whether the AI system generated or edited the picture.")
    return replace(
        options,
        format=options.format or None,
        ai=options.ai or None,
        ai_system=text.label(options.ai_system, "AI system", LONGEST_DECLARATION),
        credit=text.label(options.credit, "credit", LONGEST_DECLARATION),
    )
