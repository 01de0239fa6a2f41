from typing import Any
from uuid import UUID

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from registry.models import Job
from registry.services import (
    answers,
    assets,
    invitations,
    jobs,
    keys,
    lookups,
    marking,
    recipients,
    users,
)
from registry.services.blobs import File
from registry.services.errors import Declined
from watermark_engine.presets import DEFAULT_PRESET, PRESETS

KEY_ACTIONS = {"retire": keys.retire, "revoke": keys.revoke}


def join(request: HttpRequest, token: str) -> HttpResponse:
    invitation = invitations.by_token(token)
    if request.method == "POST":
        invitations.accept(
            token, request.POST.get("username", ""), request.POST.get("password", "")
        )
        return redirect("account_login")
    return render(request, "join.html", {"invitation": invitation})


@login_required
def mark(request: Any) -> HttpResponse:
    if request.method == "POST":
        options = marking.Options(preset=request.POST.get("preset") or DEFAULT_PRESET)
        names = recipients.from_pasted(request.POST.get("recipients", ""))
        started = marking.mark(request.user, _upload(request), options, recipients=names)
        return redirect("job", started.id)
    return render(request, "mark.html", {"presets": PRESETS, "default": DEFAULT_PRESET})


@login_required
def lookup(request: Any) -> HttpResponse:
    if request.method == "POST":
        return redirect("job", lookups.look_up(request.user, _upload(request)).id)
    return render(request, "lookup.html")


@login_required
def job(request: Any, id: UUID) -> HttpResponse:
    shown = jobs.wait(jobs.get(request.user, id), 2)
    context = {"job": shown, "copies": assets.search_copies(request.user, job=id)}
    if shown.kind == Job.Kind.LOOKUP and shown.status == Job.Status.SUCCEEDED:
        context["answer"] = answers.answer(request.user, shown)
    return render(request, "job.html", context)


@login_required
def key_list(request: Any) -> HttpResponse:
    if request.method == "POST":
        if change := KEY_ACTIONS.get(request.POST.get("action")):
            change(request.user, keys.get(request.user, request.POST.get("key", "")))
        else:
            keys.issue(request.user, users.get(request.user, request.POST.get("user", "")))
        return redirect("keys")
    everyone = users.search(request.user) if request.user.is_admin else []
    return render(request, "keys.html", {"keys": keys.search(request.user), "users": everyone})


def _upload(request: Any) -> File:
    if "image" not in request.FILES:
        raise Declined("invalid", "Choose a picture.")
    return File(request.FILES["image"].name, request.FILES["image"].read())
