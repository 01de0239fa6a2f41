"""The cores and memory that this process may use, within its container's quota if it has one."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path("/")


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [
        *_numbers("", "cpu.max"),
        *_numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    return min([usable or 1, *(math.ceil(time / period) for time, period in quotas if time > 0)])


def memory() -> int:
    limits = [*_numbers("", "memory.max"), *_numbers("memory", "memory.limit_in_bytes")]
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])


def _numbers(controller: str, *names: str) -> Iterator[list[int]]:
    """What these files hold in this process's control group, and in each group above it.

    Version 2 of control groups names no controller, and writes "max" where it has no limit.
    """
    with suppress(OSError):
        for line in (ROOT / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller not in controllers.split(","):
                continue
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                folder = ROOT / "sys/fs/cgroup" / controller / group
                with suppress(OSError, ValueError):
                    words = " ".join((folder / name).read_text() for name in names).split()
                    yield [int(word) for word in words]
