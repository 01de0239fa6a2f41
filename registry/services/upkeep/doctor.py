"""The checks of `nullguard doctor`. None of them repairs or deletes anything of the registry's."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from uuid import uuid4

from django.conf import settings
from django.core import checks
from django.db.models import Q
from django.utils import timezone
from kombu.exceptions import OperationalError

from registry.confinement import inside
from registry.confinement.outside import Confined, Limits, Nursery
from registry.credentials.certificates import describe
from registry.errors import Damaged, Gone, SetupError
from registry.infra import database, home, queue
from registry.infra.storage import files
from registry.models import Asset, Blob, Copy, Job
from registry.services.custody import blobs, vault
from registry.services.jobs import health
from registry.services.site import site
from registry.services.upkeep import checkpoints, rotation

CERTIFICATE_NOTICE = timedelta(days=30)
CONFINEMENT_PATIENCE_S = 30


@dataclass(frozen=True)
class Problem:
    text: str
    # A warning alone leaves the exit status at zero.
    is_fault: bool = True


Problems = Iterator[Problem]
warning = partial(Problem, is_fault=False)


def all_checks(decrypt_files: bool) -> dict[str, Callable[[], Problems]]:
    return {
        "configuration": _configuration,
        "master key": _master_key,
        "certificate": _certificate,
        "confinement": _confinement,
        "broker and workers": _work,
        "files": partial(_files, decrypt_files),
        "audit log": lambda: map(Problem, checkpoints.verify()[1]),
    }


def _configuration() -> Problems:
    for message in checks.run_checks(include_deployment_checks=settings.BEHIND_TLS):
        if not message.is_silenced():
            yield Problem(message.msg, message.is_serious())
    if settings.SITE_URL and not settings.BEHIND_TLS:
        yield warning(
            "NULLGUARD_SITE_URL is not https, so passwords and tokens travel in the clear."
        )
    shared = [settings.DATABASE_URL, settings.BROKER_URL, settings.S3_BUCKET]
    if any(shared) and not all(shared):
        yield warning("Some state is in the data folder, so all processes must share that folder.")


def _master_key() -> Problems:
    yield from map(Problem, rotation.unopenable())
    in_use = rotation.keys_in_use()
    if len(in_use) > 1:
        yield warning("A rotation is unfinished. Run `nullguard master-key rotate` again.")
    for name in rotation.workers_without(in_use[0]):
        yield Problem(f"The worker {name} lacks key {in_use[0]}.")
    if path := home.master_key_file():
        if path.stat().st_mode & 0o007:
            yield warning(f"Anyone on this machine can read {path}. Run `chmod 600` on it.")
        if path.is_relative_to(settings.DATA_DIR) and settings.SITE_URL:
            yield warning(f"{path} lies beside the data that it protects. Keep it elsewhere.")


def _certificate() -> Problems:
    end = datetime.fromisoformat(describe(site.chains()[0])["not_after"])
    if (left := end - timezone.now()) < CERTIFICATE_NOTICE:
        expired = left < timedelta(0)
        yield Problem(
            f"The signing certificate {'expired' if expired else 'expires'} on {end:%Y-%m-%d}."
            " Replace it with `nullguard certificate roll` or `import`.",
            is_fault=expired,
        )


def _confinement() -> Problems:
    """A real child on this machine, which is asked to read the data folder and the master key."""
    nursery = Nursery([], lambda: Limits(math.inf, CONFINEMENT_PATIENCE_S))
    private = [path.absolute() for path in (settings.DATA_DIR, home.master_key_file()) if path]
    with closing(nursery), Confined(nursery, list[Path], private) as child:
        yield from map(warning, child.gaps)
        exposed = [] if child.gaps else child.call(inside.readable)
    for path in exposed:
        yield Problem(f"A decoder can read {path}. Move it away from the installed packages.")


def _work() -> Problems:
    try:
        with queue.app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
    except (OperationalError, *broker.connection_errors) as error:
        yield Problem(f"The broker cannot be reached: {error}")
    workers = list(health.live_workers())
    if not workers:
        yield warning("No worker is running.")
    for name in queue.QUEUES if workers else ():
        taken = any(name in worker.queues for worker in workers)
        if not taken and Job.objects.filter(status=Job.Status.QUEUED, queue=name).exists():
            yield warning(f"Jobs are waiting in the {name} queue, which no worker takes.")


def _files(decrypt: bool) -> Problems:
    trial = f"trial-{uuid4().hex}"
    files().write(trial, b"Written and deleted by nullguard doctor.")
    files().delete(trial)
    if files().room() == 0:
        yield Problem("The disk is full, so nothing new is taken. Delete assets, or free space.")

    # A row is made before its file and outlives it. With the files listed first, and a second
    # look at what seems wrong, a running registry raises no false alarm.
    sizes = dict(files().sizes())
    for blob in database.by_id(Blob.objects.all()):
        size = sizes.pop(blob.path, None)
        if not blob.pending and (decrypt or size != blob.size + vault.OVERHEAD):
            yield from _unreadable(blob)
    for name in sizes:
        with suppress(FileNotFoundError):
            files().read(name)
            yield warning(f"The file {name} belongs to no row.")

    lacking = Q(descriptors=None) | Q(keep_reference=True, reference=None)
    for id in Asset.objects.filter(lacking, deleted_at=None).values_list("id", flat=True):
        yield Problem(f"Asset {id} has lost its descriptors or its reference.")
    kept = Copy.objects.filter(asset__deleted_at=None, asset__keep_reference=True)
    for id in kept.filter(file=None).values_list("id", flat=True):
        yield Problem(f"Copy {id} has lost its file.")


def _unreadable(blob: Blob) -> Problems:
    try:
        blobs.read(blob)
    except Gone:
        pass
    except (Damaged, SetupError):
        yield Problem(f"The file {blob.path} is missing or damaged.")
