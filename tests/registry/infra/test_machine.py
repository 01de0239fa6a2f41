"""A container's quota counts, in either version of control groups."""

import os

import psutil
import pytest

from registry.infra import machine

GIGABYTE = 2**30
LAYOUTS = {
    "version 2, in a container": (
        "0::/",
        {"cpu.max": "150000 100000", "memory.max": GIGABYTE},
    ),
    "version 2, limited from above": (
        "0::/slice/unit",
        {
            "slice/unit/cpu.max": "max 100000",
            "slice/unit/memory.max": "max",
            "slice/cpu.max": "200000 100000",
            "slice/memory.max": GIGABYTE,
        },
    ),
    "version 1, whose container sees the host's path": (
        "4:memory:/docker/id\n2:cpu,cpuacct:/docker/id\n0::/",
        {
            "cpu/cpu.cfs_quota_us": 200000,
            "cpu/cpu.cfs_period_us": 100000,
            "memory/memory.limit_in_bytes": GIGABYTE,
        },
    ),
}


@pytest.fixture
def lay_out(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))

    def write(groups, limits):
        files = {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
        for name, text in (files | {"proc/self/cgroup": groups}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_quota_counts(lay_out, layout):
    lay_out(*LAYOUTS[layout])
    assert (machine.cores(), machine.memory()) == (2, GIGABYTE)


def test_with_no_quota_the_whole_machine_counts(lay_out):
    whole = (64, psutil.virtual_memory().total)
    assert (machine.cores(), machine.memory()) == whole
    unlimited = {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}
    lay_out("1:cpu:/\n2:memory:/", unlimited | {"memory/memory.limit_in_bytes": 2**63 - 4096})
    assert (machine.cores(), machine.memory()) == whole
