"""A worker in the tests' own process, where a test's settings and stand-ins apply."""

from contextlib import contextmanager
from datetime import timedelta
from unittest import mock

from django.db.models.signals import pre_save
from django.utils import timezone

from registry.models import Job, Worker
from registry.services.jobs import leases
from workers.runner import Runner


@contextmanager
def left_waiting(**fields):
    """The registry's own worker does not take the jobs that this process submits meanwhile."""

    def put_off(instance, **_):
        if instance._state.adding:
            later = timezone.now() + timedelta(hours=1)
            vars(instance).update(fields or {"ready_at": later}, due_at=later)

    pre_save.connect(put_off, Job)
    try:
        yield
    finally:
        pre_save.disconnect(put_off, Job)


def run_here(job, device="cpu", queues=()):
    # It has no heartbeat to renew a lease.
    with mock.patch.object(leases, "LEASE", timedelta(hours=1)):
        Runner(Worker(name="test", device=device, queues=list(queues), diffusion=True)).take(job.id)
    job.refresh_from_db()
    return job
