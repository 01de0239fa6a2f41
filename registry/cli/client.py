"""The API as the commands use it: a server's, or the local data folder's in this process."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import httpx

from registry.cli.bootstrap import explained, open_registry
from registry.errors import NotFound

Json = dict[str, Any]
WAIT_S = 20
# While a job runs, Ctrl-C is noticed this often.
BRIEFLY = {"Prefer": "wait=2"}
# Statuses that blame the file that was sent, not the caller or the server.
REFUSALS = (400, 413, 415, 422)
LOCAL_USER = "local"


class ApiError(Exception):
    def __init__(self, status: str, code: str, detail: str) -> None:
        super().__init__(detail)
        # "refused", "failed" or "cancelled", as for a job.
        self.status = status
        self.code = code


class Client:
    def __init__(self, url: str, token: str, transport: httpx.BaseTransport | None = None) -> None:
        self.http = httpx.Client(
            base_url=f"{url.rstrip('/')}/api/v1/",
            headers={"Authorization": f"Bearer {token}", "Prefer": f"wait={WAIT_S}"},
            timeout=httpx.Timeout(WAIT_S + 100, connect=10),
            transport=transport,
        )
        # Once set, `run` cancels its job in place of waiting for it.
        self.interrupted = False

    def call(self, method: str, path: str, **request: Any) -> httpx.Response:
        try:
            while (response := self.http.request(method, path, **request)).status_code == 429:
                if self.interrupted and method == "POST":
                    raise ApiError("cancelled", "cancelled", "It was not sent.")
                time.sleep(int(response.headers["Retry-After"]))
                # A longer wait spares sending a picture again and again.
                request.pop("headers", None)
            if response.is_success:
                return response
            error = response.json()
            status = "refused" if response.status_code in REFUSALS else "failed"
            raise ApiError(status, error["code"], error["detail"])
        except (httpx.TransportError, httpx.InvalidURL) as cause:
            raise ApiError("failed", "unreachable", f"{self.http.base_url}: {cause}") from None
        except (ValueError, KeyError, TypeError):
            detail = f"{response.url} answered {response.status_code}. Is it a NullGuard server?"
            raise ApiError("failed", "bad_answer", detail) from None

    def run(self, path: str, name: str, data: bytes, fields: Mapping[str, Any]) -> Json:
        """Send a picture, and return its job once that has succeeded."""
        form = {"files": {"image": (name, data)}, "data": fields}
        job = self.call("POST", path, headers=BRIEFLY, **form).json()
        while job["status"] in ("queued", "running"):
            method = "DELETE" if self.interrupted else "GET"
            # Only the first answer has a mark's `existing` copies.
            job |= self.call(method, f"jobs/{job['id']}/", headers=BRIEFLY).json()
        if job["status"] != "succeeded":
            raise ApiError(job["status"], **job["error"])
        return job

    def download(self, copy: Json) -> bytes:
        return self.call("GET", f"copies/{copy['id']}/download/").content


@contextmanager
def local_client(username: str | None = None, needs_worker: bool = True) -> Iterator[Client]:
    """Starts a worker unless `nullguard up` already has one on this data folder."""
    os.environ.setdefault("NULLGUARD_LOG_LEVEL", "WARNING")
    open_registry()
    from django.core.wsgi import get_wsgi_application
    from django.urls import get_resolver

    from registry.runtime.children import workers
    from registry.runtime.supervisor import Supervisor, forget_dead_workers
    from registry.services.accounts import keys, tokens, users
    from registry.services.jobs import health

    with explained():
        user = users.named(username) if username else users.ensure_admin(LOCAL_USER)
    if not username and not user.keys.exists():
        keys.add(None, user)
    forget_dead_workers()
    needed = workers(1) if needs_worker and not health.live_workers().exists() else []
    token, secret = tokens.create(user, "command line", tokens.scopes_for(user), days=7)
    try:
        with Supervisor(needed) as supervisor:
            transport = httpx.WSGITransport(get_wsgi_application())
            # Every view is imported while the worker starts, not afterwards.
            get_resolver().check()
            if needs_worker:
                supervisor.wait_until_ready()
            yield Client("https://localhost", secret, transport)
    finally:
        # An admin may have revoked it meanwhile.
        with suppress(NotFound):
            tokens.revoke(user, token.id)
