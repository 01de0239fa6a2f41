"""A person's own account. allauth has the pages for signing in, passwords and second factors."""

from uuid import UUID

from allauth.account.utils import perform_login
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache

from registry.http.paging import page_of
from registry.services.accounts import invitations, keys, tokens, users
from registry.web.adapters import lift_lock_out
from registry.web.base import SignedIn, page, posted, shown_on
from registry.web.forms.accounts import JoinForm, TokenForm


@never_cache
def join(request: HttpRequest, token: str) -> HttpResponse:
    invitation = invitations.by_token(token)
    form = posted(request, JoinForm)
    if invitation.user:
        form.initial["username"] = invitation.user.username
        form.fields["username"].disabled = True
        form.fields["username"].help_text = ""
    if form.is_valid():
        with shown_on(form):
            typed = form.cleaned_data
            user = invitations.accept(token, typed["username"], typed["password"])
            if invitation.user:
                lift_lock_out(request, user)
            return perform_login(request, user)
    return render(request, "account/join.html", {"invitation": invitation, "form": form})


@page
def account(request: SignedIn) -> HttpResponse:
    if request.method == "POST":
        users.set_list_all(request.user, all_ := request.POST.get("list_all") == "true")
        done = "All your assets are listed." if all_ else "Only the assets you choose are listed."
        messages.success(request, done)
        return redirect("account")
    own = keys.search(request.user, request.user.id)
    return render(request, "account/account.html", {"page": page_of(request, own)})


@page
def token_list(request: SignedIn) -> HttpResponse:
    form = posted(request, TokenForm, user=request.user)
    if form.is_valid():
        with shown_on(form):
            token, secret = tokens.create(request.user, **form.cleaned_data)
            return render(request, "account/new_token.html", {"token": token, "secret": secret})
    context = {"form": form, "page": page_of(request, tokens.of(request.user))}
    return render(request, "account/tokens.html", context)


@page
def revoke_token(request: SignedIn, id: UUID) -> HttpResponse:
    token = tokens.get(request.user, id)
    own = token.user == request.user
    back = reverse("tokens") if own else reverse("admin-user", args=[token.user_id])
    if request.method == "POST":
        tokens.revoke(request.user, id)
        messages.success(request, "The token is revoked.")
        return redirect(back)
    return render(request, "account/revoke_token.html", {"token": token, "back": back})
