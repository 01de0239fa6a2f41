"""Asking whose copy a picture is, with an account or without one."""

import re
from typing import Any
from uuid import UUID

from allauth.account.adapter import get_adapter
from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache

from registry.credentials.certificates import describe
from registry.errors import Gone
from registry.http.paging import page_of
from registry.models import Job
from registry.services.custody.uploads import Upload
from registry.services.jobs import jobs, waiting
from registry.services.library import assets
from registry.services.lookups import answers, lookups, overlays, wording
from registry.services.lookups.answer_shapes import Sighting
from registry.services.lookups.outlines import changed_on_registered, shared_region
from registry.services.reports import reports
from registry.services.site import site
from registry.services.upkeep.sweeper import PUBLIC_ANSWER_LIFETIME
from registry.services.visibility import Viewer
from registry.web.base import BRIEF_WAIT_S, SignedIn, page, posted, shown_on
from registry.web.forms.fields import Filters

# Each row loads its suspect's preview.
HISTORY_PAGE_SIZE = 10
# Alone, or in the address of the asset's page.
ASSET_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class SuspectForm(forms.Form):
    image = forms.FileField(allow_empty_file=True, error_messages={"required": "Choose a picture."})


@page
def lookup(request: SignedIn) -> HttpResponse:
    form, id = posted(request, SuspectForm), request.GET.get("asset")
    named = assets.get(request.user, id) if id else None
    if form.is_valid():
        with shown_on(form, "image"):
            return redirect("answer", lookups.look_up(request.user, _suspect(form), asset=id).id)
    earlier = jobs.search(request.user, Job.Kind.LOOKUP).select_related("upload").defer("finding")
    context = {
        "form": form,
        "named": named,
        "page": page_of(request, earlier, size=HISTORY_PAGE_SIZE),
        "max_bytes": settings.MAX_UPLOAD_BYTES,
        "kept_days": settings.SUSPECT_LIFETIME.total_seconds() / 86400,
    }
    return render(request, "lookups/lookup.html", context)


@page
def answer(request: SignedIn, id: UUID) -> HttpResponse:
    job = jobs.get(request.user, id, Job.Kind.LOOKUP)
    if request.method == "POST":
        asset, copy = request.POST.get("asset", ""), request.POST.get("copy") or None
        return redirect("answer-overlay", overlays.request(request.user, job, asset, copy).id)
    context = _answered(request.user, job)
    if found := context.get("answer"):
        context |= {
            "matches": [_drawn(seen) for seen in found["matches"]],
            "recognised": [_drawn(seen) for seen in found["recognised"]],
            "suspect_kept": "suspect" in jobs.kept_pictures(context["job"]),
            "named": lookups.named_asset(request.user, context["job"]),
            "fingerprint": describe(site.chains()[0])["fingerprint"],
        }
    return render(request, "lookups/answer.html", context)


@page
def overlay(request: SignedIn, id: UUID) -> HttpResponse:
    job = waiting.wait(jobs.get(request.user, id, Job.Kind.OVERLAY), BRIEF_WAIT_S)
    lookup = jobs.get(request.user, str(job.lookup_id))
    context: dict[str, Any] = {"job": job, "lookup": lookup}
    if drawn := overlays.result(request.user, job):
        seen = overlays.sighting(request.user, lookup, str(job.asset_id), job.request["copy"])
        context |= {"overlay": drawn, "summary": seen["summary"]}
    return render(request, "lookups/overlay.html", context)


@page
def choose_asset(request: SignedIn, id: UUID) -> HttpResponse:
    """Look a suspect up again, this time naming the picture that it may be from."""
    job = jobs.get(request.user, id, Job.Kind.LOOKUP)
    if request.method == "POST":
        chosen = assets.get(request.user, request.POST.get("asset", ""))
        try:
            return redirect("answer", lookups.look_again(request.user, job, chosen.id).id)
        except Gone:
            messages.info(request, "The suspect is no longer kept, so choose its file again.")
            return redirect(f"{reverse('lookup')}?asset={chosen.id}")
    filters = Filters(request.GET)
    q = filters.chosen.get("q", "")
    pasted = ASSET_ID.search(q)
    found = assets.search(request.user, q), assets.with_id(request.user, pasted and pasted[0])
    context = {"job": job, "filters": filters, "page": page_of(request, found)}
    return render(request, "lookups/choose_asset.html", context)


@never_cache
def public(request: HttpRequest) -> HttpResponse:
    lookups.require_public()
    form = posted(request, SuspectForm)
    if form.is_valid():
        lookups.admit_public(get_adapter().get_client_ip(request))
        with shown_on(form, "image"):
            return redirect("public-answer", lookups.look_up_publicly(_suspect(form)).id)
    context = {"form": form, "max_bytes": settings.MAX_PUBLIC_UPLOAD_BYTES}
    return render(request, "lookups/public.html", context)


@never_cache
def public_answer(request: HttpRequest, id: UUID) -> HttpResponse:
    context = _answered(None, lookups.public_job(id))
    context["kept_minutes"] = PUBLIC_ANSWER_LIFETIME.seconds // 60
    return render(request, "lookups/public_answer.html", context)


def _suspect(form: SuspectForm) -> Upload:
    return form.cleaned_data["image"].upload


def _answered(viewer: Viewer, job: Job) -> dict[str, Any]:
    job = waiting.wait(job, BRIEF_WAIT_S)
    if job.status != Job.Status.SUCCEEDED:
        return {"job": job}
    found = answers.answer(viewer, job)
    altered = answers.shows_alteration(found)
    return {"job": job, "answer": found, "altered": altered, "limits": reports.LIMITS}


def _drawn(seen: Sighting) -> dict[str, Any]:
    on_suspect, on_registered = shared_region(seen["corners"], seen["outline"])
    return {
        **seen,
        "on_suspect": on_suspect,
        "on_registered": on_registered,
        "changed_on_registered": changed_on_registered(seen["corners"], seen["changed"]),
        "comparison": list(wording.comparison(seen)),
    }
