"""Lookups in a small registry and in a large one, and what a worker's index costs."""

import os
import time
from collections.abc import Iterator
from functools import partial
from itertools import islice
from statistics import median

import psutil

from benchmarks.common import print_row
from benchmarks.speed import crowd, shelf
from benchmarks.speed.desk import Desk, serving, worker_pid
from benchmarks.speed.inputs import Inputs
from benchmarks.speed.sharing import EDITS, edited
from benchmarks.speed.timing import print_ratio, seconds, shown, table
from registry.infra.database import writing
from registry.models import Asset, Blob
from registry.services.custody import vault
from registry.services.library import entries

FEW, MANY = 1_000, 100_000


def _lookups(inputs: Inputs, sizes: tuple[int, int]) -> None:
    distractors = (size - len(inputs.small) for size in sizes)
    catalogues = [crowd.CrowdedCatalogue(inputs.others, inputs.cache, n) for n in distractors]
    copies, _ = (shelf.register(catalogue, inputs.small) for catalogue in catalogues)
    many, few = (f"{size:,} assets" for size in sizes)
    table("Many assets", ("Suspect", many, few, "Ratio", f"Traced among {many}", f"Among {few}"))
    all_times: list[list[float]] = [[], []]
    all_traced = [0, 0]
    for edit in EDITS:
        times: list[list[float]] = [[], []]
        traced = [0, 0]
        for number, suspect in enumerate(edited(edit, copies)):
            for side, catalogue in enumerate(catalogues):
                # The first lookup draws the distractors that it checks, so the second is timed.
                named = shelf.named(catalogue, suspect)
                assert named in ([], [str(number)])
                traced[side] += len(named)
                times[side].append(seconds(partial(shelf.named, catalogue, suspect)))
        print_ratio(
            edit[0].upper() + edit[1:], median(times[0]), median(times[1]), *map(str, traced)
        )
        for side in range(2):
            all_times[side] += times[side]
            all_traced[side] += traced[side]
    shares = (f"{found / len(all_times[0]):.1%}" for found in all_traced)
    print_ratio(f"All {len(all_times[0])}", median(all_times[0]), median(all_times[1]), *shares)


def _record(desk: Desk, distractors: Iterator[tuple[int, bytes]]) -> None:
    """Rows and entries with no files, which a starting worker has no need to read."""
    while some := list(islice(distractors, crowd.CHUNK)):
        with writing():
            for number, entry in some:
                descriptors = Blob(size=0, pending=False)
                descriptors.wrapped_key = vault.wrap(os.urandom(32), descriptors.purpose)
                descriptors.save(force_insert=True)
                asset = Asset.objects.create(
                    owner=desk.user,
                    width=512,
                    height=512,
                    keep_reference=False,
                    descriptors=descriptors,
                    revision=number + 1,
                )
                entries.add(asset, entry)


def _start() -> tuple[float, int]:
    """How long `nullguard up` takes to be ready, and its worker's memory then."""
    started = time.perf_counter()
    with serving():
        return time.perf_counter() - started, psutil.Process(worker_pid()).memory_info().rss


def measure(inputs: Inputs) -> None:
    many = round(MANY * inputs.scale)
    _lookups(inputs, (many, FEW))

    empty_s, empty_bytes = _start()
    _record(Desk(), crowd.entries(inputs.others, inputs.cache, many))
    full_s, full_bytes = _start()
    table(f"A worker with {many:,} assets", ("What", "Measured"))
    print_row("Its index, for each asset", f"{(full_bytes - empty_bytes) / many / 1000:.1f} KB")
    print_row("Starting `nullguard up`", f"{shown(full_s)}; {shown(empty_s)} with no assets")
