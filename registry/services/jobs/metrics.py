"""Prometheus metrics. They come from rows, so any web process answers for the whole registry."""

from collections.abc import Iterator
from datetime import datetime
from itertools import product

from django.db.models import Count, F, Min
from django.utils import timezone
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import HistogramMetricFamily, Metric
from prometheus_client.registry import Collector, CollectorRegistry

from registry.credentials.certificates import describe
from registry.infra.queue import QUEUES
from registry.infra.storage import files
from registry.models import Job, Site, Tally, User
from registry.services.custody import quotas
from registry.services.jobs import health
from registry.services.site import site
from registry.services.visibility import require_admin

BUCKETS_S = (0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 1800)


def count(kind: str, status: str, seconds: float, jobs: int = 1) -> None:
    """Call it in the transaction that ends the job."""
    place = {"kind": kind, "status": status, "bucket": sum(seconds > edge for edge in BUCKETS_S)}
    bar = Tally.objects.filter(**place)
    if not bar.update(jobs=F("jobs") + jobs, seconds=F("seconds") + jobs * seconds):
        Tally.objects.create(**place, jobs=jobs, seconds=jobs * seconds)


def exposition(admin: User) -> bytes:
    require_admin(admin)
    registry = CollectorRegistry()
    registry.register(_Rows())
    return generate_latest(registry)


class _Rows(Collector):
    def collect(self) -> Iterator[Metric]:
        yield _ended()
        yield from _queues()
        yield Gauge("nullguard_stored_bytes", "The size of all files.", quotas.held_by_all())
        if (room := files().room()) is not None:
            yield Gauge("nullguard_room_bytes", "How much more the disk may take.", room)
        events = Site.objects.get().audit_length
        yield Counter("nullguard_audit_events", "Events in the audit log.", events)
        end = datetime.fromisoformat(describe(site.chains()[0])["not_after"]).timestamp()
        yield Gauge("nullguard_certificate_expiry_seconds", "When signing stops working.", end)


def _ended() -> Metric:
    family = HistogramMetricFamily(
        "nullguard_job_seconds", "How long ended jobs ran.", labels=["kind", "status"]
    )
    tallies = list(Tally.objects.all())
    endings = [status for status in Job.Status.values if status not in Job.UNFINISHED]
    for kind, status in product(Job.Kind.values, endings):
        own = [tally for tally in tallies if (tally.kind, tally.status) == (kind, status)]
        buckets = [
            (str(edge), sum(tally.jobs for tally in own if tally.bucket <= place))
            for place, edge in enumerate([*map(float, BUCKETS_S), "+Inf"])
        ]
        family.add_metric([kind, status], buckets, sum(tally.seconds for tally in own))
    return family


def _queues() -> Iterator[Metric]:
    jobs = Gauge("nullguard_jobs", "Jobs that have not ended.", labels=["queue", "status"])
    wait = Gauge("nullguard_oldest_wait_seconds", "The oldest queued job's age.", labels=["queue"])
    workers = Gauge("nullguard_workers", "Live workers that take a queue.", labels=["queue"])
    now, live = timezone.now(), list(health.live_workers())
    for queue in QUEUES:
        workers.add_metric([queue], sum(queue in worker.queues for worker in live))
        for status in Job.UNFINISHED:
            found = Job.objects.filter(status=status, queue=queue).aggregate(
                count=Count("id"), oldest=Min("created_at")
            )
            jobs.add_metric([queue, status], found["count"])
            if status == Job.Status.QUEUED:
                wait.add_metric([queue], (now - (found["oldest"] or now)).total_seconds())
    yield from (jobs, wait, workers)
