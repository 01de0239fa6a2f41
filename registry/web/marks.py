"""Marking pictures, and following the jobs that do it."""

import json
from uuid import UUID, uuid4

from django.conf import settings
from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string

from registry.errors import Declined, NotFound
from registry.http.paging import page_of
from registry.models import Asset, Job, Key
from registry.services.accounts import keys
from registry.services.jobs import batches, jobs, limits, waiting
from registry.services.library import assets
from registry.services.marks import marking
from registry.services.visibility import Sight
from registry.web.base import BRIEF_WAIT_S, SignedIn, page, posted, shown_on
from registry.web.forms.marks import MarkForm, MoreCopiesForm
from registry.web.forms.recipients import RecipientsForm
from watermark_engine.presets import PRESETS


@page
def mark(request: SignedIn) -> HttpResponse:
    usable = list(keys.search(request.user, request.user.id, Key.Status.ACTIVE))
    context = {
        "form": MarkForm(request.user, usable),
        "keys": usable,
        "batch": uuid4(),
        # The script puts each asset's own id in its place.
        "any_id": UUID(int=0),
        "need_reference": [name for name, one in PRESETS.items() if not one.carries_serial],
        "max_bytes": settings.MAX_UPLOAD_BYTES,
    }
    return render(request, "marks/mark.html", context)


@page
def more_copies(request: SignedIn, id: UUID) -> HttpResponse:
    shown = assets.get(request.user, id, Sight.CONTROL)
    assets.require_original(shown)
    form = posted(request, MoreCopiesForm, actor=request.user, asset=shown, initial=shown.options)
    if form.is_valid():
        with shown_on(form):
            return redirect(
                "batch", waiting.wait(_copies_job(request, shown, form), BRIEF_WAIT_S).batch
            )
    return render(request, "marks/more_copies.html", {"asset": shown, "form": form})


def _copies_job(request: SignedIn, asset: Asset, form: MoreCopiesForm) -> Job:
    batch = form.batch
    if sent_before := jobs.search(request.user, batch=batch).exclude(idempotency_key="").first():
        return sent_before
    if form.everyone and not form.names:
        raise Declined("second_copy", "Nothing was made: everyone here has a copy already.")
    job = marking.mark_again(
        request.user,
        asset,
        form.changes,
        recipients=form.names,
        second_copies=form.cleaned_data["second_copies"],
        batch=batch,
        idempotency_key=str(batch),
    )
    if form.names != form.everyone:
        messages.info(request, f"{form.about_repeats} No second copy was made.")
    return job


@page
def read_recipients(request: SignedIn) -> HttpResponse:
    """The names in a list, so that they can be checked before anything is made."""
    id = request.GET.get("asset")
    shown = assets.get(request.user, id, Sight.CONTROL) if id else None
    form = RecipientsForm(request.POST, request.FILES, actor=request.user, asset=shown)
    reading = {
        "problems": [str(problem) for some in form.errors.values() for problem in some],
        "names": form.names,
        "summary": form.summary,
        "html": render_to_string("parts/recipients_reading.html", {"form": form}),
    }
    return JsonResponse(reading)


@page
def history(request: SignedIn) -> HttpResponse:
    marks = jobs.search(request.user, Job.Kind.MARK).select_related("asset").defer("request")
    rows = page_of(request, (marks, batches.without_job(request.user)))
    return render(request, "marks/history.html", {"page": rows})


@page
def batch(request: SignedIn, id: UUID) -> HttpResponse:
    if request.method == "POST":
        return _announce(request, id)
    marks = jobs.search(request.user, Job.Kind.MARK, batch=id)
    others = batches.without_job(request.user, id)
    counts = dict(marks.order_by().values_list("status").annotate(Count("id")))
    if not (total := sum(counts.values()) + others.count()):
        raise NotFound("batch")
    unfinished = sum(counts.get(one, 0) for one in Job.UNFINISHED)
    absent = others.filter(error_detail="").count()
    newest = None if unfinished else assets.search_copies(request.user, batch=id).first()
    rows = (marks.select_related("asset").defer("request"), others)
    context = {
        "batch": id,
        "page": page_of(request, rows, "created_at"),
        "total": total,
        "waiting": unfinished,
        "finished": total - unfinished - absent,
        "marked": counts.get(Job.Status.SUCCEEDED, 0),
        "absent": absent,
        # Only the marking page says beforehand which files it will send.
        "may_lack_files": marks.exclude(sha256="").exists()
        and not request.user.batch_files.filter(batch=id, announced=True).exists(),
        "newest": newest,
    }
    return render(request, "marks/batch.html", context)


def _announce(request: SignedIn, id: UUID) -> HttpResponse:
    """Takes the name and size of each file, and answers with an Idempotency-Key for each."""
    try:
        limits.admit_user(request.user)
        files = [(str(name), int(size)) for name, size in json.loads(request.body)]
        return JsonResponse(
            {"keys": [file.id for file in batches.announce(request.user, id, files)]}
        )
    except Declined as declined:
        return JsonResponse({"detail": declined.detail}, status=declined.status)
    except (ValueError, TypeError, OverflowError):
        return JsonResponse({"detail": "The list of files is malformed."}, status=400)
