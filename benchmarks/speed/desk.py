"""The benchmark's own registry: its jobs run in this process, or in `nullguard up`."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import IO, cast

from registry.models import Job, Worker
from registry.services.accounts import keys, tokens, users
from registry.services.custody.blobs import File
from registry.services.jobs import health, leases
from registry.services.library import deletion
from registry.services.lookups import answers, lookups
from registry.services.lookups.answer_shapes import Answer
from registry.services.marks import marking
from workers.runner import Runner

NULLGUARD = str(Path(sys.executable).with_name("nullguard"))


class Desk:
    def __init__(self) -> None:
        self.user = users.ensure_admin("bench")
        self.key = keys.add(None, self.user)
        _, self.token = tokens.create(self.user, "bench", tokens.scopes_for(self.user))
        self._runner = Runner(Worker(name="bench", device="cpu", queues=[], diffusion=False))
        # No heartbeat renews this process's leases.
        leases.LEASE = timedelta(hours=1)

    def run(self, job: Job) -> Job:
        self._runner.take(str(job.id))
        job.refresh_from_db()
        if job.status != Job.Status.SUCCEEDED:
            raise RuntimeError(job.error_detail)
        return job

    def mark(self, data: bytes, recipients: Sequence[str] = ()) -> Job:
        upload = File("picture", data)
        return self.run(marking.mark(self.user, upload, marking.Options(), recipients=recipients))

    def look_up(self, data: bytes) -> Answer:
        job = self.run(lookups.look_up(self.user, File("suspect", data)))
        return answers.answer(self.user, job)

    def clear(self) -> None:
        """A picture that is registered already is quicker to mark, and slower to look up."""
        for asset in self.user.assets.filter(deleted_at=None):
            deletion.delete(self.user, asset)


def worker_pid() -> int:
    return int(health.live_workers().get().name.rpartition(":")[2])


@contextmanager
def serving(workers: int = 1, port: int = 0) -> Iterator[str]:
    """The address of `nullguard up` on this process's data folder."""
    command = [NULLGUARD, "up", f"--port={port}", f"--workers={workers}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            (url,) = re.findall(r"http://\S+", cast(IO[str], server.stdout).readline())
            while health.live_workers().count() < workers:
                time.sleep(0.1)
            yield url
        finally:
            server.terminate()
