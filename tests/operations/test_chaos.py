"""Two hundred jobs, while everything that they run on is killed under them."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil

from tests.operations.deployment import picture, traced
from tests.registry.support import alive, eventually, result_of
from tests.services import kill_tree

JOBS = 200


class Load:
    """Sends marks as a careful client does: again after any error, under one idempotency key."""

    def __init__(self, registry):
        self.registry, self.admin = registry, registry.admin
        self.pool = ThreadPoolExecutor(4)
        self.sent = []

    def send(self, count):
        numbers = range(len(self.sent), len(self.sent) + count)
        self.sent += [self.pool.submit(self._send, number) for number in numbers]

    def _send(self, number):
        def accepted():
            headers = {"Prefer": "", "Idempotency-Key": f"job {number}"}
            try:
                response = self.admin.send("marks/", picture(number), headers=headers)
            except httpx.TransportError:
                return time.sleep(0.5)
            assert response.status_code in (200, 202, 503), response.text
            return response.json()["id"] if response.is_success else time.sleep(0.5)

        return eventually(accepted)

    def accepted(self):
        return [future.result() for future in self.sent]

    def after(self, ended):
        """Wait until so many jobs have ended, and see that some are still to run."""
        eventually(lambda: self.registry.count("job", "finished_at IS NOT NULL") >= ended)
        eventually(lambda: self.registry.count("job", "status = 'running'"))

    def check(self):
        registry, ids = self.registry, self.accepted()
        for ended in range(50, JOBS + 1, 50):
            eventually(lambda n=ended: registry.count("job", "finished_at IS NOT NULL") >= n)
        results = [result_of(self.admin.get(f"jobs/{id}/")) for id in ids]
        copies = [copy for result in results for copy in result["copies"]]

        assert len(set(ids)) == len(copies) == JOBS
        assert registry.count("job") == registry.count("asset") == registry.count("copy") == JOBS
        assert registry.count("job", "attempt > 1") > 0
        marked = registry.sql("SELECT target FROM registry_auditevent WHERE action = 'copy.marked'")
        assert Counter(target for (target,) in marked) == Counter(copy["id"] for copy in copies)
        assert registry.sql("SELECT sum(jobs) FROM registry_tally") == [(JOBS,)]

        found = self.pool.map(lambda copy: traced(self.admin, self.admin.download(copy)), copies)
        assert list(found) == [[copy["id"]] for copy in copies]
        registry.expire_cut_off_uploads()
        registry.require_no_orphans()


def test_workers_the_broker_and_the_database_are_killed(deploy, postgres, redis):
    registry = deploy("services", NULLGUARD_SUSPECT_DAYS=0).start(workers=2)
    load = Load(registry)
    load.send(120)

    load.after(10)
    for worker in registry.workers():
        worker.kill()

    # A whole machine: no supervisor is left to free its job, so the lease must run out.
    load.after(25)
    kill_tree(registry.processes[-1].pid)
    registry.spawn("worker", OMP_NUM_THREADS=1)

    load.after(40)
    redis.kill()
    load.send(40)
    load.accepted()
    redis.start()

    load.after(80)
    redis.empty()

    load.after(100)
    load.send(40)
    postgres.kill()
    time.sleep(3)
    postgres.start()

    load.check()


def test_nullguard_up_is_killed_outright(deploy):
    registry = deploy("default", NULLGUARD_SUSPECT_DAYS=0).start(workers=2)
    load = Load(registry)
    load.send(JOBS)

    load.after(10)
    registry.kill()
    registry.start(workers=2)

    # The supervisor alone, which leaves its children to notice.
    load.after(60)
    children = psutil.Process(registry.processes[-1].pid).children(recursive=True)
    registry.processes[-1].kill()
    eventually(lambda: not any(map(alive, children)))
    registry.start(workers=2)

    load.after(120)
    registry.kill()
    registry.start(workers=2)

    load.check()
