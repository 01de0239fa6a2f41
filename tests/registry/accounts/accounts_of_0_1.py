"""Run in an empty registry: writes accounts as version 0.1 could leave them, and upgrades."""

import json
from datetime import timedelta

from django.core.management import call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from registry.cli.bootstrap import load_settings, open_registry

load_settings()
from django.contrib.auth.base_user import AbstractBaseUser  # noqa: E402
from django.contrib.auth.hashers import make_password  # noqa: E402

from registry.errors import Conflict  # noqa: E402
from registry.models import ApiToken, Invitation, User  # noqa: E402
from registry.services.accounts import keys, users  # noqa: E402
from tests.registry.accounts.signing_in import device, sign_in, signed_in_as  # noqa: E402

NAMES = ("Straße", "STRASSE", "Élodie", "élodie", "disabled", "promoted")
NOW = timezone.now()


def session_of(user):
    client = device()
    session = client.session
    session["_auth_user_id"] = str(user.id)
    session["_auth_user_backend"] = "allauth.account.auth_backends.AuthenticationBackend"
    session["_auth_user_hash"] = AbstractBaseUser._get_session_auth_hash(user)
    session.save()
    return client


def write_old_rows():
    call_command("migrate", "sessions", verbosity=0)
    call_command("migrate", "registry", "0001", verbosity=0)
    old = MigrationLoader(connection).project_state(("registry", "0001_initial")).apps
    create = {model.__name__: model.objects.create for model in old.get_models()}
    if connection.vendor == "postgresql":
        # It depends on a database's locale which names this index tells apart.
        connection.cursor().execute("DROP INDEX username_unique_in_any_case")
        connection.cursor().execute(
            "CREATE INDEX username_unique_in_any_case ON registry_user (id)"
        )
    sessions, later = {}, NOW + timedelta(days=1)
    for name in NAMES:
        role = "admin" if name == "promoted" else "member"
        fields = {"password": make_password(name), "is_active": name != "disabled", "role": role}
        user = create["User"](username=name, **fields)
        create["ApiToken"](user=user, digest=name, scopes=[], expires_at=later)
        create["Invitation"](user=user, digest=name, role="member", expires_at=later)
        sessions[name] = session_of(user)
    for label, age in (("older", 2), ("newest", 1), ("oldest", 3)):
        create["Key"](user=user, label=label, created_at=NOW - timedelta(days=age))
    return sessions


def outcome(action, *arguments):
    try:
        return action(*arguments).username
    except Conflict as conflict:
        return conflict.code


if __name__ == "__main__":
    sessions = write_old_rows()
    open_registry()
    User.objects.update(is_active=True)
    facts = {
        "sessions": [name for name in NAMES if signed_in_as(sessions[name]) == name],
        "sign in": [name for name in NAMES if signed_in_as(sign_in(name, name)) == name],
        "tokens": [name for name in NAMES if ApiToken.objects.filter(digest=name)],
        "links": [name for name in NAMES if Invitation.objects.filter(digest=name)],
        "default key": keys.for_marking(users.named("promoted"), None).label,
        "commands": [outcome(users.named, name) for name in ("Élodie", "élodie", "ÉLODIE")],
        "a third": outcome(users.add, None, "ÉLODIE", "member"),
    }
    print(json.dumps(facts))
