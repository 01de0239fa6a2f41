"""Taking times, and printing them beside each other."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from statistics import median
from typing import TypeVar

from benchmarks.common import print_row

T = TypeVar("T")


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def typical(work: Callable[[T], object], inputs: Iterable[T]) -> float:
    """The median time on the clock, which leaves out a first call's loading."""
    return median(seconds(partial(work, one)) for one in inputs)


def shown(time_s: float) -> str:
    if time_s >= 1:
        return f"{time_s:.2f} s"
    return f"{time_s * 1000:.{int(time_s < 0.01)}f} ms"


def table(title: str, headings: Sequence[str]) -> None:
    print(f"\n### {title}\n")
    print_row(headings)
    print("|---" * len(headings) + "|")


def print_ratio(work: str, time_s: float, floor_s: float, *more: str) -> None:
    print_row(work, shown(time_s), shown(floor_s), f"{time_s / floor_s:.1f}×", more)
