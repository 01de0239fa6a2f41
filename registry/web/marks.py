"""Marking pictures, and following the jobs that do it."""

from uuid import UUID, uuid4

from django.conf import settings
from django.db.models import Count
from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect, render

from registry.models import Job, Key
from registry.paging import page_of
from registry.services import assets, jobs, keys, marking
from registry.services.errors import NotFound
from registry.services.visibility import Sight
from registry.web.base import BRIEF_WAIT_S, SignedIn, page, posted, shown_on
from registry.web.forms.marks import CopiesForm, MarkForm, RecipientsForm
from watermark_engine.presets import PRESETS


@page
def mark(request: SignedIn) -> HttpResponse:
    usable = list(keys.search(request.user, request.user.id, Key.Status.ACTIVE))
    context = {
        "form": MarkForm(usable),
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
    marking.require_original(shown)
    form = posted(request, CopiesForm, initial=shown.options)
    if form.is_valid():
        with shown_on(form):
            changes = {name: form.cleaned_data[name] for name in ("preset", "mode", "format")}
            names = form.cleaned_data["names"]
            job = marking.mark_again(request.user, shown, changes, recipients=names, batch=uuid4())
            return redirect("batch", jobs.wait(job, BRIEF_WAIT_S).batch)
    return render(request, "marks/more_copies.html", {"asset": shown, "form": form})


@page
def read_recipients(request: SignedIn) -> HttpResponse:
    """The names in a list, so that they can be checked before any picture is sent."""
    form = RecipientsForm(request.POST, request.FILES)
    problems = [str(problem) for field in form for problem in field.errors]
    return JsonResponse({"names": form.cleaned_data.get("names", []), "problems": problems})


@page
def history(request: SignedIn) -> HttpResponse:
    marks = jobs.search(request.user, Job.Kind.MARK).select_related("asset")
    return render(request, "marks/history.html", {"page": page_of(request, marks.defer("request"))})


@page
def batch(request: SignedIn, id: UUID) -> HttpResponse:
    marks = jobs.search(request.user, Job.Kind.MARK, batch=id)
    counts = dict(marks.order_by().values_list("status").annotate(Count("id")))
    if not counts:
        raise NotFound("batch")
    total, waiting = sum(counts.values()), sum(counts.get(one, 0) for one in Job.UNFINISHED)
    newest = None if waiting else assets.search_copies(request.user, batch=id).first()
    context = {
        "batch": id,
        "page": page_of(request, marks.select_related("asset").defer("request"), "created_at"),
        "total": total,
        "finished": total - waiting,
        "marked": counts.get(Job.Status.SUCCEEDED, 0),
        "newest": newest,
    }
    return render(request, "marks/batch.html", context)
