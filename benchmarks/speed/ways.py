"""Each feature through each way in, beside the same work called in this process."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import django.test
from django.conf import settings
from playwright.sync_api import Page, sync_playwright

from benchmarks.common import print_row
from benchmarks.speed.desk import NULLGUARD, Desk, serving
from benchmarks.speed.inputs import Inputs, decoded, encoded
from benchmarks.speed.sharing import edited
from benchmarks.speed.timing import shown, table, typical
from registry.cli.client import Client
from registry.models import Copy, Job
from registry.services.custody import blobs
from registry.services.library import comparisons, downloads
from registry.services.marks import marking
from registry.services.reports import reports

SMALL_RUNS = 15
# A command that starts its own worker takes seconds.
LOCAL_RUNS = 3
WAYS = ("In process", "API", "Pages", "Command", "Command, no server")

Times = dict[str, float]


def _cycle(
    desk: Desk,
    uploads: list[bytes],
    mark: Callable[[bytes], object],
    look_up: Callable[[bytes], object],
) -> tuple[Times, list[Copy], list[Job]]:
    """Mark the uploads in an empty library, and look a crop of each copy up."""
    desk.clear()
    times = {"Mark": typical(mark, uploads)}
    copies = list(Copy.objects.filter(asset__deleted_at=None).order_by("created_at"))
    crops = edited("cropped to half", [decoded(blobs.read(copy.file)) for copy in copies])
    times["Look up a crop"] = typical(look_up, list(map(encoded, crops)))
    lookups = Job.objects.filter(kind=Job.Kind.LOOKUP).order_by("-created_at")[: len(copies)]
    return times, copies, list(lookups)


def _in_process(desk: Desk, uploads: list[bytes]) -> Times:
    times, copies, lookups = _cycle(desk, uploads, desk.mark, desk.look_up)
    user = desk.user
    return times | {
        "A later copy": typical(lambda c: desk.run(marking.mark_again(user, c.asset)), copies),
        "Compare": typical(lambda copy: desk.run(comparisons.request(user, copy)), copies),
        "Download": typical(partial(downloads.copy_file, user), copies),
        "Signed report": typical(partial(reports.signed_json, user), lookups),
        "PDF report": typical(partial(reports.pdf, user), lookups),
    }


def _api(desk: Desk, url: str, uploads: list[bytes]) -> Times:
    client = Client(url, desk.token)
    mark, look_up = (partial(client.run, p, "picture", fields={}) for p in ("marks/", "lookups/"))
    times, copies, lookups = _cycle(desk, uploads, mark, look_up)
    get, post = partial(client.call, "GET"), partial(client.call, "POST")
    return times | {
        "A later copy": typical(lambda copy: post(f"assets/{copy.asset_id}/copies/"), copies),
        "Compare": typical(lambda copy: post(f"copies/{copy.id}/comparison/"), copies),
        "Download": typical(lambda copy: get(f"copies/{copy.id}/download/"), copies),
        "Signed report": typical(lambda job: get(f"lookups/{job.id}/report/"), lookups),
        "PDF report": typical(lambda job: get(f"lookups/{job.id}/report/pdf/"), lookups),
    }


@contextmanager
def _browser(desk: Desk, url: str) -> Iterator[Page]:
    # Django would take Playwright's event loop for async code of its own.
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"
    (session := django.test.Client()).force_login(desk.user)
    name = settings.SESSION_COOKIE_NAME
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        context = browser.new_context(base_url=url)
        context.add_cookies([{"name": name, "value": session.cookies[name].value, "url": url}])
        yield context.new_page()


def _pages(desk: Desk, page: Page, file: Path, uploads: list[bytes]) -> Times:
    """From opening the page to seeing the result."""

    def send(path: str, data: bytes) -> None:
        file.write_bytes(data)
        page.goto(path)
        page.locator("input[type=file]").first.set_input_files(file)

    def see(text: str) -> None:
        page.wait_for_function("text => document.body?.innerText.includes(text)", arg=text)

    def mark(data: bytes) -> None:
        send("/", data)
        page.get_by_role("button", name="Mark 1 picture").click()
        see("1 of 1")

    def look_up(data: bytes) -> None:
        send("/lookup/", data)
        see("Look up another")

    return _cycle(desk, uploads, mark, look_up)[0]


def _command(desk: Desk, url: str, file: Path, uploads: list[bytes]) -> Times:
    def run(command: str, data: bytes) -> None:
        file.write_bytes(data)
        where = ["--server", url] if url else ["--user", desk.user.username]
        subprocess.run(
            [NULLGUARD, command, file, "--again", *where],
            cwd=file.parent,
            env=os.environ | {"NULLGUARD_TOKEN": desk.token},
            capture_output=True,
            check=True,
        )

    return _cycle(desk, uploads, partial(run, "mark"), partial(run, "lookup"))[0]


def _print(size: str, by_way: list[Times]) -> None:
    for work, own in by_way[0].items():
        more = [f"+{shown(max(0, way[work] - own))}" if work in way else "" for way in by_way[1:]]
        print_row(f"{work}, {size}", shown(own), more)


def measure(inputs: Inputs) -> None:
    table("Ways in: the time that each adds", ("Work", *WAYS))
    desk = Desk()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "picture.jpg")
        for size, pictures in (("512²", inputs.small[:SMALL_RUNS]), ("12 MP", inputs.large)):
            uploads = list(map(encoded, pictures))
            by_way = [_in_process(desk, uploads)]
            with serving() as url:
                by_way.append(_api(desk, url, uploads))
                with _browser(desk, url) as page:
                    by_way.append(_pages(desk, page, file, uploads))
                by_way.append(_command(desk, url, file, uploads))
            by_way.append(_command(desk, "", file, uploads[:LOCAL_RUNS]))
            _print(size, by_way)
