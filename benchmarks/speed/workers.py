"""A queue of jobs through `nullguard up`, with one worker and with two, on a thread each."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.common import print_row
from benchmarks.speed.desk import Desk, serving
from benchmarks.speed.inputs import Inputs, decoded, encoded
from benchmarks.speed.sharing import edited
from benchmarks.speed.timing import table
from registry.cli.client import Client
from registry.models import Copy
from registry.services import blobs

CALLERS = 4
LOOKUP_ROUNDS = 4


def _per_second(send: Callable[[bytes], object], files: list[bytes]) -> float:
    with ThreadPoolExecutor(CALLERS) as callers:
        started = time.perf_counter()
        list(callers.map(send, files))
        return len(files) / (time.perf_counter() - started)


def _rates(desk: Desk, workers: int, inputs: Inputs) -> dict[str, float]:
    with serving(workers) as url:
        client = Client(url, desk.token)
        mark, look_up = (
            partial(client.run, path, "picture", fields={}) for path in ("marks/", "lookups/")
        )
        # Each worker's first job loads what the others reuse.
        _per_second(mark, list(map(encoded, inputs.unknown[: 2 * CALLERS])))
        desk.clear()
        mirrored = [pixels[:, ::-1] for pixels in inputs.large]
        rates = {"Mark 12 MP": _per_second(mark, list(map(encoded, inputs.large + mirrored)))}
        desk.clear()
        rates["Mark 512²"] = _per_second(mark, list(map(encoded, inputs.small)))
        kept = Copy.objects.filter(asset__deleted_at=None)
        crops = edited("cropped to half", [decoded(blobs.read(copy.file)) for copy in kept])
        rates["Look up 512²"] = _per_second(look_up, list(map(encoded, crops)) * LOOKUP_ROUNDS)
        desk.clear()
        return rates


def measure(inputs: Inputs) -> None:
    desk = Desk()
    one, two = (_rates(desk, workers, inputs) for workers in (1, 2))
    table("Jobs a second", ("Work", "Two workers", "One worker", "Ratio"))
    for work in one:
        print_row(work, f"{two[work]:.1f}", f"{one[work]:.1f}", f"{two[work] / one[work]:.2f}×")
