"""Many clients and many workers on one registry."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from tests.operations.deployment import picture, traced
from tests.registry.support import api_client, eventually, finish, result_of

NO_WAIT = {"Prefer": ""}


def test_sixteen_clients_on_sqlite_see_no_lock_and_no_server_error(deploy):
    registry = deploy("default").start(workers=2)
    people, statuses = [registry.admin, registry.member("desk")], []

    def work(number):
        person = people[number % 2]
        with api_client(registry.url, person.token) as api:
            api.event_hooks["response"] = [lambda response: statuses.append(response.status_code)]
            person = replace(person, api=api)
            for seed in (number, 100 + number):
                (copy,) = person.mark(picture(seed))["copies"]
                assert traced(person, person.download(copy)) == [copy["id"]]
                for turn in range(5):
                    api.patch(f"assets/{copy['asset']}/", json={"listed": bool(turn % 2)})
                    api.post("tokens/", json={"name": "spare", "scopes": ["read"]})
                    api.get("assets/")
                api.delete(f"assets/{copy['asset']}/")

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, range(16)))

    assert len(statuses) >= 16 * 2 * 19
    assert set(statuses) <= {200, 201, 202, 204}
    assert "locked" not in registry.log.read_text()
    assert [line for line in registry.lines() if line["level"] == "error"] == []
    assert "intact" in registry.output("audit", "verify")


def test_a_worker_sees_a_new_or_deleted_asset_on_its_very_next_lookup(deploy):
    registry = deploy("services").start(workers=0)
    workers = [registry.spawn("worker", "--queue", queue) for queue in ("marks", "lookups")]
    registry.await_announcements(3, workers)
    admin = registry.admin

    for seed in range(3):
        assert admin.lookup(picture(seed))["verdict"] == "no_match"
        (copy,) = admin.mark(picture(seed))["copies"]
        marked = admin.download(copy)
        assert traced(admin, marked) == [copy["id"]]
        admin.api.delete(f"assets/{copy['asset']}/").raise_for_status()
        assert admin.lookup(marked)["verdict"] == "no_match"

    assert len(registry.sql("SELECT DISTINCT worker, kind FROM registry_job")) == 2
    assert len(registry.sql("SELECT DISTINCT worker FROM registry_job")) == 2
    assert {path.name for path in registry.folder.glob("machine*/*")} == {"setup.lock"}


def test_lookups_are_not_starved_and_the_broker_may_be_restarted(deploy, broker):
    registry = deploy("services", **broker.variables).start()
    admin, pictures = registry.admin, [picture(seed) for seed in range(16)]
    large = admin.send("marks/", pictures[0], headers=NO_WAIT, recipient=list(map(str, range(80))))
    eventually(lambda: registry.count("job", "steps_done > 0"))

    assert admin.lookup(pictures[1])["verdict"] == "no_match"
    assert registry.count("copy") == 0

    batch = [admin.send("marks/", data, headers=NO_WAIT) for data in pictures[1:]]
    result_of(finish(admin.api, large))
    assert admin.lookup(pictures[0])["verdict"] == "recognised"
    assert registry.count("job", "status = 'queued'") > len(batch) / 2

    broker.kill()
    batch.append(admin.send("marks/", picture(99), headers=NO_WAIT))
    assert "broker cannot be reached" in registry.run("doctor").stdout
    broker.start()
    assert all(result_of(finish(admin.api, sent))["copies"] for sent in batch)
    assert registry.count("job", "attempt > 1") == 0
