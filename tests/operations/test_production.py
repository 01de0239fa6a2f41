"""The files in deploy/, with the Compose file's services run as plain processes."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.operations.deployment import picture, traced
from tests.operations.proxy import DEPLOY, Proxy
from tests.registry.support import Person
from tests.services import free_ports, program

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    """The Compose file, as Docker Compose itself reads it."""
    filled = tmp_path_factory.mktemp("compose") / "env"
    filled.write_text(re.sub(r"(?m)=$", "=value", (DEPLOY / "example.env").read_text()))
    options = ["-f", DEPLOY / "compose.yaml", "--env-file", filled, "--profile", "gpu"]
    command = [program("docker-compose"), *options, "config", "--format", "json"]
    return json.loads(subprocess.check_output(command))["services"]


def production(deploy, services, url, **variables):
    """The Compose file's settings, with its addresses and secrets replaced by the tests' own."""
    registry = deploy("services", NULLGUARD_SITE_URL=url, **variables)
    (key_file := registry.folder / "key").write_text(registry.variables.pop("NULLGUARD_MASTER_KEY"))
    key_file.chmod(0o600)
    own = registry.variables | {"NULLGUARD_MASTER_KEY_FILE": key_file}
    assert own.keys() - variables.keys() <= services["web"]["environment"].keys()
    registry.variables = services["web"]["environment"] | own
    return registry


def test_djangos_deployment_check_is_clean(deploy, services):
    registry = production(deploy, services, "https://registry.example.com")

    checked = subprocess.run(
        [sys.executable, ROOT / "manage.py", "check", "--deploy", "--fail-level", "DEBUG"],
        capture_output=True,
        text=True,
        env=registry.environment(),
    )

    # The two ask for HSTS on every subdomain, and for preloading, which are the operator's choice.
    assert checked.stdout == "System check identified no issues (2 silenced).\n", checked.stderr


def test_the_composed_registry_works_behind_tls_and_limits_each_visitor(deploy, services):
    (web_port,) = free_ports(1)
    with Proxy(web_port) as proxy:
        url = f"https://127.0.0.1:{proxy.port}"
        registry = production(deploy, services, url, NULLGUARD_PUBLIC_LOOKUPS_PER_HOUR=2)
        web = registry.spawn(*services["web"]["command"], "--host", "127.0.0.1", "--port", web_port)
        registry.await_announcements(2, [web, registry.spawn(*services["cpu-worker"]["command"])])
        token = registry.output("admin-token", "operator").strip()
        api = proxy.client(headers={"Authorization": f"Bearer {token}", "Prefer": "wait=60"})
        admin = Person(api.get("users/me/").json(), None, token, api)
        api.post("keys/", json={"user": admin.user["id"]}).raise_for_status()

        (copy,) = admin.mark(picture(1, 512))["copies"]

        assert copy["download_url"].startswith(url)
        assert traced(admin, admin.download(copy)) == [copy["id"]]
        assert api.get("users/me/").headers["Strict-Transport-Security"] == "max-age=31536000"
        direct = httpx.Client(base_url=f"http://127.0.0.1:{web_port}", trust_env=False)
        assert [direct.get(path).status_code for path in ("/healthz", "/")] == [200, 301]
        assert set(re.findall(r": (\w+)\n", registry.output("doctor"))) == {"ok"}

        api.patch("site/switches/", json={"public_lookups": True}).raise_for_status()
        flooder, neighbour = proxy.client("127.0.0.2"), proxy.client("127.0.0.3")
        # Over twice each limit, in case its period turns halfway.
        assert 429 in [look_up(flooder, claimed) for claimed in range(5)]
        assert look_up(neighbour, 0) == 400
        assert any("Too many" in sign_in(flooder, url, claimed) for claimed in range(22))
        assert "Too many" not in sign_in(neighbour, url, 99)


def look_up(client, claimed):
    headers = {"X-Forwarded-For": f"192.0.2.{claimed}"}
    return client.post("public/lookups/", files={"image": b"x"}, headers=headers).status_code


def sign_in(client, url, claimed):
    page = client.get(f"{url}/accounts/login/")
    assert "Secure" in page.headers["Set-Cookie"]
    form = {"login": f"guess{claimed}", "password": "wrong"}
    form["csrfmiddlewaretoken"] = client.cookies["csrftoken"]
    headers = {"X-Forwarded-For": f"192.0.2.{claimed}", "Origin": url}
    return client.post(page.url, data=form, headers=headers).raise_for_status().text


def test_the_gpu_worker_says_so_when_there_is_no_gpu(deploy, services):
    done = deploy("default").run(*services["gpu-worker"]["command"], CUDA_VISIBLE_DEVICES="")

    assert (done.returncode, "The device cuda cannot be used" in done.stderr) == (1, True)


def test_what_the_dockerfile_copies_makes_a_wheel_that_serves_pages(deploy, tmp_path):
    admitted = (DEPLOY / "Dockerfile.dockerignore").read_text().split()
    for line in re.findall(r"(?m)^COPY (.+) /src\S*$", (DEPLOY / "Dockerfile").read_text()):
        for name in line.split():
            assert f"!{name}" in admitted
            (tmp_path / "src").mkdir(exist_ok=True)
            copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
            copy(ROOT / name, tmp_path / "src" / name)
    install = ["install", "--quiet", "--no-deps", "--target", tmp_path / "site", tmp_path / "src"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)

    registry = deploy("default", PYTHONPATH=tmp_path / "site").start()

    page = registry.admin.api.get(f"{registry.url}/accounts/login/").raise_for_status()
    for address in re.findall(r'"(/static/[^"#]+)', page.text):
        registry.admin.api.get(registry.url + address).raise_for_status()
    assert (tmp_path / "site" / "registry" / "templates" / "base.html").exists()
    assert registry.admin.mark(picture(1))["copies"]
