"""The row is the truth: a job ends exactly once, whatever happens to messages and workers."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.utils import timezone

from registry.infra.database import writing
from registry.models import Blob, Job
from registry.services.custody import blobs
from registry.services.jobs import jobs, leases
from tests.registry.support import eventually, is_stored, result_of


@pytest.fixture
def unsent(member, new_picture):
    """Makes a lookup whose message was never sent. The sweeper leaves it until it is due."""

    def make(due_in=timedelta(hours=1), **fields):
        upload = blobs.put(new_picture(128, 128))
        due_at = timezone.now() + due_in
        return Job.objects.create(
            kind=Job.Kind.LOOKUP,
            user=member.user,
            upload=upload,
            due_at=due_at,
            ready_at=due_at,
            **fields,
        )

    yield make
    member.user.jobs.all().delete()


def ended(job):
    return eventually(lambda: Job.objects.filter(id=job.id).exclude(finished_at=None).first())


def test_a_job_whose_message_was_lost_still_runs(unsent):
    job = ended(unsent(due_in=timedelta(0)))

    assert (job.status, job.attempt) == ("succeeded", 1)


def test_a_worker_that_is_busy_needs_no_message_for_the_next_job(unsent):
    lost, sent = unsent(), unsent()
    Job.objects.filter(id__in=[lost.id, sent.id]).update(ready_at=None)

    jobs.nudge(sent)

    assert ended(lost).status == "succeeded"


def test_a_repeated_message_runs_nothing_twice(unsent):
    job, later = unsent(timedelta(0)), unsent(timedelta(0))

    for nudged in (job, job, job, later):
        jobs.nudge(nudged)
    ended(later)

    assert ended(job).attempt == 1


def test_a_dead_workers_job_is_tried_again_but_only_three_times(unsent):
    once, thrice = (
        unsent(timedelta(0), status="running", attempt=n, failures=n - 1, worker=f"lost:{n}")
        for n in (1, 3)
    )

    assert (ended(once).status, ended(once).attempt) == ("succeeded", 2)
    assert (ended(thrice).status, ended(thrice).error_code) == ("failed", "internal_error")
    eventually(lambda: not Blob.objects.filter(id=thrice.upload_id).exists())


def test_only_one_of_many_claims_wins(unsent):
    job = unsent()

    with ThreadPoolExecutor(8) as pool:
        claims = list(pool.map(leases.claim, [job.id] * 8))

    assert sum(claim is not None for claim in claims) == 1


def test_an_attempt_that_lost_its_lease_records_nothing(unsent):
    stale = leases.claim(unsent().id)
    with writing():
        leases.retry_or_fail(stale)
        current = leases.claim(stale.id)

    with pytest.raises(leases.LeaseLost), leases.succeeding(stale):
        pass

    with leases.succeeding(current):
        pass
    assert ended(current).attempt == 2


def test_a_file_whose_use_was_never_recorded_is_swept_away(server):
    orphan, kept = blobs.put(b"orphan"), blobs.put(b"kept")
    assert orphan.expires_at is not None

    blobs.keep([kept.id])
    Blob.objects.filter(id=orphan.id).update(expires_at=timezone.now())

    eventually(lambda: not is_stored(orphan))
    assert blobs.read(Blob.objects.get(id=kept.id)) == b"kept"


def test_a_repeated_request_returns_its_first_job(member, new_person, new_picture):
    picture, once = new_picture(), {"Idempotency-Key": "order-17"}

    with ThreadPoolExecutor(4) as pool:
        sent = list(pool.map(lambda _: member.job("marks/", picture, headers=once), range(4)))

    assert len({job["id"] for job in sent}) == 1
    assert len(result_of(sent[0])["copies"]) == 1
    assert member.user.assets.get().sha256 == hashlib.sha256(picture).hexdigest()
    assert member.send("marks/", picture, headers=once, recipient="Acme").status_code == 409
    assert member.send("marks/", new_picture(), headers=once).status_code == 409
    assert new_person().job("marks/", picture, headers=once)["id"] != sent[0]["id"]
