"""A job stops when it is cancelled, and when its key, its user or its asset goes."""

import os
import signal
import subprocess
from uuid import uuid4

import pytest

from registry.models import AuditEvent, Blob, Copy, Draft, Job, Scope, Worker
from registry.services.accounts import tokens
from registry.services.custody.blobs import File
from registry.services.jobs import cancelling, leases
from registry.services.marks import marking
from tests.registry.in_process import left_waiting, run_here
from tests.registry.support import NULLGUARD, PATIENCE_S, eventually, finish, nullguard, result_of

CROWD = [f"Desk {number}" for number in range(3000)]
NO_WAIT = {"Prefer": ""}


@pytest.mark.parametrize(
    ("by_admin", "method", "path", "ending"),
    [
        (False, "DELETE", "jobs/{job}/", ("cancelled", "cancelled")),
        (True, "POST", "keys/{key}/revoke/", ("refused", "key_inactive")),
        (True, "DELETE", "users/{user}/", ("cancelled", "user_disabled")),
        (False, "DELETE", "assets/{asset}/", ("refused", "asset_deleted")),
    ],
)
def test_a_running_job_stops_and_leaves_nothing(
    member, admin, new_picture, by_admin, method, path, ending
):
    asset = member.mark(new_picture(256, 256))["asset"]
    sent = member.api.post(f"assets/{asset}/copies/", data={"recipient": CROWD}, headers=NO_WAIT)
    job = sent.raise_for_status().json()["id"]
    eventually(Draft.objects.filter(job=job).exists)

    path = path.format(job=job, key=member.key.id, user=member.id, asset=asset)
    (admin if by_admin else member).api.request(method, path).raise_for_status()

    row = Job.objects.get(id=job)
    assert (row.status, row.error_code, row.request) == (*ending, {})
    eventually(lambda: not Worker.objects.exclude(lost_step_at=None).exists())
    eventually(lambda: not Blob.objects.filter(owner=member.user, pending=True).exists())
    assert not (Draft.objects.filter(job=job).exists() or Copy.objects.filter(job=job).exists())


def waiting_mark(person, picture, **asked):
    with left_waiting():
        return marking.mark(person.user, File("picture.png", picture), marking.Options(), **asked)


def test_cancelling_can_be_repeated_and_frees_the_idempotency_key(member, new_picture):
    job = waiting_mark(member, picture := new_picture(), idempotency_key="7")

    for _ in range(2):
        assert member.api.delete(f"jobs/{job.id}/").json()["status"] == "cancelled"

    assert not Blob.objects.filter(id=job.upload_id).exists()
    again = member.job("marks/", picture, headers={"Idempotency-Key": "7"})
    assert len(result_of(again)["copies"]) == 1
    assert member.api.delete(again["url"]).json()["code"] == "job_finished"


def test_cancelling_needs_the_jobs_own_scope_and_an_admins_is_audited(member, admin, new_picture):
    job = waiting_mark(member, new_picture())

    def status(person, scope):
        headers = {"Authorization": f"Bearer {tokens.create(person.user, 'one', [scope])[1]}"}
        return person.api.delete(f"jobs/{job.id}/", headers=headers).status_code

    assert status(member, Scope.READ) == status(member, Scope.LOOKUP) == 403
    assert (status(admin, Scope.MARK), status(admin, Scope.ADMIN)) == (403, 200)
    assert AuditEvent.objects.get(target=job.id).actor == admin.user


def test_the_time_limit_still_holds_for_a_cancelled_job_that_hangs(member, new_picture):
    job = leases.claim(waiting_mark(member, new_picture()).id)
    worker = Worker(name=job.worker, device="cpu", queues=[], diffusion=False)
    worker.save()

    cancelling.cancel(member.user, job.id)

    assert leases.latest_step(job.worker) == job.step_at
    worker.delete()


def test_after_a_rotation_marks_that_named_no_key_use_the_new_one(member, admin, new_picture):
    picture, once = new_picture(), {"headers": {"Idempotency-Key": "7"}, "key": str(member.key.id)}
    done = member.job("marks/", picture, **once)
    unnamed, named = waiting_mark(member, picture), waiting_mark(member, picture, key=member.key.id)

    new = admin.api.post(f"keys/{member.key.id}/rotate/").raise_for_status().json()["id"]

    assert str(run_here(unnamed).copies.get().key_id) == new
    assert run_here(named).error_code == "key_inactive"
    assert member.job("marks/", picture, **once)["id"] == done["id"]


def test_a_rotation_in_the_middle_of_a_job_leaves_no_copy_with_the_old_key(
    member, admin, new_picture
):
    sent = member.send("marks/", new_picture(256, 256), headers=NO_WAIT, recipient=CROWD[:12])
    eventually(Draft.objects.filter(job=sent.json()["id"]).exists)

    new = admin.api.post(f"keys/{member.key.id}/rotate/").raise_for_status().json()["id"]

    copies = result_of(finish(member.api, sent))["copies"]
    assert [copy["key"] for copy in copies] == [new] * 12
    assert member.lookup(member.download(copies[0]))["matches"][0]["key"] == new


def test_the_command_cancels_a_batch_and_no_other_job(server, member, new_picture):
    batch, picture = uuid4(), new_picture()
    sent = [waiting_mark(member, picture, batch=one) for one in (batch, batch, None)]

    done = nullguard(
        "cancel", "--batch", batch, "--server", server.url, NULLGUARD_TOKEN=member.token
    )

    assert done.stdout == "2 cancelled\n"
    assert [Job.objects.get(id=job.id).finished for job in sent] == [True, True, False]
    cancelling.cancel_all(member.user, member.user)


def test_ctrl_c_cancels_the_commands_job(server, member, new_picture, tmp_path):
    (tmp_path / "a.png").write_bytes(new_picture(256, 256))
    command = [NULLGUARD, "mark", "a.png", "--server", server.url, *(f"-r{n}" for n in CROWD)]
    environment = os.environ | {"NULLGUARD_TOKEN": member.token}
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        env=environment,
        # A shell ignores the signal in what it runs in the background.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        eventually(member.user.jobs.exists)
        process.send_signal(signal.SIGINT)
        process.wait(PATIENCE_S)

    assert member.user.jobs.get().status == "cancelled"
