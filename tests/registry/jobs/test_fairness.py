"""Users share the workers' time, and a long job keeps its progress when it stops."""

from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from registry.infra.database import writing
from registry.models import Blob, Copy, Draft, Job
from registry.services.custody import blobs
from registry.services.custody.blobs import File
from registry.services.jobs import fairness, waiting
from registry.services.lookups import lookups
from registry.services.marks import marking
from tests.registry.in_process import left_waiting, run_here
from tests.registry.support import eventually, stripped
from watermark_engine.marking.field import Fields
from watermark_engine.marking.marker import Marker
from workers import runner


@pytest.fixture
def queue(server):
    """One that only this test takes jobs from."""
    name = uuid4().hex[:16]
    with left_waiting(queue=name):
        yield name
    Job.objects.filter(queue=name, finished_at=None).update(status="failed")


def send(person, **fields):
    return Job.objects.create(kind="lookup", user=person.user, **fields)


@writing()
def has_had(person, seconds):
    fairness.charge(Job(user=person.user, step_at=timezone.now() - timedelta(seconds=seconds)))


def order(queue):
    taken = []
    while job := fairness.first(fairness.ready([queue]).exclude(id__in=[j.id for j in taken])):
        taken.append(job)
    return taken


def test_whoever_has_had_least_goes_first_however_late_they_came(queue, member, new_person):
    greedy = new_person()
    flood, polite = [send(greedy, awaited=True) for _ in range(3)], send(member, awaited=True)
    has_had(greedy, 5)

    assert order(queue) == [polite, *flood]


def test_a_person_who_waits_goes_before_a_batch_but_cannot_starve_it(queue, member, new_person):
    batch, own_batch, awaited = send(new_person()), send(member), send(member)
    has_had(member, 3)
    assert order(queue) == [batch, own_batch, awaited]

    waiting.wait(awaited, 2 * waiting.MOMENT_S)
    assert order(queue) == [awaited, batch, own_batch]

    has_had(member, 30)
    assert order(queue) == [batch, awaited, own_batch]


def mark(person, picture, names):
    return marking.mark(person.user, File("a.png", picture), marking.Options(), recipients=names)


@pytest.fixture
def made(monkeypatch):
    """The id of each copy as it is marked. After each, the next of `made.then` is called."""

    class Made(list):
        then = iter(())

    def marked(self, proof, serial):
        copy = original(self, proof, serial)
        ids.append(proof.copy_id)
        next(ids.then, lambda: None)()
        return copy

    ids, original = Made(), Marker.mark
    monkeypatch.setattr(Marker, "mark", marked)
    return ids


def test_a_long_job_makes_way_for_others_and_makes_no_copy_twice(
    queue, made, member, new_person, new_picture, monkeypatch
):
    monkeypatch.setattr(runner, "_had_its_turn", lambda attempt: True)
    other, others = new_person(), []
    long = mark(member, new_picture(), list("abcd"))
    made.then = iter(
        [
            lambda: others.append(lookups.look_up(other.user, File("a", new_picture()))),
            lambda: others.append(mark(other, new_picture(), list("opqrstuvwxyz"))),
        ]
    )
    has_had(member, 60)

    run_here(long, queues=[queue])

    assert (long.status, long.steps_done, member.user.assets.count()) == ("queued", 2, 0)
    assert Job.objects.get(id=others[0].id).status == "succeeded"
    assert order(queue) == [others[1], long]
    assert run_here(long).status == "succeeded"
    assert [copy.id.bytes for copy in long.copies.order_by("created_at")] == made
    assert not Draft.objects.filter(job=long).exists()


def test_a_users_own_lookups_do_not_keep_the_worker_from_someone_elses_long_job(
    queue, member, new_person, new_picture, monkeypatch
):
    monkeypatch.setattr(runner, "_had_its_turn", lambda attempt: True)
    own = lookups.look_up(member.user, File("a", new_picture()))
    long = mark(member, new_picture(), list("ab"))
    other = mark(new_person(), new_picture(), list("opqrstuvwxyz"))
    has_had(member, 60)

    run_here(long, queues=[queue])

    assert order(queue) == [other, own, long]


def test_copies_from_before_a_break_are_traced_though_the_next_attempt_has_another_mask(
    queue, made, member, new_picture, monkeypatch
):
    job = mark(member, new_picture(), list("abc"))
    made.then = iter([lambda: None, lambda: 1 / 0])
    assert (run_here(job).status, job.steps_done) == ("queued", 1)
    blobs.erase_unwanted()

    # As another device or another release might give.
    fast = Fields.fast
    monkeypatch.setattr(Fields, "fast", lambda view, *rest: fast(view[::-1].copy(), *rest))
    assert run_here(job).status == "succeeded"

    copies = member.get(f"jobs/{job.id}/")["result"]["copies"]
    assert [bool(job.copies.get(id=one["id"]).mask) for one in copies] == [False, True, True]
    for copy in copies[:2]:
        (match,) = member.lookup(stripped(member.download(copy)))["matches"]
        assert (match["copy"], match["recipient"]) == (copy["id"], copy["recipient"])
    eventually(lambda: not Blob.objects.filter(owner=member.user, pending=True).exists())


def test_a_draft_whose_serial_another_copy_has_taken_is_made_again(
    queue, made, member, new_picture
):
    taken = Copy.objects.get(id=member.mark(new_picture())["copies"][0]["id"]).serial
    job = mark(member, new_picture(), list("ab"))
    made.then = iter([lambda: None, lambda: 1 / 0])
    draft = run_here(job).drafts.get()
    job.drafts.update(serial=taken, fields=draft.fields | {"serial": taken})

    assert (run_here(job).status, job.copies.count()) == ("succeeded", 2)
