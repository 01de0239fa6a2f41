"""A person at a registry of any release. It speaks only HTTP, and needs no Django."""

import base64
import hashlib
import io
import time

import httpx
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from PIL import Image

PASSWORD = "correct horse battery"


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def encode(image, format="JPEG"):
    buffer = io.BytesIO()
    image.save(buffer, format, quality=80)
    return buffer.getvalue()


def opened(data):
    return Image.open(io.BytesIO(data)).convert("RGB")


def stripped(data):
    """The picture as a website would pass it on: recompressed, with no metadata."""
    return encode(opened(data))


def one_time_code(secret):
    """It waits out the end of a period, so that the code is still good when it arrives."""
    while time.time() % 30 > 25:
        time.sleep(0.5)
    return TOTP(base64.b32decode(secret), 6, SHA1(), 30).generate(int(time.time())).decode()


class Visitor(httpx.Client):
    """A browser, or with a token a program. A path with no leading slash is below /api/v1/."""

    def __init__(self, url, token=None):
        headers = {"Prefer": "wait=60"} | ({"Authorization": f"Bearer {token}"} if token else {})
        super().__init__(headers=headers, timeout=240, trust_env=False, verify=False)
        self.url = url

    def request(self, method, path, **options):
        if token := self.cookies.get("csrftoken"):
            self.headers["X-CSRFToken"] = token
        return super().request(method, httpx.URL(f"{self.url}/api/v1/").join(path), **options)

    def json(self, path):
        return self.get(path).raise_for_status().json()

    def file(self, path):
        return self.get(path).raise_for_status().content

    def create(self, path, **fields):
        return self.post(path, json=fields).raise_for_status().json()

    def submit(self, page, **fields):
        """Fill in a page's form, and return where that leads."""
        self.get(page).raise_for_status()
        response = self.post(page, data=fields)
        assert response.is_redirect, response.text
        return response.headers["Location"]

    def sign_in(self, username):
        return self.submit("/accounts/login/", login=username, password=PASSWORD)

    def finish(self, job):
        while job["status"] in ("queued", "running"):
            job = self.json(f"jobs/{job['id']}/")
        return job

    def upload(self, path, name, data, **fields):
        return self.post(path, files={"image": (name, data)}, data=fields).raise_for_status().json()

    def run(self, path, name, data, **fields):
        return self.finish(self.upload(path, name, data, **fields))
