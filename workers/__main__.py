"""`python -m workers [QUEUE]...`: one worker, which `nullguard up` or `worker` has started."""

import logging
import os
import sys
import threading
import warnings

import django

log = logging.getLogger("workers")


def main(queues: list[str]) -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "registry.settings")
    django.setup()

    from workers.nursery import nursery

    # It loads its libraries while this process loads its own.
    nursery.start()

    # These need Django to be set up. They also load the engine, so the worker is warm by the time
    # that its heartbeat says it is ready.
    from celery import exceptions, signals
    from django.conf import settings

    from registry.confinement.outside import Confined
    from registry.errors import SetupError
    from registry.infra import queue
    from registry.models import Worker
    from registry.runtime import lifeline
    from registry.services.jobs import leases
    from registry.services.marks import modes
    from registry.services.upkeep import upgrades
    from workers import devices, search
    from workers.runner import Runner

    lifeline.watch()
    try:
        # A worker may be restarted after another release was installed under its supervisor.
        upgrades.require_current()
        device = devices.choose(settings.DEVICE)
    except SetupError as error:
        sys.exit(str(error))
    diffusion = queue.GPU_QUEUE in queues if queues else modes.diffusion_installed()
    if not queues:
        # A CPU leaves diffusion jobs to a process of their own, or they would hold up the rest.
        on_gpu = [queue.GPU_QUEUE] if diffusion and device != "cpu" else []
        queues = [queue.LOOKUPS_QUEUE, queue.MARKS_QUEUE, *on_gpu]
    runner = Runner(
        Worker(name=leases.worker_name(), device=device, queues=queues, diffusion=diffusion)
    )

    busy = threading.Lock()

    @queue.app.task(name=queue.RUN_JOB)
    def run_job(id: str) -> None:
        with busy:
            runner.work()

    @signals.worker_shutting_down.connect
    def leave_if_idle(**_: object) -> None:
        """Celery would first wait seconds more for a message."""
        runner.stopping = True
        if not busy.locked():
            raise exceptions.WorkerShutdown(0)

    @signals.worker_ready.connect
    def on_ready(**_: object) -> None:
        log.info("A worker on %s is ready for %s", device, ", ".join(queues))
        runner.heartbeat.thread.start()

    @signals.setup_logging.connect
    def keep_django_logging(**_: object) -> None:
        """Celery leaves logging alone when this signal has a receiver."""

    # Its advice to pass --uid fits only Celery's own command. Containers often run as root.
    warnings.filterwarnings("ignore", "You're running the worker", exceptions.SecurityWarning)
    # An earlier process may have had this one's name.
    leases.release(runner.worker.name)
    search.cache.current()
    with Confined(nursery, bytes) as trial:
        for gap in trial.gaps:
            log.warning(gap)
    try:
        # The solo pool runs jobs in this process, which CUDA needs.
        queue.app.Worker(
            pool_cls="solo",
            concurrency=1,
            queues=queues,
            quiet=True,
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
        ).start()
    finally:
        runner.heartbeat.stop()


if __name__ == "__main__":
    main(sys.argv[1:])
