"""What the views share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar

from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache

from registry.errors import Declined, Forbidden, NotFound
from registry.models import User
from registry.services.site import site
from registry.services.visibility import require_admin

View = Callable[..., HttpResponse]
F = TypeVar("F", bound=Form)
# A page waits this long for a job, so that a quick one needs no page of its own to wait on.
BRIEF_WAIT_S = 1.5


class SignedIn(HttpRequest):
    user: User


def page(view: View) -> View:
    """For people who are signed in. No cache keeps it, so Back shows nothing after signing out."""
    return never_cache(login_required(view))


def admin_page(view: View) -> View:
    @wraps(view)
    def checked(request: SignedIn, **arguments: Any) -> HttpResponse:
        require_admin(request.user)
        return view(request, **arguments)

    return page(checked)


def posted(request: HttpRequest, form: type[F], **options: Any) -> F:
    """The form as it was sent, or a blank one if it was not."""
    sent = (request.POST, request.FILES) if request.method == "POST" else ()
    return form(*sent, **options)


@contextmanager
def shown_on(form: Form, field: str | None = None) -> Iterator[None]:
    """Show a service's objection beside the form, which keeps what was typed."""
    try:
        yield
    except (Forbidden, NotFound):
        raise
    except Declined as declined:
        form.add_error(field, declined.detail)


def registry_facts(request: HttpRequest) -> dict[str, Any]:
    # A template calls the function only if it needs the switch.
    return {"organisation": settings.ORGANISATION, "public_lookups": site.public_lookups}
