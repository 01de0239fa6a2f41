"""`python -m workers`: one worker, which runs one job at a time. `nullguard up` starts these."""

import os
import warnings

import django


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "registry.settings")
    django.setup()

    # These need Django to be set up. Importing the tasks also loads the engine, so the worker is
    # warm by the time that its heartbeat says it is ready.
    from celery import exceptions, signals

    from registry import lifeline, queue
    from workers import search, tasks  # noqa: F401
    from workers.heartbeat import heartbeat

    def on_ready(**_: object) -> None:
        heartbeat.thread.start()

    def keep_django_logging(**_: object) -> None:
        """Celery leaves logging alone when this signal has a receiver."""

    # Its advice to pass --uid fits only Celery's own command. Containers often run as root.
    warnings.filterwarnings("ignore", "You're running the worker", exceptions.SecurityWarning)
    lifeline.watch()
    search.cache.current()
    signals.worker_ready.connect(on_ready)
    signals.setup_logging.connect(keep_django_logging)
    try:
        # The solo pool runs jobs in this process, which CUDA and the C2PA library both need.
        queue.app.Worker(
            pool_cls="solo",
            concurrency=1,
            queues=queue.QUEUES,
            quiet=True,
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
        ).start()
    finally:
        heartbeat.stop()


if __name__ == "__main__":
    main()
