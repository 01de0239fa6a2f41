"""A worker in the tests' own process, where a test's settings and stand-ins apply."""

from registry.models import Worker
from workers.runner import Runner


def run_here(job, device="cpu"):
    Runner(Worker(name="test", device=device, queues=[], diffusion=True)).take(job.id)
    job.refresh_from_db()
    return job
