"""A running registry, and people who use it."""

import io
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
from PIL import Image

from registry.infra.storage import files
from registry.models import Key, User

NULLGUARD = str(Path(sys.executable).with_name("nullguard"))
PASSWORD = "correct horse battery"
PATIENCE_S = 240
# A registry with a data folder of its own must not reach the main one's servers either.
OWN_STATE = {f"NULLGUARD_{name}": "" for name in ("DATABASE_URL", "BROKER_URL", "S3_BUCKET")}


def eventually(condition):
    """The condition's first true value."""
    started = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - started
        assert waited < PATIENCE_S, "The condition never held."
        time.sleep(min(0.05 + waited / 20, 0.3))
    return value


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def is_stored(blob):
    return blob.path in dict(files().sizes())


@contextmanager
def unreadable(blob):
    intact = files().read(blob.path)
    files().write(blob.path, intact[:-1])
    try:
        yield
    finally:
        files().write(blob.path, intact)


def nullguard(*arguments, cwd=None, **environment):
    if "NULLGUARD_DATA_DIR" in environment:
        environment = OWN_STATE | environment
    return subprocess.run(
        [NULLGUARD, *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        timeout=PATIENCE_S,
    )


@dataclass
class Server:
    url: str
    log: Path
    process: subprocess.Popen


@contextmanager
def running_server(log, **environment):
    """`nullguard up` on a free port. Give it a NULLGUARD_DATA_DIR for a registry of its own."""

    def address():
        assert process.poll() is None, log.read_text()
        return re.search(r"running at (\S+)\n", log.read_text())

    if "NULLGUARD_DATA_DIR" in environment:
        environment = OWN_STATE | environment
    with log.open("w") as output:
        process = subprocess.Popen(
            [NULLGUARD, "up", "--port", "0"],
            stdout=output,
            stderr=output,
            env=os.environ | {name: str(value) for name, value in environment.items()},
        )
    try:
        yield Server(eventually(address)[1], log, process)
    finally:
        process.terminate()
        process.wait(PATIENCE_S)


def api_client(url, token=None):
    """Paths are relative to /api/v1/, and each call waits for its job."""
    headers = {"Prefer": "wait=60"} | ({"Authorization": f"Bearer {token}"} if token else {})
    return httpx.Client(
        base_url=f"{url}/api/v1/",
        headers=headers,
        timeout=PATIENCE_S,
        trust_env=False,
        verify=False,  # It speaks plain HTTP, and loading certificates is slow.
    )


def finish(api, response):
    job = response.raise_for_status().json()
    while job["status"] in ("queued", "running"):
        job = api.get(job["url"]).raise_for_status().json()
    return job


def result_of(job):
    assert job["status"] == "succeeded", job["error"]
    return job["result"]


def encode(pixels, format="PNG", **options):
    buffer = io.BytesIO()
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(buffer, format, **options)
    return buffer.getvalue()


def opened(data):
    return Image.open(io.BytesIO(data)).convert("RGB")


def stripped(data):
    """The picture as a website would pass it on: recompressed, with no metadata."""
    return encode(opened(data), "JPEG", quality=85)


@dataclass
class Person:
    user: User
    key: Key
    token: str
    api: httpx.Client
    password = PASSWORD

    @property
    def id(self):
        return str(self.user.id)

    def get(self, path, **params):
        return self.api.get(path, params=params or None).raise_for_status().json()

    def send(self, path, data, name="picture.png", headers=None, **fields):
        return self.api.post(path, files={"image": (name, data)}, data=fields, headers=headers)

    def job(self, path, data, **fields):
        return finish(self.api, self.send(path, data, **fields))

    def mark(self, data, **fields):
        return result_of(self.job("marks/", data, **fields))

    def lookup(self, data, **fields):
        return result_of(self.job("lookups/", data, **fields))

    def download(self, copy):
        return self.api.get(copy["download_url"]).raise_for_status().content
