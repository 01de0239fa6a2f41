"""Real Chromium on the real registry. Anything in a page's console fails the test."""

import os
import shutil

import pytest
from django.conf import settings
from django.core.cache import cache as rate_limits
from playwright.sync_api import expect, sync_playwright

from tests.browser.support import client_for

PATIENCE_MS = 90_000
# What Chromium itself logs for each request that is declined or cut off.
FAILED_REQUEST = "Failed to load resource"


@pytest.fixture(scope="module")
def browser():
    """One for each module, since Playwright's event loop must not outlive these tests."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no chromium on PATH.")
    expect.set_options(timeout=PATIENCE_MS)
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Django would take that event loop for async code of its own.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, server):
    """Opens a path in a new browser, as a person or as nobody.

    `failing` lists the statuses and network errors that the test is about to cause.
    """
    contexts, complaints = [], []
    rate_limits.clear()

    def open_page(person, path, failing=(), **options):
        def heard(message):
            expected = FAILED_REQUEST in message.text and any(f in message.text for f in failing)
            if message.type in ("error", "warning") and not expected:
                complaints.append(f"{message.location['url']}: {message.text}")

        def loaded(response):
            policy = response.headers.get("content-security-policy", "")
            is_page = response.headers.get("content-type", "").startswith("text/html")
            if is_page and ("default-src 'self'" not in policy or "unsafe" in policy):
                complaints.append(f"{response.url} lacks the strict policy")

        context = browser.new_context(base_url=server.url, **options)
        contexts.append(context)
        context.set_default_timeout(PATIENCE_MS)
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        context.on("console", heard)
        context.on("response", loaded)
        context.on("weberror", lambda thrown: complaints.append(thrown.error.message))
        if person:
            name = settings.SESSION_COOKIE_NAME
            value = client_for(person).cookies[name].value
            context.add_cookies([{"name": name, "value": value, "url": server.url}])
        page = context.new_page()
        page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert complaints == []
