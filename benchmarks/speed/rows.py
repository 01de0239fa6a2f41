"""Pages and lists of a registry with a thousand rows in each table, and then with a million."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial

from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from benchmarks.speed.desk import Desk
from benchmarks.speed.filling import FIRST_DAY, fill, id_of
from benchmarks.speed.inputs import Inputs, encoded
from benchmarks.speed.timing import print_ratio, table, typical
from registry.models import Job, Site, User
from registry.services.custody import blobs
from registry.services.upkeep import sweeper
from workers import search

FEW, MANY = 1_000, 1_000_000
RUNS = 9
BUSY_MEMBER = id_of("user", 0)
EARLY = f"{FIRST_DAY + timedelta(days=1):%Y-%m-%d}"
EVERYONES = "/library/?whose=all"
# The member has half of the rows.
MEMBERS_PAGES = {
    "Library": "/library/",
    "Library, listed only": "/library/?listed=true",
    "Library, a rare word": "/library/?q=harbour",
    "Marks": "/marks/",
    "API: assets": "/api/v1/assets/",
    "API: assets, by hash": f"/api/v1/assets/?sha256={2 * id_of('file', 8).hex}",
    "API: copies": "/api/v1/copies/",
    "API: copies, by key": f"/api/v1/copies/?key={id_of('key', 8)}",
}
ADMINS_PAGES = {
    "Library, everyone's": EVERYONES,
    "Library, everyone's, listed only": f"{EVERYONES}&listed=true",
    "Library, everyone's, a common word": f"{EVERYONES}&q=img",
    "Library, everyone's, a rare word": f"{EVERYONES}&q=harbour",
    "Library, everyone's, an id": f"{EVERYONES}&q={id_of('asset', 7)}",
    "An asset": f"/library/{id_of('asset', 7)}/",
    "Audit log": "/admin/audit/",
    "Audit log, a busy user": "/admin/audit/?q=member-0-x",
    "Audit log, a quiet user": "/admin/audit/?q=member-1-x",
    "Audit log, a target": f"/admin/audit/?q={id_of('copy', 7)}",
    "Audit log, a short id": f"/admin/audit/?q={id_of('copy', 7).hex[:8]}",
    "Audit log, an asset": f"/admin/audit/?q={id_of('asset', 7)}",
    "Audit log, a rare action": "/admin/audit/?action=key.revoked",
    "Audit log, early days": f"/admin/audit/?until={EARLY}",
    "Keys": "/admin/keys/",
    "Keys, revoked": "/admin/keys/?status=revoked",
    "Keys, by username": "/admin/keys/?q=member-1-x",
    "Keys of a busy user": f"/admin/users/{BUSY_MEMBER}/",
    "Admin overview": "/admin/",
}


def _cost(work: Callable[[int], object]) -> tuple[float, int]:
    """Its time, and its number of queries. Each call is given a number of its own."""
    time_s = typical(work, range(RUNS))
    with CaptureQueriesContext(connection) as queries:
        work(RUNS)
    return time_s, len(queries)


def _visit(client: Client, path: str, _: int) -> None:
    assert client.get(path).status_code == 200, path


def _sweep() -> None:
    for chore in sweeper.CHORES:
        chore()


def _costs(desk: Desk, uploads: list[bytes]) -> dict[str, tuple[float, int]]:
    costs: dict[str, tuple[float, int]] = {}
    member = User.objects.get(id=BUSY_MEMBER)
    for user, pages in ((member, MEMBERS_PAGES), (desk.user, ADMINS_PAGES)):
        (client := Client(SERVER_NAME="localhost")).force_login(user)
        costs |= {name: _cost(partial(_visit, client, path)) for name, path in pages.items()}
    jobs = list[Job]()
    costs["Job: mark"] = _cost(lambda number: jobs.append(desk.mark(uploads[number])))
    copies = [blobs.read(job.copies.get().file) for job in jobs]
    costs["Job: look up"] = _cost(lambda number: desk.look_up(copies[number]))
    costs["A sweep"] = _cost(lambda _: _sweep())
    desk.clear()
    return costs


def measure(inputs: Inputs) -> None:
    many = round(MANY * inputs.scale)
    # The filling takes the earlier revisions, and stays out of the search index.
    search.cache.revision = many
    Site.objects.update(revision=many)
    desk, uploads = Desk(), list(map(encoded, inputs.small[: RUNS + 2]))
    like = desk.mark(uploads.pop())
    fill(like, range(FEW))
    small = _costs(desk, uploads)
    fill(like, range(FEW, many))
    table("Many rows", ("Page", f"{many:,} rows", f"{FEW:,} rows", "Ratio", "Queries"))
    for name, (time_s, queries) in _costs(desk, uploads).items():
        print_ratio(name, time_s, small[name][0], f"{queries} and {small[name][1]}")
