"""Whether this registry can mark in the diffusion mode, and on what."""

from importlib.util import find_spec
from typing import Literal

from registry.infra.queue import GPU_QUEUE
from registry.services.jobs.health import live_workers

MISSING = (
    "No worker can mark in the diffusion mode. On a worker's machine, run"
    ' `pip install ".[diffusion]"` in NullGuard\'s folder and restart it. Or use the fast mode.'
)


def diffusion_installed() -> bool:
    return all(map(find_spec, ("diffusers", "lpips", "torchvision")))


def diffusion_runs_on() -> Literal["gpu", "cpu"] | None:
    workers = list(live_workers())
    if any(GPU_QUEUE in worker.queues and worker.device != "cpu" for worker in workers):
        return "gpu"
    # While no worker is up, this machine's own installation is the best guess at theirs.
    offered = any(worker.diffusion for worker in workers) if workers else diffusion_installed()
    return "cpu" if offered else None
