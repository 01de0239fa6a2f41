"""The processes that a supervisor runs, and the limits that it holds workers to."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from functools import cache

import psutil
from django.conf import settings
from django.utils import timezone

from registry.infra import machine
from registry.infra.queue import GPU_QUEUE
from registry.models import Job, Worker
from registry.runtime import lifeline
from registry.runtime.tuning import worker_environment
from registry.services.jobs import health, leases
from registry.services.marks import modes

log = logging.getLogger(__name__)

# Keeps a process that cannot start from taking a whole core.
RESTART_INTERVAL_S = 3
# With no limit set, a worker is stopped before it takes more than this share of the memory.
MEMORY_SHARE = 0.8
# Trades the models' memory against the time to load them again.
STANDBY_IDLE_S = 600
STANDBY_NICENESS = 10

CRASHED = (
    "worker_crashed",
    "The worker crashed each time that it ran this job. The file may be damaged: save it again.",
)
OVER_MEMORY = "memory_limit", "The job needs more memory than a worker may use."
OVER_TIME = "time_limit", "The job took longer than the registry allows."


class Child:
    # Variables that come before the operator's own.
    forced: Mapping[str, str] = {}

    def __init__(
        self,
        module: str,
        arguments: Sequence[str] = (),
        environment: Mapping[str, str] | None = None,
        descriptors: Sequence[int] = (),
    ) -> None:
        self.module, self.arguments = module, arguments
        self.environment, self.descriptors = environment or {}, descriptors
        self.process: subprocess.Popen[bytes] | None = None
        self.started_at = -float("inf")
        self.deaths = 0

    def tend(self) -> None:
        """Called several times a second."""
        if self.process and self.process.poll() is not None:
            self.reap()
        if self.process is None and time.monotonic() - self.started_at > RESTART_INTERVAL_S:
            self.start()

    def start(self) -> None:
        self.started_at = time.monotonic()
        self.process = subprocess.Popen(
            # -P keeps a `workers` or `registry` in the current folder from being run instead.
            [sys.executable, "-P", "-m", self.module, *self.arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env={**self.environment, **os.environ, **self.forced, lifeline.VARIABLE: "1"},
            pass_fds=self.descriptors,
            # Ctrl-C then reaches only the supervisor, which stops its children in good order.
            start_new_session=True,
        )

    def reap(self, expected: bool = False) -> None:
        if self.process and not expected:
            log.error("%s ended with status %d", self.module, self.process.wait())
            self.deaths += 1
        self.process = None

    def ask_to_stop(self) -> None:
        if self.process:
            self.process.terminate()

    def stop(self, deadline: float) -> None:
        if self.process:
            try:
                self.process.wait(max(0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                self.process.kill()
                self.process.wait()
            self.reap(expected=True)


class WorkerChild(Child):
    """Its limits are kept from outside, where a job that hangs or runs wild cannot stop it."""

    cause: tuple[str, str] | None = None

    def tend(self) -> None:
        super().tend()
        if self.process and (excess := _excess(self.process.pid)):
            log.error("A worker is stopped. %s", excess[1])
            self.cause = excess
            self.process.kill()
            self.process.wait()

    def reap(self, expected: bool = False) -> None:
        if self.process:
            # Being killed from outside says nothing of the file.
            killed = self.process.returncode == -signal.SIGKILL
            cause = self.cause or (leases.BROKE_OFF if killed else CRASHED)
            forget_worker(leases.worker_name(self.process.pid), None if expected else cause)
        self.cause = None
        super().reap(expected)


class Standby(WorkerChild):
    """Takes diffusion jobs on the CPU, while there are some and no GPU does."""

    forced = {"NULLGUARD_DEVICE": "cpu"}
    needed_at = -float("inf")
    leaving = False

    def tend(self) -> None:
        workers = list(health.live_workers())
        on_gpu = any(GPU_QUEUE in worker.queues and worker.device != "cpu" for worker in workers)
        if workers and Job.objects.filter(queue=GPU_QUEUE, status__in=Job.UNFINISHED).exists():
            self.needed_at = time.monotonic()
        wanted = not on_gpu and time.monotonic() - self.needed_at < STANDBY_IDLE_S
        if self.process and not (wanted or self.leaving):
            self.leaving = True
            self.ask_to_stop()
        if self.leaving and self.process and self.process.poll() is not None:
            self.reap(expected=True)
        elif wanted or self.process:
            super().tend()

    def start(self) -> None:
        self.leaving = False
        super().start()
        if self.process:
            niceness = max(STANDBY_NICENESS, os.nice(0))
            os.setpriority(os.PRIO_PROCESS, self.process.pid, niceness)


def workers(count: int, queues: Sequence[str] = ()) -> list[Child]:
    """With no `queues`, each chooses by its device, and one more stands by for diffusion jobs."""
    children: list[Child] = [WorkerChild("workers", queues, _share(count)) for _ in range(count)]
    if not queues and modes.diffusion_installed():
        children.append(Standby("workers", [GPU_QUEUE], _share(1)))
    return children


def forget_worker(name: str, cause: tuple[str, str] | None) -> None:
    """For one that is known to have ended, so that its jobs need not wait for their leases."""
    Worker.objects.filter(name=name).delete()
    leases.release(name, cause)


@cache
def memory_limit() -> float:
    return settings.WORKER_MEMORY_BYTES or MEMORY_SHARE * machine.memory()


def _excess(pid: int) -> tuple[str, str] | None:
    if psutil.Process(pid).memory_info().rss > memory_limit():
        return OVER_MEMORY
    step_at = leases.latest_step(leases.worker_name(pid))
    return OVER_TIME if step_at and timezone.now() - step_at > settings.STEP_TIME_LIMIT else None


def _share(count: int) -> dict[str, str]:
    """One worker's share of the cores. The operator's own variables come before these."""
    return worker_environment(threads=max(1, machine.cores() // count))
