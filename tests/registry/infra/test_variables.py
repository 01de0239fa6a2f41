"""The NULLGUARD_ variables: what stops a start, and what the rest lead to."""

import runpy
from urllib.parse import urlsplit

import pytest

import registry.settings
from registry.errors import SetupError
from tests.registry.support import nullguard

COUNTS = (
    *("API_REQUESTS_PER_MINUTE", "ANONYMOUS_REQUESTS_PER_MINUTE", "PUBLIC_LOOKUPS_PER_HOUR"),
    *("MAX_QUEUED_JOBS", "MAX_QUEUED_COPIES", "MAX_UPLOAD_BYTES", "MAX_PUBLIC_UPLOAD_BYTES"),
)
UNUSABLE = {
    **dict.fromkeys(COUNTS, ("0", "-1", "1.5", "many")),
    **dict.fromkeys(("DOWNLOAD_HOURS", "JOB_SECONDS"), ("0", "-1", "1e-9", "nan", "inf", "1e12")),
    "MAX_PUBLIC_UPLOAD_BYTES": ("0", "25", "25MB"),
    "SUSPECT_DAYS": ("-1", "nan", "99999999"),
    "DIFFUSION_BATCH": ("-1",),
    "WORKER_MEMORY_MB": ("-1", "8"),
    "TRUSTED_PROXIES": ("-1", "10.0.0.1"),
    "HSTS_SUBDOMAINS": ("ture",),
    "DEVICE": ("gpu", "cuda:"),
    "LOG_LEVEL": ("loud",),
    "LOG_FORMAT": ("xml",),
    "TIME_ZONE": ("Mars/Olympus", "Europe", "../UTC"),
}


@pytest.fixture
def settings_with(monkeypatch):
    def read(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"NULLGUARD_{name}", value)
        return runpy.run_path(registry.settings.__file__)

    return read


@pytest.mark.parametrize("name", UNUSABLE)
def test_an_unusable_value_is_refused_by_name_and_an_empty_one_is_the_default(settings_with, name):
    usual = settings_with()

    for value in UNUSABLE[name]:
        with pytest.raises(SetupError, match=f"NULLGUARD_{name} has a bad value.* Set it to"):
            settings_with(**{name: value})

    emptied = settings_with(**{name: ""})
    assert [one for one in usual if one.isupper() and usual[one] != emptied[one]] == []


def test_zero_is_taken_where_it_means_something(settings_with):
    zeros = ("SUSPECT_DAYS", "DIFFUSION_BATCH", "WORKER_MEMORY_MB", "TRUSTED_PROXIES")

    read = settings_with(**dict.fromkeys(zeros, "0"), DOWNLOAD_HOURS="0.5", LOG_LEVEL="Debug")

    assert read["SUSPECT_LIFETIME"].total_seconds() == read["WORKER_MEMORY_BYTES"] == 0
    assert read["UNKEPT_DOWNLOAD_LIFETIME"].total_seconds() == 1800
    assert read["LOGGING"]["loggers"]["registry"]["level"] == "DEBUG"


@pytest.mark.parametrize("name", ["NULLGUARD_DOWNLOAD_HOURS", "NULLGUARD_WORKERS"])
def test_the_server_does_not_start_with_an_unusable_value(name):
    run = nullguard("up", "--port", "0", **{name: 0})

    assert run.returncode != 0
    assert name in run.stderr and "Traceback" not in run.stderr


def test_tls_is_demanded_for_other_names_only_on_request(settings_with):
    wide = ("SECURE_HSTS_INCLUDE_SUBDOMAINS", "SECURE_HSTS_PRELOAD")
    address = "https://registry.example.com"

    usual, asked = settings_with(SITE_URL=address), settings_with(HSTS_SUBDOMAINS="True")

    assert [usual[name] for name in wide] == [False, False] and usual["SECURE_HSTS_SECONDS"]
    assert [asked[name] for name in wide] == [True, True]


def test_doctor_is_content_with_tls_for_the_registrys_own_name():
    report = nullguard("doctor", NULLGUARD_SITE_URL="https://registry.example.com").stdout

    assert "configuration: " in report and "HSTS" not in report


def test_a_sign_in_link_has_the_address_that_the_registry_is_served_at(server, member):
    link = nullguard("sign-in-link", member.user.username).stdout.strip()

    assert urlsplit(link).netloc == urlsplit(server.url).netloc
    assert "Choose a new password" in member.api.get(link).text
