"""What the upgrade from version 0.1 keeps of accounts, and what it ends."""

import json
import os
import subprocess
import sys
from urllib.parse import urlsplit

from django.conf import settings
from django.db import connection

from tests.registry.support import OWN_STATE


def empty_database():
    if not settings.DATABASE_URL:
        return ""
    connection.cursor().execute("CREATE DATABASE accounts_upgrade")
    return urlsplit(settings.DATABASE_URL)._replace(path="/accounts_upgrade").geturl()


def test_the_upgrade_ends_only_what_should_have_ended_and_keeps_namesakes_apart(tmp_path):
    own = {
        "NULLGUARD_DATA_DIR": str(tmp_path),
        "NULLGUARD_DATABASE_URL": empty_database(),
        "NULLGUARD_MASTER_KEY": "11" * 32,
    }
    command = [sys.executable, "-m", "tests.registry.accounts.accounts_of_0_1"]

    printed = subprocess.check_output(command, env=os.environ | OWN_STATE | own)

    namesakes = ["Straße", "STRASSE", "Élodie", "élodie"]
    assert json.loads(printed) == {
        "sessions": [*namesakes, "promoted"],
        "sign in": [*namesakes, "disabled", "promoted"],
        "tokens": [*namesakes, "promoted"],
        "links": namesakes,
        "default key": "newest",
        "commands": ["Élodie", "élodie", "ambiguous_username"],
        "a third": "username_taken",
    }
