"""Lists are paged, at a cost that does not grow with them."""

from datetime import timedelta
from uuid import uuid4

import pytest
from bs4 import BeautifulSoup
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from registry.http.paging import PAGE_SIZE
from registry.models import Copy, Job, Role
from registry.services.accounts import invitations, keys, tokens, users
from registry.services.library import assets
from tests.browser.support import client_for


@pytest.fixture
def cloned():
    """Adds a row like the given one but with no files, for the length of a test."""
    made = []

    def clone(row, **changes):
        fields = row._meta.concrete_fields
        values = {f.attname: None if f.unique else getattr(row, f.attname) for f in fields}
        made.append(type(row).objects.create(**values | {"id": uuid4()} | changes))

    yield clone
    for row in made:
        row.delete()


@pytest.fixture(scope="module")
def desk(new_person, new_picture):
    """An admin with one of everything."""
    person = new_person(Role.ADMIN)
    batch = str(uuid4())
    (copy,) = person.mark(new_picture(), batch=batch, recipient="Acme")["copies"]
    person.lookup(person.download(copy))
    invitations.invite(person.user)
    return person, Copy.objects.get(id=copy["id"]), batch


def soup(response):
    assert response.status_code == 200
    return BeautifulSoup(response.content, "lxml")


def test_more_rows_cost_no_more_queries(desk, cloned, new_picture):
    person, copy, batch = desk
    client = client_for(person)
    paths = (
        *("/marks/", f"/marks/{batch}/", "/library/", f"/library/{copy.asset_id}/", "/lookup/"),
        *("/library/?q=picture+acme&listed=false", "/api/v1/assets/?q=acme"),
        *("/accounts/", "/accounts/tokens/", "/admin/", "/admin/users/", "/admin/invitations/"),
        *(f"/admin/users/{person.id}/", "/admin/keys/", "/admin/audit/"),
    )

    def queries(path):
        with CaptureQueriesContext(connection) as made:
            soup(client.get(path))
        return len(made)

    before = {path: queries(path) for path in paths}
    lookup = person.user.jobs.get(kind=Job.Kind.LOOKUP)
    for _ in range(3):
        assets.set_listed(person.user, copy.asset, False)
        cloned(copy, binding=uuid4().hex, manifest_id=uuid4().hex)
        cloned(copy.job)
        cloned(lookup)
        user = users.add(None, uuid4().hex, Role.MEMBER)
        keys.add(None, user)
        keys.add(None, person.user)
        invitations.invite(person.user, user=user)
        tokens.create(person.user, "spare", ["read"])
    person.mark(new_picture(), batch=batch, recipient="Acme")

    assert {path: queries(path) for path in paths} == before


def test_pages_of_a_search_hold_each_row_once_even_if_made_at_one_moment(desk, cloned):
    person, copy, _ = desk
    client, start = client_for(person), timezone.now()
    names = [f"Client {number}" for number in range(2 * PAGE_SIZE + 5)]
    for number, name in enumerate(names):
        unique = {"binding": uuid4().hex, "manifest_id": uuid4().hex}
        cloned(copy, recipient=name, created_at=start + timedelta(seconds=number // 7), **unique)

    pages, path = [], f"/library/{copy.asset_id}/?q=client"
    while path:
        page = soup(client.get(path))
        pages.append([cell.text for cell in page.select("tbody th")])
        path = (page.select_one("[rel=next]") or {}).get("href")

    assert [len(rows) for rows in pages] == [PAGE_SIZE, PAGE_SIZE, 5]
    assert sorted(name for rows in pages for name in rows) == sorted(names)
    for rows in (pages[1], pages[0]):
        page = soup(client.get(page.select_one("[rel=prev]")["href"]))
        assert [cell.text for cell in page.select("tbody th")] == rows
    assert page.select_one("[rel=prev]") is None


@pytest.mark.parametrize("path", ["/library/", "/admin/audit/", "/admin/users/", "/admin/keys/"])
@pytest.mark.parametrize(
    "query",
    ["cursor=nonsense", "q=%00", "since=0001-01-01&until=9999-12-31"],
)
def test_a_mangled_address_is_no_server_error(admin, path, query):
    assert client_for(admin).get(f"{path}?{query}").status_code in (200, 400, 404)
