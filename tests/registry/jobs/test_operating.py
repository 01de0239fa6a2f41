"""Limits, metrics, logs and the audit log, on the registry that the other tests use."""

import json
from datetime import datetime, timedelta
from unittest.mock import Mock

import pytest
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP, generate_totp_secret
from django.apps import apps
from django.test import Client, override_settings
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from registry.credentials.certificates import describe
from registry.errors import Throttled
from registry.models import AuditEvent, Job, Scope
from registry.services.accounts import tokens
from registry.services.custody import vault
from registry.services.custody.blobs import File
from registry.services.lookups import lookups
from registry.services.marks import marking
from registry.services.site import site
from registry.services.upkeep import checkpoints, doctor, rotation
from tests.registry.support import api_client, eventually, stripped


def statuses(token, count):
    client = Client(SERVER_NAME="localhost", headers={"Authorization": f"Bearer {token}"})
    return {client.get("/api/v1/users/me/").status_code for _ in range(count)}


@override_settings(API_REQUESTS_PER_MINUTE=3)
def test_each_user_has_a_rate_limit_of_their_own_and_an_admin_has_none(member, new_person, admin):
    # Over twice the limit, in case the minute turns halfway.
    assert statuses(member.token, 7) == {200, 429}
    assert statuses(new_person().token, 3) == statuses(admin.token, 7) == {200}


@override_settings(MAX_QUEUED_JOBS=2, MAX_QUEUED_COPIES=10)
def test_a_users_queued_work_is_capped(member, new_person, new_picture):
    picture, later = File("a.png", new_picture(128, 128)), timezone.now() + timedelta(hours=1)

    def pile_up(person):
        Job.objects.create(user=person.user, kind="mark", queue="none", steps=8, due_at=later)

    pile_up(member)
    with pytest.raises(Throttled, match="Too much of your work"):
        marking.mark(member.user, picture, marking.Options(), recipients=["a", "b", "c"])
    pile_up(member)
    with override_settings(MAX_QUEUED_COPIES=100), pytest.raises(Throttled):
        lookups.look_up(member.user, picture)
    pile_up(admin := new_person("admin"))
    pile_up(admin)

    for person in (admin, new_person()):
        assert lookups.look_up(person.user, picture).status == "queued"
    Job.objects.filter(queue="none").delete()


def test_metrics_count_ended_jobs_and_need_only_their_own_scope(server, admin, new_picture):
    _, token = tokens.create(admin.user, "scraper", [Scope.METRICS])
    headers = {"Authorization": f"Bearer {token}"}

    def scrape(name, **labels):
        text = admin.api.get(f"{server.url}/metrics", headers=headers).raise_for_status().text
        samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
        return next(s.value for s in samples if (s.name, s.labels) == (name, labels))

    before = scrape("nullguard_job_seconds_count", kind="mark", status="refused")
    admin.job("marks/", new_picture()[:2000])

    assert scrape("nullguard_job_seconds_count", kind="mark", status="refused") == before + 1
    assert scrape("nullguard_workers", queue="lookups") == 1
    assert admin.api.get("users/", headers=headers).status_code == 403


def test_a_request_id_follows_its_job_into_the_workers_log(server, member, new_picture):
    response = member.send("lookups/", new_picture(), headers={"X-Request-ID": "trace-1234"})

    def logged():
        lines = [line for line in server.log.read_text().splitlines() if "trace-1234" in line]
        return len(lines) == 2 and {line["logger"]: line for line in map(json.loads, lines)}

    lines = eventually(logged)
    assert response.headers["X-Request-ID"] == lines["workers.runner"]["request_id"] == "trace-1234"
    assert lines["workers.runner"]["job"] == response.json()["id"]
    assert lines["registry.http.request_ids"]["route"] == "api:lookup-list"
    assert (
        "<"
        not in member.api.get("jobs/", headers={"X-Request-ID": "<b>" * 4}).headers["X-Request-ID"]
    )


def test_a_removed_users_copies_still_attribute_and_it_is_all_audited(member, admin, new_picture):
    (copy,) = member.mark(new_picture())["copies"]
    marked = member.download(copy)
    member.api.get(f"assets/{copy['asset']}/original/").raise_for_status()

    assert admin.api.delete(f"users/{member.id}/").status_code == 204

    assert member.api.get("users/me/").status_code == 401
    (match,) = admin.lookup(stripped(marked))["matches"]
    assert (match["user"], match["key"]) == (member.id, str(member.key.id))
    events = AuditEvent.objects.filter(target__in=[match["key"], copy["id"], copy["asset"]])
    assert list(events.order_by("id").values_list("action", flat=True)) == [
        *("key.issued", "copy.marked", "copy.downloaded"),
        *("original.downloaded", "copy.identified"),
    ]
    checkpoints.sign()
    assert checkpoints.verify()[1] == []


def test_rotation_knows_every_kind_of_wrapped_secret(member):
    factor = TOTP.activate(member.user, generate_totp_secret()).instance
    codes = RecoveryCodes.activate(member.user).instance
    columns = {(column.model, column.field): column for column in rotation.COLUMNS}

    for row in (factor, codes):
        column = columns[type(row), "data"]
        assert vault.unwrap(column.read(row), column.purpose(row))
    for model in apps.get_app_config("registry").get_models():
        for field in model._meta.fields:
            assert ((model, field.name) in columns) == field.name.startswith("wrapped")


@pytest.mark.parametrize(("days", "fault"), [(-10, False), (1, True)])
def test_doctor_sees_a_certificate_near_or_past_its_end(monkeypatch, days, fault):
    end = datetime.fromisoformat(describe(site.chains()[0])["not_after"])
    check = doctor.all_checks(False)["certificate"]
    assert list(check()) == []

    monkeypatch.setattr(doctor, "timezone", Mock(now=lambda: end + timedelta(days=days)))

    assert [problem.is_fault for problem in check()] == [fault]


def test_a_declined_upload_does_not_break_the_connections_next_request(server):
    with api_client(server.url, "ngt_wrong") as client:
        sent = [client.post("marks/", files={"image": bytes(300_000)}) for _ in range(3)]

    assert [response.status_code for response in sent] == [401] * 3


def test_text_that_postgresql_cannot_hold_causes_no_server_error(member, admin):
    assert admin.api.get("users/?q=%00").status_code == 400

    job = Job.objects.create(
        user=member.user, kind="lookup", status="failed", finding={"signer": ["a\0b\ud800"]}
    )

    assert Job.objects.get(id=job.id).finding == {"signer": ["a\ufffdb\ufffd"]}
