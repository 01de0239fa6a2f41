"""Throughput of `nullguard up` with one worker and with two, on a thread each."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from django.utils import timezone

from benchmarks.common import print_row
from benchmarks.speed.desk import Desk, serving
from benchmarks.speed.inputs import Inputs, decoded, encoded
from benchmarks.speed.sharing import edited
from benchmarks.speed.timing import seconds, table
from registry.cli.client import Client
from registry.models import Copy, Job
from registry.services.custody import blobs

CALLERS = 4
LOOKUP_ROUNDS = 4
POLL_S = 0.25

Rate = Callable[[Client, str, list[bytes]], float]


def _waited(client: Client, path: str, files: list[bytes]) -> float:
    """The callers and the web server work on the workers' cores all the while."""
    with ThreadPoolExecutor(CALLERS) as callers:
        send = partial(client.run, path, "picture", fields={})
        return len(files) / seconds(lambda: list(callers.map(send, files)))


def _queued(client: Client, path: str, files: list[bytes]) -> float:
    """From when all are queued, until the last job starts."""
    for data in files:
        client.call("POST", path, files={"image": ("picture", data)}, headers={"Prefer": ""})
    later = Job.objects.filter(started_at__gt=timezone.now())
    while Job.objects.filter(status__in=Job.UNFINISHED).exists():
        time.sleep(POLL_S)
    starts = sorted(job.started_at for job in later if job.started_at)
    # Two workers may start jobs in pairs, so an even number of gaps is timed.
    gaps = (len(starts) - 1) // 2 * 2
    return gaps / (starts[gaps] - starts[0]).total_seconds()


def _rates(desk: Desk, client: Client, rate: Rate, inputs: Inputs) -> dict[str, float]:
    desk.clear()
    large = inputs.large + [pixels[:, ::-1] for pixels in inputs.large]
    rates = {"Mark 12 MP": rate(client, "marks/", list(map(encoded, large)))}
    desk.clear()
    rates["Mark 512²"] = rate(client, "marks/", list(map(encoded, inputs.small)))
    kept = Copy.objects.filter(asset__deleted_at=None)
    crops = edited("cropped to half", [decoded(blobs.read(copy.file)) for copy in kept])
    rates["Look up 512²"] = rate(client, "lookups/", list(map(encoded, crops)) * LOOKUP_ROUNDS)
    return rates


def _all_rates(desk: Desk, workers: int, inputs: Inputs) -> dict[str, float]:
    with serving(workers) as url:
        client = Client(url, desk.token)
        # Each worker's first job loads what the others reuse.
        _waited(client, "marks/", list(map(encoded, inputs.unknown[: 2 * CALLERS])))
        return {
            f"{work}, {how}": jobs
            for how, rate in (("from a queue", _queued), (f"{CALLERS} waiting callers", _waited))
            for work, jobs in _rates(desk, client, rate, inputs).items()
        }


def measure(inputs: Inputs) -> None:
    desk = Desk()
    one, two = (_all_rates(desk, workers, inputs) for workers in (1, 2))
    table("Jobs a second", ("Work", "Two workers", "One worker", "Ratio"))
    for work in one:
        print_row(work, f"{two[work]:.1f}", f"{one[work]:.1f}", f"{two[work] / one[work]:.2f}×")
