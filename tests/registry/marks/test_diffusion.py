"""The diffusion mode, as a user and a worker meet it."""

from dataclasses import replace
from datetime import timedelta

import pytest
import torch
from django.utils import timezone

from registry.infra.queue import GPU_QUEUE
from registry.models import Asset, Job, Worker
from registry.services.custody import blobs
from registry.services.custody.blobs import File
from registry.services.jobs import jobs
from registry.services.lookups import catalogue, lookups
from registry.services.marks import marking, modes
from tests.registry.in_process import run_here
from tests.registry.support import eventually, finish, is_stored, result_of, stripped, unreadable
from watermark_engine.marking.field import Fields
from watermark_engine.presets import PRESETS
from workers import diffusion

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA device.")


def test_the_real_networks_mark_a_picture_without_holding_up_other_work(member, new_picture):
    slow = member.send("marks/", new_picture(256, 256), headers={"Prefer": ""}, mode="diffusion")
    row = Job.objects.filter(id=slow.json()["id"])
    eventually(lambda: row.get().status != "queued")

    (quick,) = member.mark(new_picture(256, 256))["copies"]
    (copy,) = result_of(finish(member.api, slow))["copies"]

    if not torch.cuda.is_available():
        assert row.get().worker != Job.objects.get(copies=quick["id"]).worker
    limit = PRESETS["standard"].limit
    assert (copy["mode"], copy["meter"], quick["meter"]) == ("diffusion", "lpips-vgg", "estimate")
    assert 0 < copy["lpips"] <= limit.lpips
    assert copy["psnr"] >= limit.psnr
    answer = member.lookup(stripped(member.download(copy)))
    assert [match["copy"] for match in answer["matches"]] == [copy["id"]]


def test_where_no_worker_has_the_extra_the_mode_is_declined_with_the_fix(member, new_picture):
    able = list(Worker.objects.filter(diffusion=True).values_list("name", flat=True))
    Worker.objects.update(diffusion=False)
    try:
        if modes.diffusion_runs_on() == "gpu":
            pytest.skip("A worker on a GPU takes the queue.")
        response = member.send("marks/", new_picture(), mode="diffusion")
    finally:
        Worker.objects.filter(name__in=able).update(diffusion=True)

    assert (response.status_code, response.json()["code"]) == (400, "mode_unavailable")
    assert '".[diffusion]"' in response.json()["detail"]
    assert not member.user.jobs.exists()


class Networks:
    """Stands in for the slow networks, to show what a worker asks of them."""

    def __init__(self, shortages=0):
        self.shortages, self.batches = shortages, []

    def survey(self, views, profile):
        self.batches.append(len(views))
        if len(self.batches) <= self.shortages:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return [PlainSurvey(view) for view in views]


class PlainSurvey:
    def __init__(self, view):
        self.view = view

    def fields(self, profile, keep_reference):
        fields = Fields.fast(self.view, profile, keep_reference)
        return replace(fields, mask=fields.mask.flip(-1))

    def redrawn(self, view):
        return view


@pytest.fixture
def waiting(member, monkeypatch):
    """Makes jobs that only a worker in the test's own process takes."""
    monkeypatch.setattr(jobs, "nudge", lambda job: None)
    monkeypatch.setattr(jobs, "RESEND_AFTER", timedelta(hours=1))
    # Under another name, the queue does not wake the registry's own worker for it.
    for module in ("registry.services.marks.marking", "workers.runner"):
        monkeypatch.setattr(f"{module}.GPU_QUEUE", f"{GPU_QUEUE} of a test")

    def make(data, mode="diffusion"):
        return marking.mark(member.user, File("a.png", data), marking.Options(mode=mode))

    yield make
    member.user.jobs.filter(finished_at=None).update(status="failed", finished_at=timezone.now())


def test_waiting_jobs_share_one_batch_and_a_bad_file_spoils_only_its_own(
    waiting, member, new_picture, monkeypatch
):
    networks, pictures = Networks(), [new_picture(256, 256) for _ in range(3)]
    monkeypatch.setattr(diffusion, "_backbone", lambda device: networks)
    monkeypatch.setattr(diffusion, "batch_size", lambda device: 8)
    sent = [waiting(data) for data in (pictures[0], pictures[1][:2000], *pictures[1:])]

    run_here(sent[0], "cpu")

    ended = [Job.objects.get(id=job.id).status for job in sent]
    assert (ended, networks.batches) == (["succeeded", "refused", "succeeded", "succeeded"], [3])
    copy = member.get(f"jobs/{sent[-1].id}/")["result"]["copies"][0]
    assert member.lookup(member.download(copy))["matches"][0]["copy"] == copy["id"]


@pytest.mark.parametrize(("shortages", "last_device"), [(1, "cpu:0"), (2, "cpu")])
def test_a_job_that_runs_out_of_memory_is_tried_again_and_at_last_on_the_cpu(
    waiting, new_picture, monkeypatch, shortages, last_device
):
    networks, asked = Networks(shortages), []
    monkeypatch.setattr(diffusion, "_backbone", lambda device: asked.append(device) or networks)

    # Another name for the CPU plays the part of the GPU.
    job = run_here(waiting(new_picture(256, 256)), "cpu:0")

    assert (job.status, job.attempt, job.copies.count()) == ("succeeded", 1, 1)
    assert asked == ["cpu:0"] * shortages + [last_device]


def test_later_copies_in_the_other_mode_share_a_mask_that_goes_with_their_asset(
    waiting, member, new_picture, monkeypatch
):
    monkeypatch.setattr(diffusion, "_backbone", lambda device: Networks())
    asset = Asset.objects.get(id=member.mark(new_picture())["asset"])

    def later(mode):
        job = marking.mark_again(member.user, asset, {"mode": mode}, recipients=["A", "B"])
        return list(run_here(job).copies.all())

    def masks(copies):
        proofs = catalogue.proofs([str(asset.id)])[str(asset.id)]
        return [proofs[str(copy.id)].mask for copy in copies]

    alike, unlike = later("fast"), later("diffusion")

    (mask,) = {copy.mask for copy in unlike}
    assert (mask.pending, mask.expires_at) == (False, None)
    assert (masks(alike), masks(unlike)) == ([None] * 2, [blobs.read(mask)] * 2)
    answer = member.lookup(stripped(blobs.read(unlike[0].file)))
    assert [match["copy"] for match in answer["matches"]] == [str(unlike[0].id)]
    with unreadable(mask):
        assert masks(unlike) == [None] * 2
    member.api.delete(f"assets/{asset.id}/").raise_for_status()
    assert not is_stored(mask)


@needs_cuda
@pytest.mark.parametrize(("marker", "reader"), [("cuda", "cpu"), ("cpu", "cuda")])
@pytest.mark.parametrize("mode", marking.MODES)
def test_a_mark_made_on_one_device_is_read_on_the_other(
    waiting, member, new_picture, mode, marker, reader
):
    copy = run_here(waiting(new_picture(), mode), marker).copies.get()
    suspect = File("suspect.jpg", stripped(blobs.read(copy.file)))

    lookup = run_here(lookups.look_up(member.user, suspect), reader)

    assert [match["copy"] for match in lookup.finding["matches"]] == [str(copy.id)]
