"""Running the registry: its health, users, keys, tokens and audit log."""

from urllib.parse import urlencode
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from registry.errors import Conflict, NotFound
from registry.http.paging import Page, page_of
from registry.models import Invitation, Job
from registry.services.accounts import invitations, keys, tokens, users
from registry.services.audit import audit_search
from registry.services.jobs import health
from registry.services.site import site
from registry.web.base import SignedIn, admin_page, posted, shown_on
from registry.web.forms.accounts import (
    AuditFilters,
    InvitationForm,
    KeyFilters,
    KeyForm,
    QuotaForm,
    UserFilters,
    UserForm,
)
from registry.web.forms.fields import Filters

# On a user's page, which pages through their keys.
TOKENS_SHOWN = 10
KEY_CHANGES = {
    "rotate": (keys.rotate, "The key is retired, and a new one takes its place."),
    "retire": (keys.retire, "The key is retired."),
    "revoke": (keys.revoke, "The key is revoked."),
}


@admin_page
def overview(request: SignedIn) -> HttpResponse:
    if request.method == "POST":
        site.set_public_lookups(request.user, enabled := request.POST.get("public") == "true")
        messages.success(request, f"The public page is {'on' if enabled else 'off'}.")
        return redirect("admin")
    usage = health.usage(request.user)
    context = {
        "queue": health.queue(request.user),
        "usage": usage,
        "peak": max(day["marks"] + day["lookups"] for day in usage["days"]),
        "public_per_hour": settings.PUBLIC_LOOKUPS_PER_HOUR,
    }
    return render(request, "admin/overview.html", context)


@admin_page
def user_list(request: SignedIn) -> HttpResponse:
    filters = UserFilters(request.GET)
    found = users.search(request.user, **filters.chosen)
    context = {"filters": filters, "page": page_of(request, found, "username_caseless")}
    return render(request, "admin/users.html", context)


@admin_page
def user(request: SignedIn, id: UUID) -> HttpResponse:
    person = users.get(request.user, id)
    form = posted(request, UserForm, person=person)
    if form.is_valid():
        try:
            users.change(request.user, person, **form.changes)
        except Conflict as conflict:
            messages.error(request, conflict.detail)
        else:
            messages.success(request, f"The changes to {person.username} are saved.")
        stepped_down = person == request.user and not person.is_admin
        return redirect("mark") if stepped_down else redirect("admin-user", id)
    held = tokens.of(person)
    context = {
        "person": person,
        "form": form,
        "key_form": KeyForm(),
        "unfinished": person.jobs.filter(status__in=Job.UNFINISHED).count(),
        "quota_form": QuotaForm(person=person),
        "page": page_of(request, keys.search(request.user, id)),
        "newest_tokens": Page(list(held[:TOKENS_SHOWN]), previous=None, next=None),
        "has_more_tokens": held[TOKENS_SHOWN:].exists(),
    }
    return render(request, "admin/user.html", context)


@admin_page
def set_quota(request: SignedIn, id: UUID) -> HttpResponse:
    person = users.get(request.user, id)
    form = posted(request, QuotaForm, person=person)
    if form.is_valid():
        users.set_quota(request.user, person, form.quota_bytes)
        messages.success(request, f"{person.username}’s quota is saved.")
    elif form.is_bound:
        messages.error(request, "A quota is a whole number of megabytes.")
    return redirect("admin-user", id)


@admin_page
def invite(request: SignedIn) -> HttpResponse:
    form = posted(request, InvitationForm)
    if form.is_valid():
        with shown_on(form):
            return _link_page(request, *invitations.invite(request.user, **form.cleaned_data))
    context = {"form": form, "page": page_of(request, invitations.pending(request.user))}
    return render(request, "admin/invitations.html", context)


@admin_page
def withdraw(request: SignedIn, id: UUID) -> HttpResponse:
    if request.method == "POST":
        invitations.withdraw(request.user, id)
        messages.success(request, "The link no longer works.")
    return redirect("admin-invitations")


@admin_page
def reset(request: SignedIn, id: UUID) -> HttpResponse:
    if request.method != "POST":
        return redirect("admin-user", id)
    return _link_page(request, *invitations.invite(request.user, user=users.get(request.user, id)))


def _link_page(request: SignedIn, invitation: Invitation, path: str) -> HttpResponse:
    link = request.build_absolute_uri(settings.SITE_URL + path)
    return render(request, "admin/link.html", {"invitation": invitation, "link": link})


@admin_page
def key_list(request: SignedIn) -> HttpResponse:
    filters = KeyFilters(request.GET)
    found = keys.search(request.user, **filters.chosen)
    return render(request, "admin/keys.html", {"filters": filters, "page": page_of(request, found)})


@admin_page
def issue_key(request: SignedIn, id: UUID) -> HttpResponse:
    person, form = users.get(request.user, id), posted(request, KeyForm)
    if form.is_valid():
        keys.issue(request.user, person, **form.cleaned_data)
        messages.success(request, f"{person.username} has a new key.")
    for problem in form["label"].errors:
        messages.error(request, str(problem))
    return redirect("admin-user", id)


@admin_page
def change_key(request: SignedIn, id: UUID, change: str) -> HttpResponse:
    if change not in KEY_CHANGES:
        raise NotFound("page")
    key = keys.get(request.user, id)
    if request.method == "POST":
        service, done = KEY_CHANGES[change]
        service(request.user, key)
        messages.success(request, done)
        return redirect("admin-user", key.user_id)
    return render(request, "admin/change_key.html", {"key": key, "change": change})


@admin_page
def token_list(request: SignedIn) -> HttpResponse:
    filters = Filters(request.GET)
    found = page_of(request, tokens.search(request.user, **filters.chosen))
    return render(request, "admin/tokens.html", {"filters": filters, "page": found})


@admin_page
def audit_log(request: SignedIn) -> HttpResponse:
    filters = AuditFilters(request.GET)
    found = page_of(request, audit_search.search(request.user, **filters.chosen))
    context = {
        "filters": filters,
        "page": found,
        "usernames": audit_search.usernames(found.rows),
        "export_query": urlencode(filters.chosen),
    }
    return render(request, "admin/audit.html", context)
