"""The links to the database and the broker: over TLS, and through a pooler."""

import ssl
from concurrent.futures import ThreadPoolExecutor

from registry.infra.links import postgres_options
from tests.operations.deployment import picture, traced
from tests.services import PgBouncer


def test_the_databases_certificate_and_name_are_checked(deploy, postgres):
    registry = deploy("services")
    by_address = registry.variables["NULLGUARD_DATABASE_URL"] + "?sslrootcert=system"
    by_name = by_address.replace("127.0.0.1", "localhost")

    def run(url, **trust):
        return registry.run("admin-token", "operator", NULLGUARD_DATABASE_URL=url, **trust)

    assert run(by_name, SSL_CERT_FILE=postgres.certificate).returncode == 0
    assert "does not match host name" in run(by_address, SSL_CERT_FILE=postgres.certificate).stderr
    assert "certificate verify failed" in run(by_name).stderr


def test_the_systems_authorities_are_found_for_psycopg(monkeypatch):
    """Its own OpenSSL honours SSL_CERT_FILE, so the test above cannot show this."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    options = postgres_options({"sslrootcert": "system", "sslmode": "require"})

    assert options["sslmode"] == "verify-full"
    assert len(ssl.create_default_context(cafile=options["sslrootcert"]).get_ca_certs()) > 50


def test_the_brokers_certificate_and_name_are_checked(deploy, broker):
    registry = deploy("default")
    registry.output("admin-token", "operator")

    def verdict(host, **trust):
        return registry.run("doctor", NULLGUARD_BROKER_URL=broker.tls_url(host), **trust).stdout

    assert "broker and workers: warning" in verdict("localhost", SSL_CERT_FILE=broker.certificate)
    assert "mismatch" in verdict("127.0.0.1", SSL_CERT_FILE=broker.certificate)
    assert "certificate verify failed" in verdict("localhost")


def test_a_registry_starts_and_works_behind_pgbouncer(deploy, postgres):
    with PgBouncer(postgres) as pooler:
        registry = deploy("services", **pooler.new_database())
        # As many as the pool has connections, so that none is left if they hold one to wait.
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda name: registry.output("admin-token", name), "abc"))
        admin = registry.start().admin

        (copy,) = admin.mark(picture(1))["copies"]

        assert traced(admin, admin.download(copy)) == [copy["id"]]
        assert copy["id"] in admin.api.get("audit/export/").raise_for_status().text
        registry.output("doctor", "--deep")
        registry.kill()
