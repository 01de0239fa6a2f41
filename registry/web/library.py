"""Assets and their copies."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from registry.http.paging import page_of
from registry.models import Copy, Job
from registry.services.jobs import jobs, waiting
from registry.services.library import assets, comparisons, deletion, searching
from registry.services.lookups import answers, lineage
from registry.services.visibility import Sight, sight
from registry.web.base import BRIEF_WAIT_S, SignedIn, page, posted
from registry.web.forms.fields import Filters
from registry.web.forms.library import ConsentForm, LibraryFilters

NAMES_UNDER_A_TILE = 3


@page
def library(request: SignedIn) -> HttpResponse:
    filters = LibraryFilters(request.GET)
    chosen = filters.chosen
    owner = None if chosen.pop("whose", "") else request.user.id
    public = chosen.pop("listed", None)
    found = page_of(request, assets.search(request.user, owner=owner, public=public, **chosen))
    matched = searching.who_matched(found.rows, chosen.get("q", ""), NAMES_UNDER_A_TILE)
    tiles = [(asset, matched.get(asset.id)) for asset in found.rows]
    context = {"filters": filters, "page": found, "tiles": tiles}
    return render(request, "library/library.html", context)


@page
def asset(request: SignedIn, id: UUID) -> HttpResponse:
    shown = assets.get(request.user, id)
    if request.method == "POST":
        assets.set_listed(request.user, shown, listed := request.POST.get("listed") == "true")
        messages.success(request, f"This asset is {'now' if listed else 'no longer'} listed.")
        return redirect("asset", id)
    filters = Filters(request.GET)
    copies = assets.search_copies(request.user, asset=id, **filters.chosen)
    context = {
        "asset": shown,
        "controls": sight(request.user, shown) >= Sight.CONTROL,
        "parents": lineage.Lineage(request.user, [shown]).described(shown),
        "filters": filters,
        "page": page_of(request, copies),
    }
    return render(request, "library/asset.html", context)


@page
def discard(request: SignedIn, id: UUID) -> HttpResponse:
    shown = assets.get(request.user, id, Sight.CONTROL)
    if shown.original_id is None:
        messages.info(request, "No original is kept, so there is nothing to discard.")
        return redirect("asset", id)
    if request.method == "POST":
        deletion.discard_original(request.user, shown)
        messages.success(request, "The original is discarded. Its copies can still be traced.")
        return redirect("asset", id)
    return render(request, "library/discard.html", {"asset": shown})


@page
def delete(request: SignedIn, id: UUID) -> HttpResponse:
    shown = assets.get(request.user, id, Sight.CONTROL)
    form = posted(request, ConsentForm)
    if form.is_valid():
        deletion.delete(request.user, shown)
        messages.success(request, "The asset is deleted.")
        return redirect("library")
    return render(request, "library/delete.html", {"asset": shown, "form": form})


@page
def copy(request: SignedIn, id: UUID) -> HttpResponse:
    shown = assets.get_copy(request.user, id)
    if request.method == "POST":
        return redirect("comparison", comparisons.request(request.user, shown).id)
    return _copy_page(request, shown)


@page
def comparison(request: SignedIn, id: UUID) -> HttpResponse:
    job = waiting.wait(jobs.get(request.user, id, Job.Kind.COMPARISON), BRIEF_WAIT_S)
    if "copy" not in job.request:
        # A job that was given up keeps its asset, but not which copy was asked for.
        messages.error(request, f"The comparison could not be drawn. {job.error_detail}")
        return redirect("asset", job.asset_id)
    shown = assets.get_copy(request.user, job.request["copy"], Sight.CONTROL)
    drawn = bool(jobs.kept_pictures(job))
    return _copy_page(request, shown, job=job, drawn=drawn, gain=comparisons.AMPLIFICATION)


def _copy_page(request: SignedIn, shown: Copy, **comparison: Any) -> HttpResponse:
    context = {
        "copy": shown,
        "asset": shown.asset,
        "controls": sight(request.user, shown.asset) >= Sight.CONTROL,
        "downloads": answers.downloads_of(shown),
    }
    return render(request, "library/copy.html", context | comparison)
