"""Cancelling jobs from the pages that show them."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize

from registry.errors import Conflict
from registry.models import Job
from registry.services.accounts import users
from registry.services.jobs import cancelling, jobs
from registry.web.base import SignedIn, admin_page, page


@page
def cancel(request: SignedIn, id: UUID) -> HttpResponse:
    job = jobs.get(request.user, id)
    if request.method == "POST":
        try:
            cancelling.cancel(request.user, id)
        except Conflict as conflict:
            messages.info(request, conflict.detail)
    if job.kind == Job.Kind.LOOKUP:
        return redirect("answer", id)
    in_batch = job.batch and job.user == request.user
    return redirect("batch", job.batch) if in_batch else redirect("mark-history")


@page
def cancel_batch(request: SignedIn, id: UUID) -> HttpResponse:
    if request.method == "POST":
        _report(request, cancelling.cancel_all(request.user, request.user, id))
    return redirect("batch", id)


@admin_page
def cancel_users(request: SignedIn, id: UUID) -> HttpResponse:
    if request.method == "POST":
        _report(request, cancelling.cancel_all(request.user, users.get(request.user, id)))
    return redirect("admin-user", id)


def _report(request: SignedIn, count: int) -> None:
    if count:
        messages.success(request, f"{count:,} job{pluralize(count, ' was,s were')} cancelled.")
    else:
        messages.info(request, "Every job had already ended, so none was cancelled.")
