"""People who follow a link into the API, as every download button has them do.

They get pages where a program gets JSON, and a download that needs signing in goes on afterwards.
"""

from datetime import timedelta
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

PENDING_COOKIE = "pending_download"
TIME_TO_SIGN_IN = timedelta(minutes=10)


def by_a_person(request: HttpRequest) -> bool:
    """A browser puts HTML first when it follows a link, but not for a picture or for a script."""
    headers = request.headers
    return (
        request.method == "GET"
        and headers.get("Accept", "").startswith("text/html")
        and "Authorization" not in headers
        # Java's own client puts HTML first in every request.
        and not headers.get("User-Agent", "").startswith("Java")
    )


def sign_in_first(request: HttpRequest) -> HttpResponse:
    """Signing in leads back to the button's page. A file would leave the form on the screen."""
    here, referrer = request.build_absolute_uri("/"), request.headers.get("Referer", "")
    page = referrer if referrer.startswith(here) else reverse("library")
    response = redirect_to_login(urlsplit(page)._replace(scheme="", netloc="").geturl())
    response.set_signed_cookie(
        PENDING_COOKIE,
        request.get_full_path(),
        max_age=TIME_TO_SIGN_IN,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    messages.info(request, "Sign in to get that file.")
    return response


def resume_download(request: HttpRequest, response: HttpResponse) -> None:
    """Has the first page after signing in fetch the file that `sign_in_first` put off."""
    pending = request.get_signed_cookie(PENDING_COOKIE, None, max_age=TIME_TO_SIGN_IN)
    is_page = response.status_code == 200 and "text/html" in response.get("Content-Type", "")
    if pending and is_page and by_a_person(request) and request.user.is_authenticated:
        response["Refresh"] = f"0; url={pending}"
        response.delete_cookie(PENDING_COOKIE)
