"""Keeps child processes running, and sweeps while they do."""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import click
from django.db import close_old_connections

from registry import lifeline
from registry.services import health, sweeper

log = logging.getLogger(__name__)

SWEEP_INTERVAL_S = 1
# How long a worker has to finish its job at shutdown. A job cut short runs again at next start.
GRACE_S = 20
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
    "VIPS_CONCURRENCY",
)


@dataclass
class Child:
    module: str
    arguments: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    descriptors: Sequence[int] = ()
    process: "subprocess.Popen[bytes]" = field(init=False)

    def start(self) -> None:
        self.process = subprocess.Popen(
            # -P keeps a `workers` or `registry` in the current folder from being run instead.
            [sys.executable, "-P", "-m", self.module, *self.arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env={**self.environment, **os.environ, lifeline.VARIABLE: "1"},
            pass_fds=self.descriptors,
            # Ctrl-C then reaches only the supervisor, which stops its children in good order.
            start_new_session=True,
        )

    def stop(self, deadline: float) -> None:
        try:
            self.process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def workers(count: int, **environment: str) -> list[Child]:
    """Each gets its share of the cores, unless the operator has set these variables."""
    threads = dict.fromkeys(THREAD_VARIABLES, str(max(1, cores() // count)))
    # Threads that spin while they wait would take the cores from those that have work.
    waiting = {"OMP_WAIT_POLICY": "PASSIVE"}
    return [Child("workers", environment=threads | waiting | environment) for _ in range(count)]


class Supervisor:
    def __init__(self, children: Sequence[Child]) -> None:
        self.children = children
        self.restarts = 0
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self._watch)

    def __enter__(self) -> "Supervisor":
        health.forget_dead_workers()
        for child in self.children:
            child.start()
        self.thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        self.thread.join()
        for child in self.children:
            child.process.terminate()
        deadline = time.monotonic() + GRACE_S
        for child in self.children:
            child.stop(deadline)

    def wait_until_ready(self) -> None:
        while not health.live_workers().exists():
            if self.restarts:
                raise click.ClickException("It could not start. The cause is in the log above.")
            time.sleep(0.05)

    def _watch(self) -> None:
        while not self.stopping.wait(SWEEP_INTERVAL_S):
            for child in self.children:
                if (code := child.process.poll()) is not None:
                    log.error("%s ended with status %d, and is starting again", child.module, code)
                    self.restarts += 1
                    child.start()
            try:
                sweeper.sweep()
            except Exception:
                log.exception("The sweep failed, and will be tried again")
                close_old_connections()
