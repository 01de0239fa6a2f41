"""Signing in through the pages, in the tests' own process."""

import base64
import secrets
import time
from ipaddress import IPv4Address

from allauth.mfa.totp.internal import auth
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.test import Client

from tests.registry.support import PASSWORD

NEW_PASSWORD = "a different long phrase"


def device():
    """A browser with an address of its own, which no other test's failures count against."""
    return Client(SERVER_NAME="localhost", REMOTE_ADDR=str(IPv4Address(secrets.randbits(32))))


def sign_in(username, password=PASSWORD, client=None):
    client = client or device()
    client.post("/accounts/login/", {"login": username, "password": password})
    return client


def send_code(client, code):
    client.post("/accounts/2fa/authenticate/", {"code": code})
    return client


def signed_in_as(client):
    return client.get("/api/v1/users/me/").json().get("username")


def add_second_factor(user):
    secret = auth.generate_totp_secret()
    auth.TOTP.activate(user, secret)
    return secret


def turn_two_factor_on(client, password=PASSWORD):
    client.post("/accounts/reauthenticate/", {"password": password})
    client.get("/accounts/2fa/totp/activate/")
    secret = client.session[auth.SECRET_SESSION_KEY]
    client.post("/accounts/2fa/totp/activate/", {"code": code_of(secret)})
    return secret


def code_of(secret, seconds_ago=0):
    app = TOTP(base64.b32decode(secret), 6, SHA1(), 30)
    return app.generate(int(time.time()) - seconds_ago).decode()


def reset_link(admin, person):
    return admin.api.post("invitations/", json={"user": person.id}).raise_for_status().json()["url"]


def use_link(link, client=None):
    client = client or device()
    client.post(link, {"password": NEW_PASSWORD, "again": NEW_PASSWORD})
    return client


def change_password(client):
    typed = {"oldpassword": PASSWORD, "password1": NEW_PASSWORD, "password2": NEW_PASSWORD}
    assert client.post("/accounts/password/change/", typed).status_code == 302
