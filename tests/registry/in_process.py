"""A worker in the tests' own process, where a test's settings and stand-ins apply."""

from datetime import timedelta
from unittest import mock

from registry.models import Worker
from registry.services.jobs import leases
from workers.runner import Runner


def run_here(job, device="cpu"):
    # It has no heartbeat to renew a lease.
    with mock.patch.object(leases, "LEASE", timedelta(hours=1)):
        Runner(Worker(name="test", device=device, queues=[], diffusion=True)).take(job.id)
    job.refresh_from_db()
    return job
